from allauth.account import views as allauth
from django.urls import include, path
from rest_framework.routers import SimpleRouter

from webapp.accounts import api, views

router = SimpleRouter()
router.register("users", api.UserViewSet)
router.register("tokens", api.TokenViewSet)

urlpatterns = [
    path("sign-in/", allauth.login, name="account_login"),
    path("sign-out/", allauth.logout, name="account_logout"),
    path("inactive/", allauth.account_inactive, name="account_inactive"),
    path("password/", allauth.password_change, name="account_change_password"),
    path("setup/", views.setup, name="setup"),
    path("account/", views.account, name="account"),
    path("users/", views.users, name="users"),
    path("users/<int:pk>/", views.user, name="user"),
    path("api/v1/setup/", api.SetupView.as_view(), name="api-setup"),
    path("api/v1/", include(router.urls)),
]
