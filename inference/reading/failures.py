"""Turning whatever a parser raises on a broken file into a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager

from inference.errors import Refused


def damaged(what: str) -> str:
    return f"{what} is damaged or cut short. Export or copy the study again."


@contextmanager
def refusing_damage(what: str) -> Iterator[None]:
    """Decoders raise every kind of exception, and their messages may quote the file, so those are left out."""
    try:
        yield
    except Refused:
        raise
    except MemoryError as error:
        raise Refused(f"{what} needs more memory than there is. Export a smaller series.") from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise Refused(f"{what} could not be read: {error.strerror}.") from error
        raise Refused(damaged(what)) from error
