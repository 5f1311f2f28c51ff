"""Knowing a user by token or by session."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest
from django.utils import timezone
from rest_framework import authentication, exceptions

from webapp.accounts.models import Token, User, hash_secret


class TokenAuthentication(authentication.TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        token = Token.objects.select_related("user").filter(hash=hash_secret(key), user__is_active=True).first()
        if not token:
            raise exceptions.AuthenticationFailed("The token is wrong or has been revoked.")
        if not token.last_used or token.last_used < timezone.now() - timedelta(hours=1):
            Token.objects.filter(pk=token.pk).update(last_used=timezone.now())
        return token.user, token


def user_of(request: HttpRequest) -> User | None:
    """The caller of a request that has not passed through Django's middleware."""
    try:
        if found := TokenAuthentication().authenticate(request):
            return found[0]
    except exceptions.AuthenticationFailed:
        return None
    request.session = SessionStore(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    user = get_user(request)
    return user if isinstance(user, User) else None
