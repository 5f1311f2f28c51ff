import secrets
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from federation.invitations import Coordinator, Invitation
from inference.errors import Refused
from webapp.accounts.models import hash_secret
from webapp.events.actions import publish
from webapp.events.models import Topic
from webapp.sites.models import Site, Status

INVITATION_LIFE = timedelta(days=7)


@transaction.atomic
def add_site(name: str) -> tuple[Site, str]:
    if Site.objects.filter(name__iexact=name).exists():
        raise Refused(f"There is already a site named {name}. Give that one a new invitation, or use another name.")
    site = Site.objects.create(name=name)
    return site, invite(site)


@transaction.atomic
def invite(site: Site) -> str:
    """A one-time invitation in place of any earlier one. It cannot be shown again."""
    secret = secrets.token_urlsafe(32)
    site.invitation_hash, site.invitation_expires = hash_secret(secret), timezone.now() + INVITATION_LIFE
    _save(site, "invitation_hash", "invitation_expires")
    ca = Path(settings.FEDERATION_CA).read_text() if settings.FEDERATION_CA else None
    coordinator = Coordinator(url=settings.FEDERATION_URL, key=settings.HOME.signing_key().public, ca=ca)
    return Invitation(coordinator=coordinator, secret=secret).text()


@transaction.atomic
def admit(secret: str, key: str) -> Site:
    """Bind the invited site to the key that it made. The same key may ask again, in case the answer was lost."""
    site = Site.objects.select_for_update().filter(invitation_hash=hash_secret(secret)).first()
    if site and site.invitation_expires is None and site.key == key:
        return site
    if not site or site.invitation_expires is None:
        raise Refused("This invitation has been used or replaced. Ask the coordinator for a new one.")
    if site.invitation_expires < timezone.now():
        raise Refused("This invitation has expired. Ask the coordinator for a new one.")
    if other := Site.objects.exclude(pk=site.pk).filter(key=key).first():
        raise Refused(f"The coordinator knows this site as {other}. Ask for a new invitation under that name.")
    site.key, site.status, site.invitation_expires, site.last_seen = key, Status.JOINED, None, timezone.now()
    _save(site, "key", "status", "invitation_expires", "last_seen")
    return site


@transaction.atomic
def revoke(site: Site) -> None:
    """Refuse the site's key and its invitation from now on. Runs go on without it."""
    site.status, site.invitation_hash, site.invitation_expires = Status.REVOKED, "", None
    _save(site, "status", "invitation_hash", "invitation_expires")


def _save(site: Site, *fields: str) -> None:
    site.save(update_fields=[*fields, "updated"])
    publish(Topic.SITES, None, "site", id=site.pk, status=site.status)
