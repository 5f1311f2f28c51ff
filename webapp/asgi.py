"""The web process: pages and REST, static files, and websockets. Import it once Django is set up."""

from channels.routing import ProtocolTypeRouter, URLRouter
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.urls import path, re_path
from starlette.routing import Mount, Router
from starlette.staticfiles import StaticFiles

from webapp.body_limit import limit_bodies
from webapp.events.consumers import EventConsumer
from webapp.home import InstallationRole
from webapp.mailbox import urls as mailbox

_static = StaticFiles(directory=settings.ASSETS / "static", packages=[("drf_spectacular_sidecar", "static")])
_routes = [
    Mount("/static", _static),
    *(mailbox.routes if settings.ROLE is InstallationRole.COORDINATOR else []),
]

application = ProtocolTypeRouter(
    {
        "http": Router(_routes, redirect_slashes=False, default=limit_bodies(ASGIHandler())),
        "websocket": URLRouter(
            [
                path("ws/<slug:topic>/", EventConsumer.as_asgi()),
                path("ws/<slug:topic>/<uuid:subject>/", EventConsumer.as_asgi()),
                re_path("", EventConsumer.as_asgi(), {"topic": ""}),
            ]
        ),
    }
)
