"""Routes that both roles have: accounts and the API's reference."""

from django.urls import URLPattern, URLResolver, include, path, re_path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from webapp.errors import no_such_endpoint
from webapp.headers import POLICY


class ReferenceView(SpectacularSwaggerSplitView):
    default_response_headers = {
        "Content-Security-Policy": f"{POLICY}; style-src 'self' 'unsafe-inline'"
    }  # Swagger UI's


def routes(*apps: str, home: str) -> list[URLPattern | URLResolver]:
    return [
        path("", RedirectView.as_view(pattern_name=home), name="home"),
        *(path("", include(f"webapp.{app}.urls")) for app in ("accounts", "notices", *apps)),
        path("api/v1/schema/", SpectacularAPIView.as_view(), name="schema"),
        path("api/v1/docs/", ReferenceView.as_view(), name="reference"),
        re_path("^api/", no_such_endpoint),
    ]
