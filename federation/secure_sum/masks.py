"""The masks that hide a site's words, and the secrets that they grow from."""

import secrets
from collections.abc import Collection, Mapping

import numpy as np
from Crypto.Protocol.SecretSharing import Shamir
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from federation.secure_sum.words import CHUNK_BYTES, Words

SEED_BYTES = 16  # what Shamir's scheme in pycryptodome shares; X25519 is as strong

_ZEROS = memoryview(bytes(CHUNK_BYTES))


class Masks:
    """Streams of random words, put on a chunk at a time so that the chunk stays in the processor's cache.

    Two sites' masks cancel only if both were told of the same dealers, whose rows set the scale. Otherwise a
    coordinator could shrink all updates but one, by telling that one site alone that a large site had dropped out.
    """

    def __init__(self, dealers: Collection[int]) -> None:
        self._purpose = f"pair mask among {sorted(dealers)}"
        self._streams: list[tuple[CipherContext, np.ufunc]] = []
        self._random = np.empty(CHUNK_BYTES + 16, np.uint8)  # `update_into` wants a block to spare

    def include_own(self, seed: bytes, combine: np.ufunc) -> None:
        self._include(derive(seed, "own mask"), combine)

    def include_pairs(self, node: int, seed: bytes, peers: Mapping[int, str]) -> None:
        """Of each pair of sites one adds their mask and the other subtracts it, so it cancels in the sum."""
        for peer, public in peers.items():
            if peer != node:
                self._include(agreed_key(seed, public, self._purpose), np.add if node < peer else np.subtract)

    def apply(self, chunk: Words) -> None:
        """In place. Both ends must go through the same chunks in the same order."""
        random = self._random[: chunk.nbytes].view(chunk.dtype)
        for stream, combine in self._streams:
            stream.update_into(_ZEROS[: chunk.nbytes], self._random.data)
            combine(chunk, random, out=chunk)

    def _include(self, key: bytes, combine: np.ufunc) -> None:
        self._streams.append((stream(key), combine))


def stream(key: bytes) -> CipherContext:
    """Turns zeros into random bytes. Each key makes one stream, so the counter can start at zero."""
    return Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()


def new_seed() -> bytes:
    return secrets.token_bytes(SEED_BYTES)


def public_key(seed: bytes) -> str:
    """Also a commitment to the seed: it shows whether shares gave the right one back."""
    return _private_key(seed).public_key().public_bytes_raw().hex()


def agreed_key(seed: bytes, peer_public: str, purpose: str) -> bytes:
    return derive(_private_key(seed).exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(peer_public))), purpose)


def split(seed: bytes, threshold: int, roster: Collection[int]) -> dict[int, bytes]:
    """A share for each node of the roster."""
    shares = Shamir.split(threshold, len(roster), seed, ssss=False)
    return {node: share for node, (_, share) in zip(sorted(roster), shares, strict=True)}


def recover(shares: Mapping[int, bytes], roster: Collection[int]) -> bytes:
    """From exactly as many shares as the threshold."""
    return Shamir.combine([(sorted(roster).index(node) + 1, share) for node, share in shares.items()], ssss=False)


def _private_key(seed: bytes) -> X25519PrivateKey:
    return X25519PrivateKey.from_private_bytes(derive(seed, "private key"))


def derive(secret: bytes, purpose: str) -> bytes:
    return HKDF(SHA256(), 32, salt=None, info=f"wardround {purpose}".encode()).derive(secret)
