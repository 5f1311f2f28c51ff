"""Flat bytes that may be as large as a model, and so are viewed, mapped and hashed but not copied."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any, TypeVar

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

Buffer = NDArray[np.uint8]
Part = TypeVar("Part", bound=NDArray[Any])

NOTHING: Buffer = np.frombuffer(b"", np.uint8)

_RESIDENT_BYTES = 4 * 2**20  # of a mapped file that is being read through


def as_buffer(values: bytes | NDArray[Any]) -> Buffer:
    """A buffer is given back as the same object, by which a mailbox knows that sites are sent the same values."""
    if isinstance(values, bytes):
        return np.frombuffer(values, np.uint8)
    return values if values.dtype == np.uint8 and values.ndim == 1 else values.ravel().view(np.uint8)


def digest(values: bytes | NDArray[Any]) -> str:
    """BLAKE3, which is twice as fast as SHA-256 even where the processor has instructions for that."""
    return blake3(as_buffer(values).data).hexdigest()


def mapped(file: IO[bytes]) -> Buffer:
    """A file that is not empty. The buffer outlives the file's closing and deletion."""
    file.flush()
    return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


def spooled(parts: Iterable[bytes]) -> Buffer:
    """Joined in a file that has no name, for what may be too large for memory."""
    with tempfile.TemporaryFile() as file:
        file.writelines(parts)
        return mapped(file)


def streamed(parts: Iterable[Part]) -> Iterator[Part]:
    """Views into a buffer. If that is a mapped file, what has been read is let go of, so that memory stays flat."""
    read = 0
    for part in parts:
        yield part
        if (read := read + part.nbytes) > _RESIDENT_BYTES:
            read, owner = 0, part.base
            while isinstance(owner, np.ndarray):
                owner = owner.base
            if isinstance(owner, memoryview) and isinstance(owner.obj, mmap.mmap):
                owner.obj.madvise(mmap.MADV_DONTNEED)
