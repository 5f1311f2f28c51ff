import hashlib

from django.contrib.auth.models import AbstractUser
from django.db import models


class Role(models.TextChoices):
    CLINICIAN = "clinician"
    ADMIN = "admin", "Site admin"
    COORDINATOR = "coordinator"


class User(AbstractUser):
    role = models.CharField(max_length=20, choices=Role)

    class Meta:
        ordering = ["username"]


class Token(models.Model):
    """An API token. It acts with its user's role, and only its hash is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    hash = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(auto_now_add=True)
    last_used = models.DateTimeField(null=True, editable=False)  # to within an hour

    class Meta:
        ordering = ["-created"]

    def __str__(self) -> str:
        return self.name


def hash_secret(secret: str) -> str:
    """For random secrets, which are too long to guess and so need no salt or stretching."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
