"""The Django project: one small app a noun. Pages read; every change goes through the REST API."""
