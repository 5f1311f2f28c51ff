"""From stored values to gray levels between 0 and 1, for images that do not say how to display them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def luma(rgb: NDArray[np.generic]) -> NDArray[np.float32]:
    """ITU-R 601 luma, arranged so that a gray pixel keeps its value exactly."""
    red, green, blue = (rgb[..., channel].astype(np.float32) for channel in range(3))
    return green + 0.299 * (red - green) + 0.114 * (blue - green)


def stretched(images: Sequence[NDArray[np.generic]]) -> tuple[NDArray[np.float32], ...]:
    """Map the darkest value of all the images to 0 and the brightest to 1. A value that is no number becomes 0."""
    floats = [np.asarray(image, np.float32) for image in images]
    low = min(float(image.min(where=np.isfinite(image), initial=np.inf)) for image in floats)
    high = max(float(image.max(where=np.isfinite(image), initial=-np.inf)) for image in floats)
    if not high > low:
        return tuple(np.zeros_like(image) for image in floats)
    return tuple(np.nan_to_num((image - low) / (high - low), posinf=0, neginf=0).clip(0, 1) for image in floats)
