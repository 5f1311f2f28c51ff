from pathlib import Path

from django.conf import settings
from django.db import models

from webapp.choices import task_choices


class GlobalModel(models.Model):
    run = models.UUIDField(primary_key=True)
    task = models.CharField(max_length=40, choices=task_choices)
    version = models.CharField(max_length=64)
    card = models.JSONField()  # an inference.models.cards.Card
    updated = models.DateTimeField(auto_now=True)  # when it arrived

    class Meta:
        ordering = ["-updated"]

    def __str__(self) -> str:
        return self.version

    @property
    def file(self) -> Path:
        return settings.HOME / "models" / f"{self.run}.safetensors"
