"""What units and millimetres rule out, with no model needed."""

import numpy as np

from inference.checking.views import Subject, View
from inference.scans import Volume

# Left-right, back-front, bottom-top, in mm. A term newborn's brain is about 85 x 105 x 75, a macaque's 60 x 80 x 55.
_SMALLEST_HEAD = (80, 100, 60)


def is_in_hounsfield_units(volume: Volume) -> bool:
    """Air is at -1000 or padded lower, and most of a body is within 200 of water. MR is never negative."""
    sample = volume.voxels[::3, ::3]
    air, body = sample < -900, sample > -500
    return bool(air.mean() > 0.02 and (body & (np.abs(sample) < 200)).sum() > 0.4 * body.sum() > 0)


def is_smaller_than_a_head(subject: Subject) -> bool:
    """Sorted, so that a header with the wrong orientation is not mistaken for a small subject."""
    return bool((np.sort(subject.extent) < np.sort(_SMALLEST_HEAD)).any())


def is_blank(views: list[View]) -> bool:
    return all(np.ptp(view) == 0 for view in views)
