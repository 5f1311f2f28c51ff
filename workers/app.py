"""The Celery app. The web process imports it to queue tasks by name."""

from celery import Celery

app = Celery(
    "wardround",
    include=["workers.tasks.studies", "workers.tasks.datasets", "workers.tasks.models", "workers.tasks.runs"],
)
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
