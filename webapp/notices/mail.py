"""Each notice goes once to each user who can act on it and has given an address."""

import logging
from smtplib import SMTPRecipientsRefused

from django.conf import settings
from django.core.mail import send_mail
from django.utils import timezone

from webapp.accounts.access import MANAGERS
from webapp.accounts.models import User
from webapp.notices.current import Notice, current_notices
from webapp.notices.models import Mailing

logger = logging.getLogger(__name__)


def mail_notices() -> None:
    """If the mail server fails, this raises, and the next call sends what is left."""
    readers = User.objects.filter(role__in=MANAGERS, is_active=True).exclude(email="")
    for notice in current_notices():
        if not notice.mail_from or notice.mail_from <= timezone.now():
            for user in readers.exclude(mailing__key=notice.key):
                _mail(notice, user)


def _mail(notice: Notice, user: User) -> None:
    mailing, new = Mailing.objects.get_or_create(user=user, key=notice.key)  # first, as there may be several workers
    if not new:
        return
    lines = [notice.title, notice.detail, f"{notice.action}: {settings.PUBLIC_URL}{notice.path}"]
    try:
        send_mail(f"Wardround: {notice.title}", "\n\n".join(filter(None, lines)), None, [user.email])
    except OSError as error:
        mailing.delete()
        if not isinstance(error, SMTPRecipientsRefused):  # one wrong address must not hold up the others
            raise
        logger.warning("The mail server refuses the address of %s.", user.username)
