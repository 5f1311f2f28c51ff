"""The secret that the sites of one sum share, and how one of them checks that it decrypts that sum and nothing else.

Each site seals a tag to the others: random linear combinations of its numbers, with factors that the coordinator does
not know. Tags add up as the numbers do, so a decryption that matches the sum of the cohort's tags is their sum.
"""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from numpy.typing import NDArray

from federation.buffers import Buffer
from federation.ckks import ciphertexts
from federation.refusals import Refusal, RefusalError, require
from federation.secure_sum import masks
from federation.secure_sum.words import Packing

_KEY_NONCE = 0  # a tag's is its site's node, which is never 0
_COMBINATIONS = 2  # modulo 2⁶⁴, of numbers below 2⁴⁰: a wrong sum passes each with a chance of 2⁻²⁵ at most


class Group:
    """`seed` is that of the dealer whose key the sum uses. It reached each site in a note sealed to that site.

    As with masks, tags add up only among sites that were told of the same dealers. A key needs none.
    """

    def __init__(self, seed: bytes, dealers: Collection[int] = ()) -> None:
        self._cipher = AESGCM(masks.derive(seed, "group key"))
        self._tag_key = masks.derive(seed, f"tag factors among {sorted(dealers)}")

    def new_sealed_key(self) -> str:
        return self._seal(_KEY_NONCE, ciphertexts.new_secret_key())

    def secret_key(self, sealed_key: str) -> bytes:
        return self._open(_KEY_NONCE, sealed_key)

    def encrypt(self, sealed_key: str, words: Buffer) -> Iterator[bytes]:
        """A wide word is encrypted as its two halves."""
        return ciphertexts.encrypt(self.secret_key(sealed_key), words.view("<u4"))

    def sealed_tag(self, node: int, words: Buffer) -> str:
        tag, numbers = _Tag(self._tag_key), words.view("<u4")
        for start in range(0, len(numbers), ciphertexts.SLOTS):
            tag.include(numbers[start : start + ciphertexts.SLOTS].astype("<u8"))
        return self._seal(node, tag.value.tobytes())

    def decrypt(self, sealed_key: str, frames: Buffer, tags: Mapping[int, str], packing: Packing) -> Buffer:
        """The sum of the words of exactly the sites whose tags are given."""
        require(len(frames) == ciphertexts.encrypted_size(packing.update_bytes), Refusal.MALFORMED)
        expected = np.sum([np.frombuffer(self._open(node, tag), "<u8") for node, tag in tags.items()], axis=0)
        words, tag = np.empty(packing.update_bytes // 4, "<u4"), _Tag(self._tag_key)
        for index, values in enumerate(ciphertexts.decrypt(self.secret_key(sealed_key), frames)):
            start = index * ciphertexts.SLOTS
            part, values = words[start : start + ciphertexts.SLOTS], np.rint(values)
            require(len(values) == len(part), Refusal.MALFORMED)
            # What is out of range fails the tag at the end. To stop here would tell the coordinator where it was.
            numbers = np.nan_to_num(values).clip(0, len(tags) * 2**32).astype("<u8")
            tag.include(numbers)
            halves = numbers[: max(packing.wide_bytes // 4 - start, 0)].reshape(-1, 2)
            halves[:, 1] += halves[:, 0] >> 32
            part[:] = numbers  # modulo 2³²
        require((tag.value == expected).all(), Refusal.NOT_THE_SUM)
        return words.view(np.uint8)

    def _seal(self, nonce: int, plain: bytes) -> str:
        return self._cipher.encrypt(nonce.to_bytes(12), plain, None).hex()

    def _open(self, nonce: int, sealed: str) -> bytes:
        try:
            return self._cipher.decrypt(nonce.to_bytes(12), bytes.fromhex(sealed), None)
        except (InvalidTag, ValueError) as error:
            raise RefusalError(Refusal.BAD_PEERS) from error


class _Tag:
    def __init__(self, key: bytes) -> None:
        self._random = masks.stream(key)
        self.value = np.zeros(_COMBINATIONS, "<u8")

    def include(self, numbers: NDArray[np.uint64]) -> None:
        factors = np.frombuffer(self._random.update(bytes(_COMBINATIONS * numbers.nbytes)), "<u8")
        self.value += factors.reshape(_COMBINATIONS, -1) @ numbers
