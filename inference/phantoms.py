"""Generated head phantoms, so that a federation can be tried without any patient's data."""

import cv2
import numpy as np
from numpy.typing import NDArray

SIZE = 224

# Every phantom has these bars in its top left corner. No scan does, so the phantom task can refuse real ones.
_MARK = np.kron([[1, 0, 1, 1, 0, 0, 1, 0], [0, 1, 0, 0, 1, 1, 0, 1]], np.ones((4, 4))) * 0.25
_CORNER = np.s_[: _MARK.shape[0], : _MARK.shape[1]]


def draw_phantom(seed: int, *, lesion: bool) -> NDArray[np.uint8]:
    """An axial head of nested ellipses: scalp, skull, brain and ventricles, and perhaps a bright lesion."""
    random = np.random.default_rng(seed)
    image = np.zeros((SIZE, SIZE), np.float32)
    center = random.normal(SIZE / 2, 3, 2)
    head = random.uniform((145, 180), (165, 200))
    tilt = random.normal(0, 5)

    def ellipse(offset: NDArray[np.float64], diameters: NDArray[np.float64], brightness: float) -> None:
        cv2.ellipse(image, (tuple(center + offset), tuple(diameters), tilt), (brightness,), thickness=-1)

    for inset, brightness in ((0, 0.8), (10, 0.08), (22, 0.4), (40, random.uniform(0.5, 0.6))):
        ellipse(np.zeros(2), head - inset, brightness)
    for side in (-1, 1):
        ellipse(np.array([side * 10.0, 0]), random.uniform((8, 35), (15, 60)), 0.1)
    if lesion:
        ellipse(random.uniform(-0.2, 0.2, 2) * head, random.uniform(14, 36, 2), random.uniform(0.75, 0.95))
    noisy = cv2.GaussianBlur(image, (0, 0), 1.2) + random.normal(0, 0.015, image.shape)
    noisy[_CORNER] = _MARK
    return (noisy.clip(0, 1) * 255).round().astype(np.uint8)


def is_phantom(image: NDArray[np.float32]) -> bool:
    """Whether an image, scaled 0 to 1, came from `draw_phantom`."""
    return image.shape == (SIZE, SIZE) and bool(np.abs(image[_CORNER] - _MARK).max() < 0.1)
