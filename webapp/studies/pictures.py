"""An analysis's slices as PNGs, with the layers that lie over them."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from safetensors import safe_open
from safetensors.numpy import save

from inference.files import write_atomically
from inference.prepared import SIZE, read_slice

Pixels = NDArray[np.uint8]

MASK_COLOUR = (64, 224, 208)
SCALE = 3  # the mask is drawn larger than its slice, so that its outline is thin
# Red, green, blue and opacity at evenly spaced heats. Weak heat is left clear, so that the anatomy shows.
HEAT_COLOURS = np.array(
    [[200, 30, 60, 0], [200, 30, 60, 0], [235, 60, 40, 100], [255, 150, 20, 135], [255, 235, 60, 160]]
)


def png(pixels: Pixels) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


def save_heat(path: Path, heat: NDArray[np.float32]) -> None:
    """`heat` is (slices, rows, columns), from 0 to 1, on a grid of any size over the prepared slices."""
    write_atomically(path, save({"heat": np.ascontiguousarray((heat.clip(0, 1) * 255).round(), np.uint8)}))


def image_layer(prepared: Path, index: int) -> Pixels:
    return read_slice(prepared, index)[0]


def mask_layer(prepared: Path, index: int) -> Pixels:
    """An outline on a transparent ground. A fill would tint the anatomy."""
    small = Image.fromarray(read_slice(prepared, index)[1].astype(np.uint8) * 255)
    large = small.resize((small.width * SCALE, small.height * SCALE), Image.Resampling.BICUBIC)
    level = np.asarray(large.filter(ImageFilter.BoxBlur(2)))
    overlay = np.full((*level.shape, 4), (*MASK_COLOUR, 0), np.uint8)
    overlay[..., 3] = np.where((level > 75) & (level <= 180), 255, 0)
    return overlay


def heat_layer(heat: Path, index: int) -> Pixels:
    with safe_open(heat, "numpy") as file:
        coarse = Image.fromarray(file.get_slice("heat")[index])
    level = np.asarray(coarse.resize((SIZE, SIZE), Image.Resampling.BICUBIC))
    stops = np.linspace(0, 255, len(HEAT_COLOURS))
    return np.stack([np.interp(level, stops, channel) for channel in HEAT_COLOURS.T], axis=-1).astype(np.uint8)


LAYERS: dict[str, Callable[[Path, int], Pixels]] = {"image": image_layer, "mask": mask_layer, "heat": heat_layer}
