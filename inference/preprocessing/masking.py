"""From slices to SAM's masks on the same pixels, or a refusal if they are implausible."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from inference.errors import Refused
from inference.preprocessing.framing import Frame, Image, Mask, outline, solid
from inference.preprocessing.sam import Region, region_logits

_HEAD_FILL = 0.94
_TISSUE_LEVEL = 0.55  # the brightness at which SAM sees the middle of a head
_STRIPPED = 0.92  # of all that is not background; with its skull on, the brain is at most 0.85 of a section
_SURE = 2.0  # logits


@dataclass(frozen=True)
class _Plausible:
    name: str
    area: tuple[float, float]  # of SAM's view
    convexity: float  # the least area, as a share of the convex hull
    doubt: float  # the most pixels that SAM is unsure of, as a share of the area
    exceptions: float  # the share of a study's slices that may fail


_PLAUSIBLE = {
    Region.BRAIN: _Plausible("brain", area=(0.15, 0.85), convexity=0.85, doubt=0.3, exceptions=0.0),
    # The slices at the ends of a stack only graze the head.
    Region.HEAD: _Plausible("head", area=(0.04, 1.0), convexity=0.6, doubt=1.0, exceptions=0.34),
    Region.CHEST: _Plausible("chest", area=(0.1, 1.0), convexity=0.75, doubt=1.0, exceptions=0.0),
}


def sam_view(image: Image, region: Region) -> tuple[Frame, Image]:
    """How SAM is shown an image, in tuning and in use: framed, and from 0 to 1 whatever the scanner's units."""
    if region is not Region.CHEST and (head := outline(image)).any():
        frame = Frame.around(head, _HEAD_FILL)
    else:
        frame = Frame.around(np.ones(image.shape, bool), 1.0)
    view = frame.cut(image - np.percentile(image, 1))
    quarter = len(view) // 4
    middle = np.percentile(view[quarter:-quarter, quarter:-quarter], 75)
    white = view.max() if region is Region.CHEST else max(middle / _TISSUE_LEVEL, view.max() / 8)
    return frame, (view / max(white, 1e-12)).clip(0, 1).astype(np.float32)


def find_masks(images: Sequence[Image], region: Region) -> list[Mask]:
    """A mask for each image, whose pixels must be square. It is empty for a slice that misses the head."""
    frames, views = zip(*(sam_view(image, region) for image in images), strict=True)
    logits = region_logits(np.stack(views), region)
    plausible = _PLAUSIBLE[region]
    faults = [fault for view, each in zip(views, logits, strict=True) if (fault := _fault(view, each, plausible))]
    if len(faults) > plausible.exceptions * len(images):
        raise Refused(
            f"The {plausible.name} could not be outlined in {len(faults)} of {len(images)} images: {faults[0]}. "
            f"Check that the study shows the whole {plausible.name}, without heavy noise or artifacts."
        )
    masks = [solid(f.paste(each, i.shape) > 0, 0.1) for f, each, i in zip(frames, logits, images, strict=True)]
    return _keep_stripped_whole(images, masks) if region is Region.BRAIN else masks


def _fault(view: Image, logits: Image, plausible: _Plausible) -> str | None:
    mask = solid(logits > 0, 0.1)
    if not view.any():
        return "the image is blank"
    if mask.mean() < plausible.area[0]:
        return "the mask is too small"
    if mask.mean() > plausible.area[1]:
        return "the mask fills the image"
    if mask.sum() < plausible.convexity * cv2.contourArea(cv2.convexHull(np.argwhere(mask).astype(np.int32))):
        return "the mask is ragged"
    if (np.abs(logits) < _SURE).sum() > plausible.doubt * mask.sum():
        return "the mask has no clear edge"
    return None


def _keep_stripped_whole(images: Sequence[Image], masks: list[Mask]) -> list[Mask]:
    """Where SAM finds next to nothing but brain, another tool has removed the skull, and its edge stands."""
    contents = [solid(image > image.min() + 0.03 * np.ptp(image), 0.01) for image in images]
    brain = sum((mask & content).sum() for mask, content in zip(masks, contents, strict=True))
    if brain < _STRIPPED * sum(content.sum() for content in contents):
        return masks
    return [mask | content for mask, content in zip(masks, contents, strict=True)]
