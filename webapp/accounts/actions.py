import secrets
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils.crypto import constant_time_compare, salted_hmac

from inference.errors import Refused
from webapp.accounts.models import Role, Token, User, hash_secret
from webapp.errors import Conflict
from webapp.home import InstallationRole

# The first of each is the role of the installation's first user.
ROLES = {InstallationRole.SITE: (Role.ADMIN, Role.CLINICIAN), InstallationRole.COORDINATOR: (Role.COORDINATOR,)}


def setup_secret() -> str | None:
    """What the link that creates the first user carries. Once there is a user, there is none."""
    return None if User.objects.exists() else salted_hmac("setup", "", algorithm="sha256").hexdigest()


@transaction.atomic
def set_up(secret: str, username: str, password: str) -> User:
    expected = setup_secret()
    if not expected:
        raise Conflict("This installation is already set up. Sign in instead.")
    if not constant_time_compare(secret, expected):
        raise Refused("This is not the link that `wardround serve` printed. Open the whole of that link.")
    return add_user(username, password, ROLES[settings.ROLE][0])


@transaction.atomic
def add_user(username: str, password: str, role: Role, email: str = "") -> User:
    _check_role(role)
    if User.objects.filter(username__iexact=User.normalize_username(username)).exists():
        raise Refused(f"There is already a user named {username}.")
    return User.objects.create_user(username, email, password=password, role=role)


def change_user(user: User, by: User, *, password: str = "", **changes: Any) -> None:
    """A new password also ends the user's sessions."""
    if user == by and (password or changes.keys() - {"email"}):
        raise Conflict("You cannot change your own role, status or password here. Ask another admin.")
    _check_role(changes.get("role", user.role))
    for name, value in changes.items():
        setattr(user, name, value)
    if password:
        user.set_password(password)
    user.save(update_fields=[*changes, "password"] if password else list(changes))


def issue_token(user: User, name: str) -> tuple[Token, str]:
    """The token's row, and its secret, which cannot be shown again."""
    secret = secrets.token_hex(32)
    return Token.objects.create(user=user, name=name, hash=hash_secret(secret)), secret


def _check_role(role: Role) -> None:
    if role not in ROLES[settings.ROLE]:
        raise Refused(f"The roles at a {settings.ROLE} are {', '.join(ROLES[settings.ROLE])}.")
