"""Reading a DICOM series, beside pydicom reading it file by file: `python -m benchmarks.read`."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import pydicom
from nibabel.orientations import apply_orientation, io_orientation
from numpy.typing import NDArray

from inference.reading import read_study
from inference.scans import ScanKind, Volume

SERIES = "formats/dicom-mr/siemens-mprage-sag-j2k"
LONG_SERIES = 384  # files
REPEATS = 7


def with_pydicom(folder: Path) -> NDArray[np.float32]:
    """The usual recipe, which checks nothing: read, sort along the normal and stack. (columns, rows, slices)"""
    slices = [pydicom.dcmread(path) for path in folder.iterdir()]
    normal = np.cross(*np.array(slices[0].ImageOrientationPatient, float).reshape(2, 3))
    slices.sort(key=lambda one: float(normal @ np.array(one.ImagePositionPatient, float)))
    return np.stack([one.pixel_array for one in slices], dtype=np.float32).T


def with_wardround(folder: Path) -> Volume:
    scan = read_study([folder], ScanKind.BRAIN_T1).scan
    if not isinstance(scan, Volume):
        sys.exit(f"{folder} was not read as a volume.")
    return scan


def write_long_series(source: Path, folder: Path) -> None:
    """The real series uncompressed, with each slice repeated at finer steps."""
    slices = [pydicom.dcmread(path) for path in source.iterdir()]
    places = np.array([one.ImagePositionPatient for one in slices], float)
    repeats = LONG_SERIES // len(slices)
    step = (places[places[:, 0].argmax()] - places[places[:, 0].argmin()]) / (len(slices) - 1) / repeats
    for one, place in zip(slices, places, strict=True):
        one.decompress()
        for repeat in range(repeats):
            one.ImagePositionPatient = (place + repeat * step).round(6).tolist()
            one.SOPInstanceUID = pydicom.uid.generate_uid()
            one.save_as(folder / one.SOPInstanceUID)


def seconds(read: Callable[[Path], object], folder: Path) -> tuple[float, float]:
    """By the clock, and of processor time."""
    clock, processor = time.perf_counter(), time.process_time()
    read(folder)
    return time.perf_counter() - clock, time.process_time() - processor


def compare(name: str, folder: Path) -> float:
    volume = with_wardround(folder)
    if not np.array_equal(volume.voxels, apply_orientation(with_pydicom(folder), io_orientation(volume.stored_affine))):
        sys.exit(f"{name}: the two readers disagree.")
    runs = [(*seconds(with_wardround, folder), *seconds(with_pydicom, folder)) for _ in range(REPEATS)]
    ours, our_cpu, theirs, their_cpu = map(median, zip(*runs, strict=True))
    print(f"{name}: {ours:.3f} s (CPU {our_cpu:.3f}), pydicom {theirs:.3f} s (CPU {their_cpu:.3f}); voxels equal")
    return round(theirs / ours, 2)


def main() -> None:
    if not (data := os.environ.get("WARDROUND_TEST_DATA")):
        sys.exit("Set WARDROUND_TEST_DATA to the folder that holds formats.")
    with tempfile.TemporaryDirectory() as folder:
        write_long_series(Path(data, SERIES), Path(folder))
        ratios = {
            "pydicom": compare(f"{LONG_SERIES} uncompressed files", Path(folder)),
            "pydicom-jpeg2000": compare("JPEG 2000 series", Path(data, SERIES)),
        }
    print(json.dumps({"ratios": ratios}))


if __name__ == "__main__":
    main()
