"""Routes that both roles have: accounts and the API's reference."""

from allauth.account import views as allauth
from django.urls import URLPattern, URLResolver, include, path, re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.routers import SimpleRouter

from webapp.accounts import api, views
from webapp.errors import no_such_endpoint
from webapp.headers import POLICY


class ReferenceView(SpectacularSwaggerSplitView):
    default_response_headers = {
        "Content-Security-Policy": f"{POLICY}; style-src 'self' 'unsafe-inline'"
    }  # Swagger UI's


def routes(router: SimpleRouter) -> list[URLPattern | URLResolver]:
    router.register("users", api.UserViewSet)
    router.register("tokens", api.TokenViewSet)
    return [
        path("sign-in/", allauth.login, name="account_login"),
        path("sign-out/", allauth.logout, name="account_logout"),
        path("inactive/", allauth.account_inactive, name="account_inactive"),
        path("password/", allauth.password_change, name="account_change_password"),
        path("setup/", views.setup, name="setup"),
        path("account/", views.account, name="account"),
        path("users/", views.users, name="users"),
        path("api/v1/setup/", api.SetupView.as_view(), name="api-setup"),
        path("api/v1/schema/", SpectacularAPIView.as_view(), name="schema"),
        path("api/v1/docs/", ReferenceView.as_view(), name="reference"),
        path("api/v1/", include(router.urls)),
        re_path("^api/", no_such_endpoint),
    ]
