"""Celery tasks. Each takes an id, claims its row, and is safe to repeat."""
