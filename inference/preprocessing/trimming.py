"""From the inside of the skull to the surface of the brain, as FreeSurfer and its kin draw it."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from inference.preprocessing.framing import Image, Mask, solid
from inference.preprocessing.intensity import WHITE_MATTER, level_white_matter

_BALL = 4.0  # mm: a sulcus or fissure that a ball of this radius cannot enter belongs to the brain


def close_sulci(tissue: Mask, spacing: NDArray[np.float64]) -> Mask:
    """A closing of a stack of slices. The stack's ends are cuts, and are not worn away."""
    margins = np.ceil(_BALL / spacing).astype(int)[1:] + 1
    padded = np.pad(tissue, [(0, 0), *zip(margins, margins, strict=True)])
    grown = ndimage.distance_transform_edt(~padded, spacing) <= _BALL
    closed = ndimage.distance_transform_edt(grown, spacing) > _BALL
    return closed[:, margins[0] : -margins[0], margins[1] : -margins[1]]


def trim_fluid(images: Image, masks: Mask, spacing: NDArray[np.float64]) -> Mask:
    """Take the dark rim between brain and skull off the masks. It never adds a pixel."""
    left, top, width, height = cv2.boundingRect(np.asarray(masks.any(axis=0), np.uint8))
    box = np.s_[:, top : top + height, left : left + width]
    levelled = level_white_matter(images, masks)[box]
    fluid, gray = np.percentile(levelled[masks[box]], (1, 35))
    # The cap matters where fluid is bright, as in proton density: there only bone falls below it.
    tissue = masks[box] & (levelled > min((fluid + gray) / 2, 0.5 * WHITE_MATTER))
    tissue = ndimage.binary_opening(tissue, np.ones((1, 2, 2)))  # scraps of dura would hold the rim on
    trimmed = np.zeros_like(masks)
    trimmed[box] = [solid(each, 0.02) for each in close_sulci(tissue, spacing)]
    return trimmed & masks
