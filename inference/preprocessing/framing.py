"""Square frames around anatomy, and the rough outline that places the frame that SAM looks through."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.prepared import SIZE

Image = NDArray[np.float32]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Frame:
    """A square in an image's pixels. It may reach past the image, where it sees black."""

    left: int
    top: int
    side: int

    @classmethod
    def around(cls, mask: Mask, fill: float) -> "Frame":
        """Centered on a mask, whose longer side takes up the fraction `fill` of it."""
        left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
        side = round(max(width, height) / fill)
        return cls(left + (width - side) // 2, top + (height - side) // 2, side)

    def cut(self, image: NDArray) -> Image:
        """What the frame holds, at SIZE pixels a side."""
        return resize(_shift(image.astype(np.float32), -self.left, -self.top, (self.side, self.side)), (SIZE, SIZE))

    def paste(self, framed: Image, shape: tuple[int, ...]) -> Image:
        """The reverse of `cut`, with zeros outside the frame."""
        return _shift(resize(framed, (self.side, self.side)), self.left, self.top, shape)


def _shift(image: Image, right: int, down: int, shape: tuple[int, ...]) -> Image:
    move = np.array([[1.0, 0, right], [0, 1, down]])
    return np.asarray(cv2.warpAffine(image, move, shape[::-1], flags=cv2.INTER_NEAREST), np.float32)


def resize(image: NDArray, shape: tuple[int, ...]) -> Image:
    method = cv2.INTER_AREA if shape[0] * shape[1] < image.size else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image.astype(np.float32, copy=False), shape[::-1], interpolation=method), np.float32)


def shrink(image: Image) -> Image:
    """At most twice SIZE a side: still finer than any frame cut from it, and quick to work on."""
    factor = 2 * SIZE / max(image.shape)
    return resize(image, tuple(max(1, round(side * factor)) for side in image.shape)) if factor < 1 else image


def blur(image: NDArray, sigma: float) -> Image:
    return np.asarray(cv2.GaussianBlur(image.astype(np.float32, copy=False), (0, 0), sigma), np.float32)


def disk(radius: int) -> NDArray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def solid(mask: NDArray, smallest: float = 1.0) -> Mask:
    """The pieces of a mask that are at least `smallest` times its largest one, with their holes filled."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(contour) for contour in contours]
    least = smallest * max(areas, default=0)
    kept = [contour for contour, area in zip(contours, areas, strict=True) if area >= least]
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), kept, -1, (1,), cv2.FILLED) > 0


def hull(mask: Mask) -> Mask:
    """The convex hull of a mask that is not empty."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), cv2.convexHull(np.concatenate(contours)), (1,)) > 0


def outline(image: Image) -> Mask:
    """Whatever stands out from a dark background, without specks and lettering. Empty for a blank image."""
    pixel = max(image.shape) / SIZE
    smooth = blur(image, pixel)
    dark, bright = np.percentile(smooth, (2, 99))
    tissue = (smooth > dark + 0.1 * (bright - dark) + 1e-4 * abs(bright)).astype(np.uint8)
    return solid(cv2.morphologyEx(solid(tissue, 0.05).astype(np.uint8), cv2.MORPH_OPEN, disk(round(2 * pixel))), 0.2)
