"""Fixed-point vectors, the masks that hide them, and the secrets that masks grow from."""

import secrets
from collections.abc import Collection, Mapping

import numpy as np
from Crypto.Protocol.SecretSharing import Shamir
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

from federation.refusals import Refusal, require

Words = NDArray[np.uint64]  # added modulo 2⁶⁴
WORD = np.dtype("<u8")
SEED_BYTES = 16  # what Shamir's scheme in pycryptodome shares; X25519 is as strong

_UNIT = 2.0**26  # steps of 1.5e-8, and sums up to 6.9e10


def to_words(vector: NDArray[np.float64], sites: int) -> Words:
    """Each site keeps to its part of the range, so that no sum can wrap."""
    require((np.abs(vector) < 2.0**62 / _UNIT / sites).all(), Refusal.OUT_OF_RANGE)  # NaN fails this too
    return np.rint(vector * _UNIT).astype("<i8").view(WORD)


def from_words(words: Words) -> NDArray[np.float64]:
    return words.view("<i8") / _UNIT


def new_seed() -> bytes:
    return secrets.token_bytes(SEED_BYTES)


def public_key(seed: bytes) -> str:
    """Also a commitment to the seed: it shows whether shares gave the right one back."""
    return _private_key(seed).public_key().public_bytes_raw().hex()


def agreed_key(seed: bytes, peer_public: str, purpose: str) -> bytes:
    return _derive(_private_key(seed).exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(peer_public))), purpose)


def own_mask(seed: bytes, size: int) -> Words:
    return _expand(_derive(seed, "own mask"), size)


def add_pair_masks(words: Words, node: int, seed: bytes, peers: Mapping[int, str]) -> None:
    """Of each pair of sites one adds their mask and the other subtracts it, so it cancels in the sum."""
    for peer, public in peers.items():
        if peer != node:
            combine = np.add if node < peer else np.subtract
            combine(words, _expand(agreed_key(seed, public, "pair mask"), len(words)), out=words)


def split(seed: bytes, threshold: int, roster: Collection[int]) -> dict[int, bytes]:
    """A share for each node of the roster."""
    shares = Shamir.split(threshold, len(roster), seed, ssss=False)
    return {node: share for node, (_, share) in zip(sorted(roster), shares, strict=True)}


def recover(shares: Mapping[int, bytes], roster: Collection[int]) -> bytes:
    """From exactly as many shares as the threshold."""
    return Shamir.combine([(sorted(roster).index(node) + 1, share) for node, share in shares.items()], ssss=False)


def _private_key(seed: bytes) -> X25519PrivateKey:
    return X25519PrivateKey.from_private_bytes(_derive(seed, "private key"))


def _derive(secret: bytes, purpose: str) -> bytes:
    return HKDF(SHA256(), 32, salt=None, info=f"wardround {purpose}".encode()).derive(secret)


def _expand(key: bytes, size: int) -> Words:
    # Each key makes one mask, so the counter can start at zero.
    stream = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()
    return np.frombuffer(stream.update(bytes(size * WORD.itemsize)), WORD)
