"""From a scan to what the models see: slices picked by anatomy, masked by SAM, framed and normalized."""

from inference.preprocessing.preparing import brain_mask, prepare, warm

__all__ = ["brain_mask", "prepare", "warm"]
