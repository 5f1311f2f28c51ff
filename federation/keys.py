"""The Ed25519 key that an installation is known by."""

from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from inference.files import write_atomically


class SigningKey:
    def __init__(self, path: Path) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(path.read_bytes())
        self.public = self._key.public_key().public_bytes_raw().hex()

    @classmethod
    def create(cls, path: Path) -> "SigningKey":
        write_atomically(path, Ed25519PrivateKey.generate().private_bytes_raw())
        return cls(path)

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message)


def is_signed_by(public: str, signature: bytes, message: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public)).verify(signature, message)
    except (InvalidSignature, ValueError):
        return False
    return True
