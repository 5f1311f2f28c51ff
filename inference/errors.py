"""The two failures that a user can act on. Their messages are shown as they are."""

from inference.scans import Series


class Refused(Exception):
    """The input cannot be used. The message says why, and what to do next."""

    def __init__(self, reason: str, series: tuple[Series, ...] = ()) -> None:
        super().__init__(reason)
        self.series = series  # what the study held, if it was read that far


class WeightsMissing(Exception):
    """A pretrained model is neither on this machine nor to be fetched."""
