"""A study's thumbnail, its coarse descriptor, and how well two thumbnails agree in detail."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.scans import Scan, Volume

SIDE = 64
Thumbnails = NDArray[np.uint8]  # (..., SIDE, SIDE)
NO_THUMBNAILS: Thumbnails = np.zeros((0, SIDE, SIDE), np.uint8)

_FREQUENCIES = 12  # a side
_MARGIN = 4  # pixels that a crop may have removed


class View(NamedTuple):
    """A square part of a thumbnail, in shares of its side."""

    left: float
    top: float
    size: float


WHOLE = View(0, 0, 1)
VIEWS = (
    WHOLE,
    View(0.035, 0.035, 0.93),
    View(0.07, 0.07, 0.86),
    *(View(left, top, 0.93) for left in (0, 0.07) for top in (0, 0.07)),
)


def thumbnail(scan: Scan) -> Thumbnails:
    """The middle slice, without its dark border."""
    slices = scan.voxels.T if isinstance(scan, Volume) else scan.images
    small = cv2.resize(np.ascontiguousarray(slices[len(slices) // 2]), (4 * SIDE,) * 2, interpolation=cv2.INTER_AREA)
    low, high = np.percentile(small, (1, 99))
    small = np.clip((small - low) / max(high - low, 1e-6), 0, 1).astype(np.float32)
    lit = cv2.blur(small, (5, 5)) > 0.12
    rows, columns = (np.flatnonzero(lit.mean(axis) > 0.08) for axis in (1, 0))  # a caption lights less than that
    if min(len(rows), len(columns)) > SIDE // 2:
        small = small[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return np.round(cv2.resize(small, (SIDE, SIDE), interpolation=cv2.INTER_AREA) * 255.0).astype(np.uint8)


def describe(thumbnails: Thumbnails, view: View) -> NDArray[np.float32]:
    """(images, features) of unit length: low cosine frequencies, weighted so that the lowest do not drown the rest."""
    down, across = _cosines(view.top, view.size), _cosines(view.left, view.size)
    parts = np.array_split(thumbnails, len(thumbnails) // 4096 + 1)
    weights = np.hypot(*np.indices((_FREQUENCIES,) * 2, np.float32))
    found = np.concatenate([down @ part @ across.T * weights for part in parts]).reshape(-1, _FREQUENCIES**2)
    return found / np.maximum(np.linalg.norm(found, axis=1, keepdims=True), 1e-6)


def _cosines(start: float, size: float) -> NDArray[np.float32]:
    """(frequencies, SIDE), fading toward the view's edges, and blind to brightness."""
    position = np.clip(((np.arange(SIDE) + 0.5) / SIDE - start) / size, 0, 1)
    window = np.sqrt(np.abs(np.sin(np.pi * position)))
    cosines = np.cos(np.pi * np.arange(_FREQUENCIES)[:, None] * position) * window
    cosines[1:] -= cosines[1:].sum(axis=1, keepdims=True) * window / window.sum()
    return cosines.astype(np.float32)


def agreement(whole: Thumbnails, view: View, part: Thumbnails) -> float:
    """The correlation of their fine detail, once `part` is aligned with about this view of `whole`."""
    source, target = whole.astype(np.float32), np.ascontiguousarray(part, np.float32)
    shift = (view.size - 1) / 2
    guess = np.array([[view.size, 0, view.left * SIDE + shift], [0, view.size, view.top * SIDE + shift]], np.float32)
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 2e-3)
    everywhere: Any = None
    try:
        shapes = _band(target, 0.7, 5), _band(source, 0.7, 5)
        _, warp = cv2.findTransformECC(*shapes, guess, cv2.MOTION_AFFINE, until, everywhere, 1)
    except cv2.error:  # they have too little in common to be aligned
        return 0.0
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    ours = _detail(cv2.warpAffine(source, warp, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE))
    theirs = _detail(target)
    return float(ours @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-6))


def _detail(image: NDArray[Any]) -> NDArray[np.float32]:
    """With equal contrast everywhere, so that the strong edges that everyone has do not decide."""
    fine = _band(image, 0.6, 1.5)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    return (fine / np.sqrt(cv2.GaussianBlur(fine * fine, (0, 0), 2) + 1)).ravel()


def _band(image: NDArray[Any], fine: float, coarse: float) -> NDArray[Any]:
    return cv2.GaussianBlur(image, (0, 0), fine) - cv2.GaussianBlur(image, (0, 0), coarse)
