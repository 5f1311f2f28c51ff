"""From stored values to the scanner's units, and on to what a viewer shows: modality LUT, VOI, then one inversion."""

import numpy as np
from numpy.typing import NDArray

from inference.reading.brightness import stretched
from inference.reading.dicom.frames import Frame
from inference.reading.dicom.pixels import look_up, stored_values
from inference.reading.dicom.tags import Tags
from inference.reading.geometry import with_square_pixels


def scanner_values(frame: Frame) -> NDArray[np.generic]:
    values, tags = stored_values(frame), frame.tags
    if (table := tags.first("ModalityLUTSequence")).raw("LUTData"):
        return look_up(values, table)[0]
    slope, intercept = tags.number("RescaleSlope") or 1, tags.number("RescaleIntercept")
    return values if (slope, intercept) == (1, 0) else values.astype(np.float32) * slope + intercept


def is_inverted(tags: Tags) -> bool:
    """A digital radiograph says so twice, and means it once."""
    return tags.text("PhotometricInterpretation") == "MONOCHROME1" or tags.text("PresentationLUTShape") == "INVERSE"


def displayed(frame: Frame) -> NDArray[np.float32]:
    """From 0 (black) to 1 (white), with square pixels."""
    tags = frame.tags
    image = _gray_levels(scanner_values(frame), tags)
    if is_inverted(tags):
        image = 1 - image
    aspect = tags.numbers("PixelSpacing") or tags.numbers("ImagerPixelSpacing") or tags.numbers("PixelAspectRatio")
    return with_square_pixels(image, aspect[0], aspect[1]) if len(aspect) == 2 else image


def _gray_levels(values: NDArray[np.generic], tags: Tags) -> NDArray[np.float32]:
    is_color = tags.text("PhotometricInterpretation").startswith(("RGB", "YBR", "PALETTE"))
    image = None if is_color else _values_of_interest(values, tags)
    if image is not None and image.max() > image.min():  # a window can miss the image altogether
        return image
    if values.dtype == np.uint8 and tags.short("BitsStored", 8) == 8:
        return np.divide(values, 255, dtype=np.float32)
    return stretched([values])[0]


def _values_of_interest(values: NDArray[np.generic], tags: Tags) -> NDArray[np.float32] | None:
    if (table := tags.first("VOILUTSequence")).raw("LUTData"):
        image, white = look_up(values, table)
        return np.divide(image, white, dtype=np.float32)
    center, width = tags.number("WindowCenter"), tags.number("WindowWidth")
    function = tags.text("VOILUTFunction")
    if function not in ("SIGMOID", "LINEAR_EXACT"):
        center, width = center - 0.5, width - 1
    if width <= 0 or not tags.numbers("WindowCenter"):
        return None
    offset = (values.astype(np.float32) - center) / width
    if function == "SIGMOID":
        return (1 + np.tanh(2 * offset)) / 2  # the standard's 1 / (1 + exp(-4x)), without overflow
    return (offset + 0.5).clip(0, 1)
