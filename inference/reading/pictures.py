"""PNG, JPEG and TIFF: one image, the pages of one file, or a folder of slices."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from natsort import natsorted, ns
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageSequence, JpegImagePlugin, PngImagePlugin, TiffImagePlugin

from inference import limits
from inference.errors import Refused
from inference.reading.brightness import stretched
from inference.reading.candidates import Candidate, file_fingerprint, fingerprint, printable, size_problem
from inference.reading.failures import refusing_damage
from inference.scans import Slices

_WHAT = "An image file"
_DEEP_MODES = ("I", "F")  # how the names of Pillow's modes with more than 8 bits begin
_OPENERS = {0x89: PngImagePlugin.PngImageFile, 0xFF: JpegImagePlugin.JpegImageFile}


def picture_candidates(paths: Sequence[Path], *, stacked: bool) -> list[Candidate]:
    """One candidate a file, except that with `stacked` the single images of each folder are the slices of one scan."""
    groups: dict[Path, dict[Path, list[tuple[int, int]]]] = defaultdict(dict)
    candidates = []
    for path in natsorted(paths, key=lambda path: (path.stem, str(path)), alg=ns.IGNORECASE):
        try:
            sizes = _page_sizes(path)
        except Refused as refusal:
            if stacked:  # it may be one of the slices
                raise
            candidates.append(Candidate(file_fingerprint(path), printable(path.name), 1, damage=str(refusal)))
        else:
            groups[path.parent if stacked and len(sizes) == 1 else path][path] = sizes
    return candidates + [_candidate(group) for group in groups.values()]


def _candidate(group: dict[Path, list[tuple[int, int]]]) -> Candidate:
    paths = list(group)
    sizes = [size for pages in group.values() for size in pages]
    columns, rows = max(sizes, key=lambda size: size[0] * size[1])
    candidate = Candidate(
        id=fingerprint(*sorted(map(file_fingerprint, paths))),
        description=printable(paths[0].name + (f" to {paths[-1].name}" if len(paths) > 1 else "")),
        images=len(sizes),
        load=partial(_load, paths),
        problem=size_problem(rows, columns, len(sizes)),
    )
    if len(set(sizes)) > 1:
        return replace(
            candidate, problem="The images differ in size, so they are not the slices of one scan. Send each alone."
        )
    return candidate


def _pages(path: Path) -> Iterator[Image.Image]:
    # Not `Image.open`, whose own limit on size would speak before ours, and in a programmer's words.
    with path.open("rb") as file, _OPENERS.get(file.peek(1)[0], TiffImagePlugin.TiffImageFile)(file) as image:
        if not isinstance(image, TiffImagePlugin.TiffImageFile):
            yield image
            return
        for page in itertools.islice(ImageSequence.Iterator(image), limits.MAX_SLICES + 1):
            is_thumbnail = image.tell() and image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1
            if not is_thumbnail:
                yield page


def _page_sizes(path: Path) -> list[tuple[int, int]]:
    with refusing_damage(_WHAT):
        return [page.size for page in _pages(path)]


def _load(paths: Sequence[Path]) -> Slices:
    with refusing_damage(_WHAT):
        images = [_gray(page) for path in paths for page in _pages(path)]
    if len({image.dtype for image in images}) > 1:
        return Slices(tuple(_scaled([image])[0] for image in images))
    return Slices(_scaled(images))


def _gray(page: Image.Image) -> NDArray[np.generic]:
    tags = page.tag_v2 if isinstance(page, TiffImagePlugin.TiffImageFile) else {}
    zero_is_white = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    page.load()
    image = ImageOps.exif_transpose(page)
    if image.mode.startswith(_DEEP_MODES):
        values = np.asarray(image)
        values = values.astype(values.dtype.newbyteorder("="))
        if zero_is_white:  # Pillow inverts only images of 8 bits or fewer
            return -values if image.mode == "F" else ~values
        return values
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(image.convert("L"))


def _scaled(images: Sequence[NDArray[np.generic]]) -> tuple[NDArray[np.float32], ...]:
    """All slices share one scale. 16 bits that use most of their range were scaled for display, as 8 bits are."""
    dtype = images[0].dtype
    if dtype == np.uint8 or (dtype == np.uint16 and max(int(np.ptp(image)) for image in images) >= 2**15):
        return tuple(image.astype(np.float32) / (256**dtype.itemsize - 1) for image in images)
    return stretched(images)
