"""PNGs for the browser."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

MASK_COLOUR = (64, 224, 208)
SCALE = 3  # the mask is drawn larger than its slice, so that its outline is thin


def png(pixels: NDArray[np.uint8]) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


def mask_overlay(mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """A solid outline around a faint fill, on a transparent ground."""
    small = Image.fromarray(mask.astype(np.uint8) * 255)
    large = small.resize((small.width * SCALE, small.height * SCALE), Image.Resampling.BICUBIC)
    level = np.asarray(large.filter(ImageFilter.BoxBlur(2)))
    overlay = np.full((*level.shape, 4), (*MASK_COLOUR, 0), np.uint8)
    overlay[..., 3] = np.select([level > 180, level > 75], [24, 255], 0)
    return overlay
