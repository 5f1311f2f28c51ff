"""From slices to SAM's masks on the same pixels, or a refusal if they are implausible."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inference.errors import Refused
from inference.preprocessing.framing import Frame, Image, Mask, blur, hull, outline, solid
from inference.preprocessing.sam import Region, region_logits

_HEAD_FILL = 0.94
_TISSUE_LEVEL = 0.55  # the brightness at which SAM sees the middle of a head
_STRIPPED = 0.92  # of all that is not background; with its skull on, the brain is at most 0.85 of a section
_STRUCTURE = 0.2  # of an image's contrast must outlast a blur; of pure noise, 0.1 does
_SURE = 2.0  # logits
_LEAST_PIECE = 0.1  # of a mask's largest piece


@dataclass(frozen=True)
class _Plausible:
    name: str
    area: tuple[float, float]  # of SAM's view
    convexity: float  # the least area, as a share of the convex hull
    doubt: float  # the most pixels that SAM is unsure of, as a share of the area
    may_overshoot: bool = False  # whether a stack may begin and end beyond the region


_PLAUSIBLE = {
    Region.BRAIN: _Plausible("brain", area=(0.15, 0.85), convexity=0.85, doubt=0.3),
    Region.HEAD: _Plausible("head", area=(0.04, 1.0), convexity=0.6, doubt=1.0, may_overshoot=True),
    Region.CHEST: _Plausible("chest", area=(0.1, 1.0), convexity=0.75, doubt=1.0),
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
    """A mask for each image, whose pixels must be square. It is empty for an end of a stack that misses the head."""
    frames, views = zip(*(sam_view(image, region) for image in images), strict=True)
    logits = region_logits(np.stack(views), region)
    plausible = _PLAUSIBLE[region]
    faults = [_fault(image, each, plausible) for image, each in zip(images, logits, strict=True)]
    _refuse_faults(faults, plausible)
    masks = [
        np.zeros(image.shape, bool) if fault else solid(frame.paste(each, image.shape) > 0, _LEAST_PIECE)
        for image, frame, each, fault in zip(images, frames, logits, faults, strict=True)
    ]
    if region is not Region.BRAIN:  # a dent could hide a piece of lung, or a dark lesion under the skull
        return [hull(mask) if mask.any() else mask for mask in masks]
    if is_stripped(images, masks):
        return [mask | _content(image) for image, mask in zip(images, masks, strict=True)]
    return masks


def is_stripped(images: Sequence[Image], brains: Sequence[Mask]) -> bool:
    """Whether there is next to nothing but brain. Then another tool has removed the skull, and its edge stands."""
    contents = [_content(image) for image in images]
    inside = sum((brain & content).sum() for brain, content in zip(brains, contents, strict=True))
    return inside >= _STRIPPED * sum(content.sum() for content in contents)


def _content(image: Image) -> Mask:
    return solid(image > image.min() + 0.03 * np.ptp(image), 0.01)


def _fault(image: Image, logits: Image, plausible: _Plausible) -> str | None:
    mask = solid(logits > 0, _LEAST_PIECE)
    if not np.ptp(image):
        return "the image is blank"
    if blur(image, 3).std() < _STRUCTURE * image.std():
        return "the image holds only noise"
    if mask.mean() < plausible.area[0]:
        return "the mask is too small"
    if mask.mean() > plausible.area[1]:
        return "the mask fills the image"
    if mask.sum() < plausible.convexity * hull(mask).sum():
        return "the mask is ragged"
    if (np.abs(logits) < _SURE).sum() > plausible.doubt * mask.sum():
        return "the mask has no clear edge"
    return None


def _refuse_faults(faults: list[str | None], plausible: _Plausible) -> None:
    sound = [index for index, fault in enumerate(faults) if fault is None]
    ends_excused = plausible.may_overshoot and 2 * len(sound) > len(faults)
    for index in range(sound[0], sound[-1]) if ends_excused else range(len(faults)):
        if faults[index]:
            raise Refused(
                f"The {plausible.name} could not be outlined in image {index + 1} of {len(faults)}: {faults[index]}. "
                f"Check that the study shows the whole {plausible.name}, without heavy noise or artifacts."
            )
