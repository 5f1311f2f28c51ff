"""Ciphertexts in frames of one size, made and read one at a time. They take eight times the room of their words."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import tenseal
from numpy.typing import NDArray

from federation.buffers import Buffer, streamed
from federation.refusals import Refusal, RefusalError, require

SLOTS = 2048  # whole numbers below 2³² in a ciphertext
MOST_SITES = 256  # their sum at `_SCALE` stays under 2⁵⁸, where the modulus would wrap at 2⁵⁹

_SCALE = 2.0**18  # the noise of the most sites is then about 0.05
_FRAME_BYTES = 2**16 + 256  # a length in four bytes, and two polynomials with their headers


def new_secret_key() -> bytes:
    return _serialized(_new_context(), secret=True)


def keyless_context() -> tenseal.Context:
    """The parameters alone, which are enough to add."""
    return tenseal.context_from(_serialized(_new_context(), secret=False), n_threads=1)


def encrypted_size(plain_bytes: int) -> int:
    return -(-plain_bytes // (4 * SLOTS)) * _FRAME_BYTES


def encrypt(secret_key: bytes, numbers: NDArray[np.uint32]) -> Iterator[bytes]:
    context = tenseal.context_from(secret_key, n_threads=1)
    for start in range(0, len(numbers), SLOTS):
        yield _framed(tenseal.ckks_vector(context, numbers[start : start + SLOTS].astype(float)))


def add(updates: Sequence[Buffer]) -> Iterator[bytes]:
    context = keyless_context()
    for total, *others in zip(*(_vectors(context, update) for update in updates), strict=True):
        with _checked():
            for vector in others:
                total += vector
        yield _framed(total)


def decrypt(secret_key: bytes, frames: Buffer) -> Iterator[NDArray[np.float64]]:
    for vector in _vectors(tenseal.context_from(secret_key, n_threads=1), frames):
        with _checked():
            values = vector.decrypt()
        yield np.array(values)


def _new_context() -> tenseal.Context:
    context = tenseal.context(
        tenseal.SCHEME_TYPE.CKKS,
        poly_modulus_degree=2 * SLOTS,
        coeff_mod_bit_sizes=[60, 49],  # the most that is 128-bit secure at this degree
        encryption_type=tenseal.ENCRYPTION_TYPE.SYMMETRIC,  # whoever encrypts has the secret key
        n_threads=1,
    )
    context.global_scale = _SCALE
    return context


def _serialized(context: tenseal.Context, secret: bool) -> bytes:
    return context.serialize(
        save_secret_key=secret, save_public_key=False, save_galois_keys=False, save_relin_keys=False
    )


def _framed(vector: tenseal.CKKSVector) -> bytes:
    serialized = vector.serialize()
    return (len(serialized).to_bytes(4) + serialized).ljust(_FRAME_BYTES, b"\0")


def _vectors(context: tenseal.Context, frames: Buffer) -> Iterator[tenseal.CKKSVector]:
    for frame in streamed(frames.reshape(-1, _FRAME_BYTES)):
        with _checked():
            vector = tenseal.ckks_vector_from(context, frame[4:][: int.from_bytes(frame[:4].data)].tobytes())
        # TenSEAL trusts a vector's stated size and its number of ciphertexts to agree.
        require(0 < vector.size() <= SLOTS and len(vector.ciphertext()) == 1, Refusal.MALFORMED)
        yield vector


@contextmanager
def _checked() -> Iterator[None]:
    try:
        yield
    except (ValueError, RuntimeError, IndexError) as error:
        raise RefusalError(Refusal.MALFORMED) from error
