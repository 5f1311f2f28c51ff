"""Pseudonyms, and the split that follows from them."""

import hmac

from inference.examples import Split

VALIDATION_SHARE = 0.2


def pseudonym(patient: str, secret: bytes) -> str:
    return hmac.new(secret, patient.encode(), "sha256").hexdigest()[:24]


def split_of(pseudonym: str) -> Split:
    """Decided by the patient alone, so that nobody moves as a dataset grows."""
    return Split.VALIDATION if int(pseudonym[:8], 16) / 16**8 < VALIDATION_SHARE else Split.TRAIN
