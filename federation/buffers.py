"""Flat bytes that may be as large as a model, and so are viewed, mapped and hashed but not copied."""

from typing import Any

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

Buffer = NDArray[np.uint8]

NOTHING: Buffer = np.frombuffer(b"", np.uint8)


def as_buffer(values: bytes | NDArray[Any]) -> Buffer:
    return np.frombuffer(values if isinstance(values, bytes) else np.ascontiguousarray(values), np.uint8)


def digest(values: bytes | NDArray[Any]) -> str:
    return blake3(as_buffer(values).data).hexdigest()
