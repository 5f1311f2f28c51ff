"""Decoding one frame's stored values. Every codec is imagecodecs', which lets other threads run meanwhile."""

import math
import os
import struct
from dataclasses import dataclass

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.datadict import keyword_dict

from inference.errors import Refused
from inference.reading.brightness import luma
from inference.reading.dicom.frames import Frame
from inference.reading.dicom.tags import UNDEFINED, Tags
from inference.reading.failures import refusing_damage

_FLOATS = {keyword_dict["FloatPixelData"], keyword_dict["DoubleFloatPixelData"]}
_START_OF_FRAME = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_JPEG_LS = 0xF7
_JPEG_2000 = b"\xff\x4f\xff\x51"
_READABLE = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes, uid.RLELossless}


@dataclass(frozen=True)
class _Codestream:
    """What compressed data says of itself. A decoder believes this, whatever the tags say."""

    shape: tuple[int, int]
    samples: int
    precision: int  # bits
    marker: int = 0


def encoding_problem(frame: Frame) -> str:
    syntax = frame.tags.text("TransferSyntaxUID")
    if frame.pixels and frame.pixels.length == UNDEFINED and syntax and syntax not in _READABLE:
        name = uid.UID(syntax, validation_mode=0).name
        return f"Its compression ({name[:64]}) cannot be read. Export it uncompressed, or as JPEG 2000."
    if frame.pixels and frame.tags.short("BitsAllocated") not in (8, 16, 32, 64):
        return "Its pixels are not gray levels of 8, 16 or 32 bits. Export the original image."
    return ""


def stored_values(frame: Frame) -> NDArray[np.generic]:
    """(rows, columns), with color reduced to its brightness."""
    if problem := frame.damage or encoding_problem(frame):
        raise Refused(problem)
    with refusing_damage("The pixel data of a DICOM file"):
        with frame.path.open("rb", buffering=0) as file:
            data = b"".join(os.pread(file.fileno(), end - start, start) for start, end in frame.spans)
        values, is_ybr = _decode(frame, data)
        if values.ndim == 3:
            return values[..., 0] if is_ybr else luma(values)
        if frame.tags.text("PhotometricInterpretation") == "PALETTE COLOR":
            return _through_palette(values, frame.tags)
        return values


def look_up(
    values: NDArray[np.generic], tags: Tags, descriptor: str = "LUTDescriptor", data: str = "LUTData"
) -> tuple[NDArray[np.float32], int]:
    """Values after a lookup table, and the table's white."""
    entries, first, bits = struct.unpack(f"{tags.order}3H", tags.raw(descriptor))
    entries = entries or 2**16
    raw = tags.raw(data)
    table = np.frombuffer(raw, "u1" if len(raw) < 2 * entries else f"{tags.order}u2", entries)
    if first + entries > 2**16:  # only a negative start reads like this
        first -= 2**16
    white, brightest = 2**bits - 1, max(int(table.max()), 1)
    indices = (values.astype(np.float32).round() - first).clip(0, entries - 1).astype(np.int32)
    # Some tables declare 16 bits and fill 12, and others the reverse.
    return table.astype(np.float32)[indices], white if white / 4 < brightest <= white else brightest


def _through_palette(indices: NDArray[np.generic], tags: Tags) -> NDArray[np.float32]:
    tables = (f"{color}PaletteColorLookupTable" for color in ("Red", "Green", "Blue"))
    return luma(np.dstack([look_up(indices, tags, f"{table}Descriptor", f"{table}Data")[0] for table in tables]))


def _decode(frame: Frame, data: bytes) -> tuple[NDArray[np.generic], bool]:
    """(rows, columns) or (rows, columns, samples), and whether the first sample is the brightness."""
    tags = frame.tags
    is_ybr = tags.text("PhotometricInterpretation").startswith(("YBR_FULL", "YBR_PARTIAL"))
    kind = "f" if frame.pixels and frame.pixels.tag in _FLOATS else "ui"[bool(tags.short("PixelRepresentation"))]
    dtype = np.dtype(f"{kind}{tags.short('BitsAllocated') // 8}")
    bits = tags.short("BitsStored") or dtype.itemsize * 8
    if frame.pixels and frame.pixels.length != UNDEFINED:
        return _low_bits(_native(frame, data, dtype), dtype, bits), is_ybr
    if tags.text("TransferSyntaxUID") == uid.RLELossless:
        return _low_bits(_run_length(frame, data, dtype), dtype, bits), is_ybr

    stream = _jpeg_header(data) if data.startswith(b"\xff\xd8") else _jpeg_2000_header(data)
    if stream.shape != frame.shape or stream.samples not in (1, 3):
        raise ValueError("The compressed image is not the size that the tags declare.")
    if not stream.marker:
        values = imagecodecs.jpeg2k_decode(data, planar=False)
    elif data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):  # libjpeg would paint the missing part gray
        raise EOFError("The compressed image has no end.")
    elif stream.marker == _JPEG_LS:
        values = imagecodecs.jpegls_decode(data)
    elif stream.samples == 1:
        values = imagecodecs.jpeg8_decode(data)
    else:
        is_ybr = is_ybr or b"JFIF" in data[:16]
        space = "YCbCr" if is_ybr else "RGB"
        values = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)
    if values.dtype.kind != kind:  # only JPEG 2000 records a sign, and not always the right one: the tag decides
        values = _low_bits(values, dtype, min(bits, stream.precision) if kind == "i" else stream.precision)
    return values.reshape(frame.shape if stream.samples == 1 else (*frame.shape, 3)), is_ybr


def _low_bits(values: NDArray[np.generic], dtype: np.dtype[np.generic], bits: int) -> NDArray[np.generic]:
    """Drop what lies above the stored bits, such as an overlay, and extend the sign."""
    spare = dtype.itemsize * 8 - bits
    values = values.astype(dtype, copy=False)
    return values if spare <= 0 or dtype.kind == "f" else np.right_shift(np.left_shift(values, spare), spare)


def _native(frame: Frame, data: bytes, dtype: np.dtype[np.generic]) -> NDArray[np.generic]:
    tags = frame.tags
    values = np.frombuffer(data, dtype.newbyteorder(">" if tags.order == ">" else "<"))
    if tags.order == ">" and dtype.itemsize == 1 and frame.pixels and frame.pixels.vr == b"OW":
        values = values.view("u2").byteswap().view(dtype)
    if tags.text("PhotometricInterpretation") == "YBR_FULL_422":  # Y Y Cb Cr
        return values.reshape(-1, 4)[:, :2].reshape(frame.shape)
    return _arranged(values, frame, planar=bool(tags.short("PlanarConfiguration")))


def _run_length(frame: Frame, data: bytes, dtype: np.dtype[np.generic]) -> NDArray[np.generic]:
    values = np.empty(math.prod(frame.shape) * frame.tags.short("SamplesPerPixel", 1), dtype)
    if len(imagecodecs.dicomrle_decode(data, dtype, out=values.view("u1").data)) != values.nbytes:
        raise EOFError("There are fewer pixels than declared.")
    return _arranged(values, frame, planar=True)


def _arranged(values: NDArray[np.generic], frame: Frame, *, planar: bool) -> NDArray[np.generic]:
    if frame.tags.short("SamplesPerPixel", 1) == 1:
        return values.reshape(frame.shape)
    return np.moveaxis(values.reshape(3, *frame.shape), 0, 2) if planar else values.reshape(*frame.shape, 3)


def _jpeg_header(data: bytes) -> _Codestream:
    at = 2
    while (marker := data[at + 1]) not in _START_OF_FRAME:
        at += 1 if marker == 0xFF else 2 + int.from_bytes(data[at + 2 : at + 4])
    precision, rows, columns, samples = struct.unpack_from(">BHHB", data, at + 4)
    return _Codestream((rows, columns), samples, precision, marker)


def _jpeg_2000_header(data: bytes) -> _Codestream:
    right, bottom, left, top, samples, depth = struct.unpack_from(">8x4L16xHB", data, data.index(_JPEG_2000))
    return _Codestream((bottom - top, right - left), samples, (depth & 0x7F) + 1)
