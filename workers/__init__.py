"""The Celery app, its tasks, and starting and stopping an installation's processes."""
