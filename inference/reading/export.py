"""Writing a scan as it was read, so that it can be checked in another viewer."""

from pathlib import Path

import nibabel
import numpy as np
from PIL import Image

from inference.errors import Refused
from inference.scans import Scan, Slices, Volume


def export_scan(scan: Scan, path: Path) -> None:
    """Write a volume as NIfTI, a single image as PNG, or several slices as the pages of a TIFF."""
    try:
        if isinstance(scan, Volume):
            _write_volume(scan, path)
        else:
            _write_slices(scan, path)
    except OSError as error:
        raise Refused(f"{path} could not be written: {error.strerror}.") from error


def _require_ending(path: Path, what: str, *endings: str) -> None:
    if not path.name.lower().endswith(endings):
        raise Refused(f"The scan is {what}. Export it to a file that ends in {' or '.join(endings)}.")


def _write_volume(volume: Volume, path: Path) -> None:
    _require_ending(path, "a volume", ".nii.gz", ".nii")
    image = nibabel.Nifti1Image(volume.voxels, volume.affine)
    image.header.set_xyzt_units("mm")
    image.to_filename(path)


def _write_slices(slices: Slices, path: Path) -> None:
    first, *others = (Image.fromarray((image * 255).round().astype(np.uint8)) for image in slices.images)
    if others:
        _require_ending(path, f"{len(slices.images)} slices without positions", ".tif", ".tiff")
        first.save(path, save_all=True, append_images=others)
    else:
        _require_ending(path, "a single image", ".png")
        first.save(path)
