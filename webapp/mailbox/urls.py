from django.urls import path

from federation.signing import PREFIX
from webapp.mailbox import views

urlpatterns = [
    path(f"{PREFIX}join", views.join),
    path(f"{PREFIX}check-in", views.check_in),
    path(f"{PREFIX}runs/<uuid:run>/model", views.model),
]
