"""NIfTI, Analyze and MGH files: a volume each, with geometry but no tags."""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.freesurfer.mghformat import MGHHeader
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError
from nibabel.spm2analyze import Spm2AnalyzeHeader
from numpy.typing import NDArray

from inference import limits
from inference.errors import Refused
from inference.reading.brightness import stretched
from inference.reading.candidates import (
    FEW_SLICES,
    Candidate,
    Form,
    file_fingerprint,
    fingerprint,
    printable,
    size_problem,
)
from inference.reading.failures import damaged, refusing_damage
from inference.reading.files import File
from inference.reading.formats import (
    HEAD_BYTES,
    VOLUME_FORMATS,
    Format,
    half_of_pair,
    identify,
    is_gzip,
    open_plain,
    other_half,
)
from inference.reading.geometry import empty_volume, grid_of, is_sound, upright, with_square_pixels
from inference.reading.sequences import named_purpose, named_weighting
from inference.scans import Slices, Volume, Weighting

_WHAT = "The volume's file"
_HEADERS: dict[Format, Any] = {
    Format.NIFTI1: Nifti1Header,
    Format.NIFTI2: Nifti2Header,
    Format.ANALYZE: Spm2AnalyzeHeader,
    Format.MGH: MGHHeader,
}
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # per metre and per micron, by NIfTI's code for the unit
_UNHEARD = logging.Logger(__name__, logging.CRITICAL)  # nibabel prints each harmless repair that it makes


@dataclass(frozen=True, eq=False)
class _Layout:
    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]
    slope: float
    intercept: float
    affine: NDArray[np.float64]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def volume_candidates(files: Sequence[File]) -> list[Candidate]:
    headers = {file.path: file.format for file in files if file.format in VOLUME_FORMATS}
    candidates = []
    for path in (file.path for file in files if file.format is Format.UNKNOWN and half_of_pair(file.path) == "img"):
        if (header := other_half(path, "hdr")) is None:
            missing = "It is the .img half of a pair of files. Send its .hdr file with it."
            candidates.append(Candidate(file_fingerprint(path), printable(path.name), 0, problem=missing))
        elif header not in headers:
            headers[header] = identify(header)[0]
    # A name is the only thing that tells one volume from another. It never counts against a volume that came alone.
    return candidates + [_candidate(path, format, by_name=len(headers) > 1) for path, format in headers.items()]


def _candidate(path: Path, format: Format, *, by_name: bool) -> Candidate:
    name = printable(path.name)
    candidate = Candidate(file_fingerprint(path), name, 0, Form.VOLUME)
    if by_name:
        candidate = replace(candidate, weighting=named_weighting(name), original=not named_purpose(name))
    try:
        with refusing_damage(_WHAT):
            layout, warnings = _read_header(path, format)
    except Refused as refusal:
        return replace(candidate, problem=str(refusal))
    images, *sides = sorted(layout.shape)
    candidate = replace(
        candidate,
        id=candidate.id if layout.path == path else fingerprint(candidate.id, file_fingerprint(layout.path)),
        images=images if images <= FEW_SLICES else layout.shape[2],
        problem=size_problem(sides[0], sides[1], images),
        damage=_length_problem(layout),
        warnings=warnings,
    )
    if images <= FEW_SLICES:
        return replace(candidate, form=Form.SLICES, load=partial(_load_slices, layout))
    return replace(candidate, grid=grid_of(layout.affine, layout.shape), load=partial(_load, layout))


def _read_header(path: Path, format: Format) -> tuple[_Layout, tuple[str, ...]]:
    """Only the fixed part is parsed: an extension or a footer could claim any length."""
    header_type = _HEADERS[format]
    with open_plain(path) as file:
        header = header_type(file.read(HEAD_BYTES)[: header_type.template_dtype.itemsize], check=False)
    header.check_fix(_UNHEARD)
    shape = tuple(int(length) for length in header.get_data_shape())
    if len(shape) < 2 or min(shape[:3]) < 1:
        raise Refused(damaged(_WHAT))
    if (count := math.prod(max(length, 1) for length in shape[3:])) > 1:
        raise Refused(f"It is a 4D series of {count:,} volumes, as in fMRI or diffusion. Send one anatomical volume.")
    if header.get_data_dtype().kind not in "iuf":
        raise Refused("Its voxels are colors or complex numbers. Send the scan's magnitude image.")
    is_pair = format is Format.ANALYZE or (isinstance(header, Nifti1Header) and b"ni" in header["magic"].item())
    if (voxels := other_half(path, "img") if is_pair else path) is None:
        raise Refused("It is the .hdr half of a pair of files. Send its .img file with it.")
    offset = int(header.get_data_offset())
    if isinstance(header, Nifti1Header) and not is_pair:
        offset = max(offset, header.single_vox_offset)
    slope, intercept = header.get_slope_inter()
    affine, warnings = _orientation(header)
    if not is_sound(affine):
        raise Refused("Its header gives no usable voxel size or orientation. Convert it again from the original.")
    layout = _Layout(voxels, offset, (*shape, 1)[:3], header.get_data_dtype(), slope or 1, intercept or 0, affine)
    return layout, warnings


def _orientation(header: Nifti1Header | Spm2AnalyzeHeader | MGHHeader) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    assumed = "records no orientation, so left and right are assumed. Check them before you rely on a side."
    if isinstance(header, MGHHeader):
        return header.get_best_affine().astype(np.float64), ()
    if not isinstance(header, Nifti1Header):
        return header.get_best_affine(), (f"The Analyze format {assumed}",)
    scale = np.diag([_MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1.0)] * 3 + [1.0])
    forms = [header.get_sform()] if header["sform_code"] else []
    if header["qform_code"]:
        with suppress(ValueError, HeaderDataError):  # a broken quaternion matters only if there is no sform
            forms.append(header.get_qform())
    if not header["sform_code"] and not header["qform_code"]:
        return scale @ header.get_base_affine(), (f"The file {assumed}",)
    sound = [form for form in forms if is_sound(form)] or [np.zeros((4, 4))]
    if np.linalg.det(sound[0]) * np.linalg.det(sound[-1]) < 0:
        return scale @ sound[0], ("The file's sform and qform disagree on left and right. The sform was used.",)
    return scale @ sound[0], ()


def _length_problem(layout: _Layout) -> str:
    needed, stored = layout.offset + layout.size, layout.path.stat().st_size
    if not is_gzip(layout.path):
        return damaged(_WHAT) if needed > stored or layout.offset < 0 else ""
    if needed > min(limits.expansion_limit(stored), limits.MAX_BYTES):
        return f"Its header claims {limits.in_words(needed)}, too much for a scan in a file this size. Export it again."
    return ""


def _load(layout: _Layout) -> Volume:
    volume, stored = empty_volume(layout.affine, layout.shape, Weighting.UNKNOWN)
    with refusing_damage(_WHAT), open_plain(layout.path) as file:
        file.seek(layout.offset)
        for plane in stored.T:
            plane[:] = np.frombuffer(file.read(plane.size * layout.dtype.itemsize), layout.dtype).reshape(plane.shape)
        file.read(2**20)  # gzip verifies its checksum on reaching the end
    if (layout.slope, layout.intercept) != (1, 0):
        stored *= layout.slope
        stored += layout.intercept
    return volume


def _load_slices(layout: _Layout) -> Slices:
    volume = _load(layout)
    thin = int(np.argmin(volume.voxels.shape))
    down, across = np.delete(volume.affine[:3, :3], thin, axis=1).T
    height, width = float(np.linalg.norm(down)), float(np.linalg.norm(across))
    images = stretched(list(np.moveaxis(volume.voxels, thin, 0)))
    return Slices(tuple(upright(with_square_pixels(image, height, width), down, across) for image in images))
