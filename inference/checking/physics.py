"""What units and millimetres rule out, with no model needed."""

import numpy as np

from inference.checking.views import Plane, Subject
from inference.scans import Volume

# Left-right, back-front, bottom-top, in mm. A term newborn's brain is about 85 x 105 x 75, a macaque's 60 x 80 x 55.
_SMALLEST_HEAD = (80, 100, 60)
_SHORTEST_ADULT_BRAIN = 140  # mm
_WIDEST_HEAD = 290  # mm; far above any head, so that noise across a head's field of view stays under it
_ECHO_PLANAR_PIXEL = 1.7  # mm; those of fMRI and diffusion are wider, and those of a clinical T2 are narrower


def is_in_hounsfield_units(volume: Volume) -> bool:
    """Air is at -1000 or padded lower, and most of a body is within 200 of water. MR is never negative."""
    sample = volume.voxels[::3, ::3]
    air, body = sample < -900, sample > -500
    return bool(air.mean() > 0.02 and (body & (np.abs(sample) < 200)).sum() > 0.4 * body.sum() > 0)


def could_be_a_head(subject: Subject) -> bool:
    return bool((subject.extent >= _SMALLEST_HEAD).all())


def is_as_wide_as_a_trunk(subject: Subject) -> bool:
    """Measured where the brain would be, because a scan of the head may reach the shoulders."""
    profile = subject.cut(Plane.AXIAL, 0.4).max(axis=0)
    return bool((profile > 0.2 * np.percentile(profile, 75)).mean() * subject.extent[0] > _WIDEST_HEAD)


def is_adult_size(subject: Subject) -> bool:
    return bool(subject.extent[:2].max() >= _SHORTEST_ADULT_BRAIN)


def is_as_coarse_as_echo_planar(subject: Subject) -> bool:
    return bool(subject.spacing.min() >= _ECHO_PLANAR_PIXEL)
