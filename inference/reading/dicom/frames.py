"""Reading each DICOM file's header once, into a frame for every image that it holds."""

import math
import mmap
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import uid
from pydicom.datadict import keyword_dict

from inference import limits
from inference.errors import Refused
from inference.reading.candidates import size_problem
from inference.reading.dicom.tags import UNDEFINED, Bytes, Element, Tags, item_spans, walk
from inference.reading.failures import damaged, refusing_damage
from inference.reading.files import Scratch

Span = tuple[int, int]  # the start and end of some bytes in a file

_WHAT = "A DICOM file"
_AFTER_META = range(0x0003_0000, 2**32)
_PIXELS = range(keyword_dict["FloatPixelData"], keyword_dict["PixelData"] + 1)
_CODESTREAM_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP")

# The functional groups of an Enhanced image hold what a classic image has at its top level.
_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence", "PixelValueTransformationSequence",
    "FrameVOILUTSequence", "FrameAnatomySequence", "MRImageFrameTypeSequence", "MREchoSequence", "MRModifierSequence",
    "MRTimingAndRelatedParametersSequence", "MRDiffusionSequence", "ContrastBolusUsageSequence",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Frame:
    """One image and its tags. A file that holds no image, or a damaged one, is a frame without spans."""

    tags: Tags
    path: Path
    index: int = 0  # within its file
    spans: tuple[Span, ...] = ()  # of its encoded pixels
    pixels: Element | None = None
    damage: str = ""

    @property
    def shape(self) -> tuple[int, int]:
        return self.tags.short("Rows"), self.tags.short("Columns")

    @property
    def is_image(self) -> bool:
        return bool(self.pixels or self.damage)


def read_frames(paths: Sequence[Path], scratch: Scratch) -> list[Frame]:
    """A DICOMDIR is passed over: CDs are often copied in part, so the files themselves are the better index."""
    frames: list[Frame] = []
    for path in paths:
        frames += _read_file(path, scratch)
        if len(frames) > limits.MAX_FRAMES:
            raise Refused(f"The study has more than {limits.MAX_FRAMES:,} images. Send only the series that matter.")
    return frames


def sop_class(tags: Tags) -> str:
    """The standard's name for the kind of object, or its UID if that is private."""
    value = tags.text("SOPClassUID") or tags.text("MediaStorageSOPClassUID")
    return uid.UID(value, validation_mode=0).name


def _read_file(path: Path, scratch: Scratch) -> list[Frame]:
    tags = Tags({})
    with refusing_damage(_WHAT), _mapped(path) as data:
        start = next((end for end in (132, 4) if data[end - 4 : end] == b"DICM"), 0)
        if data[start : start + 2] == b"\x02\0":
            start = walk(data, start, "<", tags.values, _AFTER_META)[0]
        if tags.text("MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage:
            return []
        if tags.text("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
            return _read_data_set(path, data, start, tags)
        inflated = scratch.store(_inflate(data, start))
    with refusing_damage(_WHAT), _mapped(inflated) as data:
        return _read_data_set(inflated, data, 0, tags)


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb", buffering=0) as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _inflate(data: Bytes, start: int) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    step = 2**14  # expands to 17 MB at most
    while not inflater.eof and start < len(data):
        yield inflater.decompress(data[start : start + step])
        start += step


def _read_data_set(path: Path, data: Bytes, start: int, meta: Tags) -> list[Frame]:
    # The first group's number is small, so its zero byte shows the byte order even where nothing declares it.
    tags = Tags(meta.values, ">" if data[start : start + 1] == b"\0" and data[start + 1 : start + 2] != b"\0" else "<")
    was_marked = bool(meta.values) or start > 0
    try:
        pixels = walk(data, start, tags.order, tags.values, _PIXELS)[1]
        if pixels:
            return _frames(path, data, tags, pixels)
        if tags.raw("SOPInstanceUID") and not _should_have_pixels(tags):
            return [Frame(tags, path)]
    except (EOFError, ValueError, RecursionError, struct.error):
        pass
    if tags.text("SeriesInstanceUID") and tags.raw("SeriesNumber"):  # the second shows that the first is whole
        return [Frame(tags, path, damage=damaged(_WHAT) if _should_have_pixels(tags) else "")]
    if was_marked or sop_class(tags):
        raise Refused(damaged(_WHAT))  # it could be a slice of any series
    return []  # some other kind of file, which only began like DICOM


def _should_have_pixels(tags: Tags) -> bool:
    return "Image Storage" in sop_class(tags) or bool(tags.raw("BitsAllocated"))


def _frames(path: Path, data: Bytes, tags: Tags, pixels: Element) -> list[Frame]:
    count = max(int(tags.number("NumberOfFrames", 1)), 1)
    rows, columns = tags.short("Rows"), tags.short("Columns")
    if rows * columns > limits.MAX_PIXELS or count > limits.MAX_FRAMES:
        return [Frame(tags, path, damage=size_problem(rows, columns, count))]
    spans = _compressed(data, pixels, count) if pixels.length == UNDEFINED else _native(data, tags, pixels, count)
    groups = list(tags.items("PerFrameFunctionalGroupsSequence"))
    if len(spans) != count or len(groups) not in (0, count):
        raise ValueError("The number of frames is not the one declared.")
    shared = _with_groups(tags, tags.first("SharedFunctionalGroupsSequence"))
    each = [_with_groups(shared, group) for group in groups] or [shared] * count
    return [Frame(each[index], path, index, spans[index], pixels) for index in range(count)]


def _with_groups(tags: Tags, groups: Tags) -> Tags:
    if not groups.values:
        return tags
    values: dict[int, bytes] = {}
    for keyword in filter(groups.raw, _FUNCTIONAL_GROUPS):
        values |= groups.first(keyword).values
    return Tags(values, tags.order, inherited=tags)


def _native(data: Bytes, tags: Tags, pixels: Element, count: int) -> list[tuple[Span, ...]]:
    samples = 2 if tags.text("PhotometricInterpretation") == "YBR_FULL_422" else tags.short("SamplesPerPixel", 1)
    length = math.prod((tags.short("Rows"), tags.short("Columns"), samples, tags.short("BitsAllocated"))) // 8
    if not 0 < length * count <= min(pixels.length, len(data) - pixels.start):
        raise EOFError("There are fewer pixels than declared.")
    return [((start, start + length),) for start in range(pixels.start, pixels.start + length * count, length)]


def _compressed(data: Bytes, pixels: Element, count: int) -> list[tuple[Span, ...]]:
    fragments = item_spans(data, pixels.start, "<", delimited=False)[0][1:]  # the first is a table of offsets
    if len(fragments) == count:
        return [(fragment,) for fragment in fragments]
    frames: list[list[Span]] = []
    for start, end in fragments:
        if not frames or (count > 1 and data[start : start + 6].startswith(_CODESTREAM_STARTS)):
            frames.append([])
        frames[-1].append((start, end))
    return [tuple(frame) for frame in frames]
