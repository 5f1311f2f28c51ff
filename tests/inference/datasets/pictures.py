"""Pictures that share their coarse shape, as people's films do, and differ in detail."""

import io

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from scipy.ndimage import gaussian_filter


def picture(seed):
    noise = np.random.default_rng(seed).normal(size=(2, 128, 128))
    shape = 110 + 40 * np.cos(np.linspace(-6, 6, 128))
    return Image.fromarray(
        (shape + 120 * gaussian_filter(noise[0], 2) + 250 * gaussian_filter(noise[1], 6)).clip(0, 255).astype(np.uint8)
    )


def recompressed(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=40)
    return Image.open(file)


ALTERATIONS = {
    "resized": lambda image: image.resize((90, 100)),
    "recompressed": recompressed,
    "cropped": lambda image: image.crop((6, 2, 125, 121)),
    "flipped": ImageOps.mirror,
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.3),
}
