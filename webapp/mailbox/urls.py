from federation.signing import PREFIX
from webapp.mailbox import transfers, views
from webapp.mailbox.routing import signed_route, transfer_route

_RUN = f"/{PREFIX}runs/{{run:uuid}}/"

routes = [
    signed_route(f"/{PREFIX}join", views.join),
    signed_route(f"/{PREFIX}check-in", views.check_in),
    signed_route(_RUN + "next", views.next_message),
    signed_route(_RUN + "reply", views.reply),
    signed_route(_RUN + "model", views.model),
    transfer_route(_RUN + "messages/{message:uuid}/{first:int}/{end:int}", transfers.send_message),
    transfer_route(_RUN + "replies/{message:uuid}/{first:int}", transfers.take_reply),
    transfer_route(_RUN + "model/{first:int}/{end:int}", transfers.send_model),
]
