from django.db import models


class Nonce(models.Model):
    """A request that has been seen, kept for as long as its signature would be accepted."""

    value = models.CharField(max_length=32, primary_key=True)
    expires = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.value
