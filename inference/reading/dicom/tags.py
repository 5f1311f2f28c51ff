"""A DICOM data set, read only as far as it is asked about.

pydicom builds and validates an object for every element, which costs more than decoding a slice, and it trusts the
lengths that a file claims. This walks the elements once, checks each length against the file, and keeps raw bytes.
"""

import math
import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from pydicom.charset import decode_bytes, python_encoding
from pydicom.datadict import keyword_dict
from pydicom.valuerep import EXPLICIT_VR_LENGTH_16, EXPLICIT_VR_LENGTH_32

from inference.limits import MAX_FRAMES

Bytes = bytes | mmap.mmap

UNDEFINED = 0xFFFFFFFF  # as a length: the value runs to a delimiter
_ITEM, _ITEM_END, _SEQUENCE_END = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
_PER_FRAME = keyword_dict["PerFrameFunctionalGroupsSequence"]
_MAX_VALUE = 2**18  # bytes: enough for a lookup table, and leaves documents and waveforms on disk
_SHORT_VRS = frozenset(vr.encode() for vr in EXPLICIT_VR_LENGTH_16)
_LONG_VRS = frozenset(vr.encode() for vr in EXPLICIT_VR_LENGTH_32)
_HEAD = {order: struct.Struct(f"{order}HH2sH").unpack_from for order in "<>"}
_LONG = {order: struct.Struct(f"{order}L").unpack_from for order in "<>"}
_ITEM_HEAD = {order: struct.Struct(f"{order}HHL").unpack_from for order in "<>"}


@dataclass(frozen=True)
class Element:
    """Where the value of the element that ended a walk lies."""

    tag: int
    vr: bytes
    start: int
    length: int


@dataclass(frozen=True, eq=False)
class Tags:
    """Public elements by keyword. One that is absent or malformed reads as empty."""

    values: dict[int, bytes]
    order: str = "<"  # of bytes, as `struct` writes it
    inherited: "Tags | None" = None  # for a frame, what its file says of all frames

    def raw(self, keyword: str) -> bytes:
        return self.values.get(keyword_dict[keyword]) or (self.inherited.raw(keyword) if self.inherited else b"")

    def text(self, keyword: str) -> str:
        value = self.raw(keyword).strip(b" \0")
        if value.isascii() and b"\x1b" not in value:
            return value.decode()
        declared = [name.strip(" \0") for name in self.raw("SpecificCharacterSet").decode("latin_1").split("\\")]
        encodings = [python_encoding.get(name, "latin_1") for name in declared]
        if b"\x1b" in value:  # escape sequences switch between the declared character sets
            return decode_bytes(value, encodings, {ord("^"), ord("=")})
        try:
            return value.decode()  # UTF-8 often goes undeclared, and other text is seldom valid as UTF-8
        except UnicodeError:
            return value.decode(encodings[0], "replace")

    def numbers(self, keyword: str) -> tuple[float, ...]:
        """The values of a decimal or integer string."""
        try:
            values = tuple(map(float, self.raw(keyword).strip(b" \0").replace(b",", b".").split(b"\\")))
        except ValueError:
            return ()
        return values if all(map(math.isfinite, values)) else ()

    def number(self, keyword: str, default: float = 0) -> float:
        return (self.numbers(keyword) or (default,))[0]

    def short(self, keyword: str, default: int = 0) -> int:
        value = self.raw(keyword)
        return struct.unpack_from(f"{self.order}H", value)[0] if len(value) >= 2 else default

    def double(self, keyword: str) -> float:
        value = self.raw(keyword)
        return struct.unpack_from(f"{self.order}d", value)[0] if len(value) >= 8 else 0

    def items(self, keyword: str) -> Iterator["Tags"]:
        value = self.raw(keyword)
        order = "<" if value.startswith(b"\xfe\xff") else ">"  # a sequence of unknown VR is always little endian
        for start, end in item_spans(value, 0, order, delimited=False)[0]:
            values: dict[int, bytes] = {}
            walk(value[start:end], 0, order, values)
            yield Tags(values, order)

    def first(self, keyword: str) -> "Tags":
        return next(self.items(keyword), Tags({}))


def walk(
    data: Bytes, at: int, order: str, values: dict[int, bytes], stop: range = range(0)
) -> tuple[int, Element | None]:
    """Put elements into `values` up to the end of the data or item, or up to a tag in `stop`, which is returned.

    Also returns where the walk ended. If it raises, `values` keeps what came before the damage.
    """
    head, long, size = _HEAD[order], _LONG[order], len(data)
    # Files often declare the wrong one of implicit and explicit VR, so the first element decides.
    first = data[at + 4 : at + 6]
    short_vrs, long_vrs = (_SHORT_VRS, _LONG_VRS) if first in _SHORT_VRS or first in _LONG_VRS else ((), ())
    stop_from, stop_before = stop.start, stop.stop
    while at + 8 <= size:
        group, element, vr, length = head(data, at)
        tag = group << 16 | element
        if vr in short_vrs:
            start = at + 8
        elif vr in long_vrs:
            start, (length,) = at + 12, long(data, at + 8)
        else:
            start, (length,) = at + 8, long(data, at + 4)
            if tag == _ITEM_END or not (tag or length):  # or the zeros that pad a file
                return at, None
        if stop_from <= tag < stop_before:
            return at, Element(tag, vr, start, length)
        if length == UNDEFINED:
            at = item_spans(data, start, "<" if vr == b"UN" else order, delimited=True)[1]
            length = at - start
        else:
            at = start + length
            if at > size:
                raise EOFError("An element runs past the end of the file.")
        if not group & 1 and (length <= _MAX_VALUE or tag == _PER_FRAME):
            values[tag] = data[start:at]
    return at, None


def item_spans(data: Bytes, at: int, order: str, *, delimited: bool) -> tuple[list[tuple[int, int]], int]:
    """The start and end of each item of a sequence or of compressed pixel data, and the end of them all."""
    spans: list[tuple[int, int]] = []
    while at + 8 <= len(data):
        group, element, length = _ITEM_HEAD[order](data, at)
        tag, start = group << 16 | element, at + 8
        if tag == _SEQUENCE_END:
            return spans, start
        if tag != _ITEM or len(spans) > MAX_FRAMES:
            raise ValueError("A sequence holds something other than items, or too many.")
        end = walk(data, start, order, {})[0] if length == UNDEFINED else start + length
        at = end + 8 if length == UNDEFINED else end
        spans.append((start, end))
    if delimited or at > len(data):
        raise EOFError("A sequence runs past the end of the file.")
    return spans, at
