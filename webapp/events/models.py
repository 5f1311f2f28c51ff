from django.core.serializers.json import DjangoJSONEncoder
from django.db import models


class Topic(models.TextChoices):
    STUDIES = "studies"
    DATASETS = "datasets"
    ENROLLMENTS = "enrollments"
    MODELS = "models"
    SITES = "sites"
    RUNS = "runs"


class Counter(models.Model):
    """Its row lock makes a topic's events commit in the order of their numbers, which ids alone do not."""

    topic = models.CharField(max_length=20, choices=Topic, primary_key=True)
    last = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return self.topic


class Event(models.Model):
    topic = models.CharField(max_length=20, choices=Topic)
    number = models.PositiveBigIntegerField()
    subject = models.UUIDField(null=True)  # the study, dataset or run
    kind = models.CharField(max_length=30)
    data = models.JSONField(encoder=DjangoJSONEncoder)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["topic", "number"], name="one_event_a_number")]
        indexes = [models.Index(fields=["subject", "number"])]

    def __str__(self) -> str:
        return f"{self.topic} {self.number}"
