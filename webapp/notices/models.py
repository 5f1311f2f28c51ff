from django.db import models

from webapp.accounts.models import User


class Mailing(models.Model):
    """That a user has been mailed a notice."""

    user = models.ForeignKey(User, models.CASCADE)
    key = models.CharField(max_length=200)
    sent = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "user"], name="mailed_once")]

    def __str__(self) -> str:
        return self.key
