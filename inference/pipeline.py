"""The one path from a study's files to a model's input, for predictions and datasets alike."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from inference.checking import check_pixels
from inference.errors import Refused
from inference.prepared import VERSION, Prepared
from inference.preprocessing import prepare
from inference.scans import Scan, ScanKind, Study, Volume

Stage = Callable[[str], None]


def prepare_study(study: Study, kind: ScanKind, stage: Stage = lambda _: None) -> Prepared:
    try:
        stage("Checking the images")
        warnings = check_pixels(study.scan, kind)
        stage("Segmenting with SAM")
        prepared = prepare(study.scan, kind)
    except Refused as refusal:
        raise Refused(str(refusal), study.series) from None
    return replace(prepared, warnings=warnings + prepared.warnings)


def prepare_cached(study: Study, kind: ScanKind, cache: Path, stage: Stage = lambda _: None) -> Path:
    """The file that holds the prepared study. The same pixels are prepared once, whatever files they came in."""
    path = cache / f"{_content_name(study.scan, kind)}.safetensors"
    if not path.exists():
        prepare_study(study, kind, stage).save(path)
    return path


def _content_name(scan: Scan, kind: ScanKind) -> str:
    digest = hashlib.sha256(f"{VERSION} {kind}".encode())
    if isinstance(scan, Volume):
        digest.update(scan.weighting.encode())
    for array in (scan.voxels, scan.affine) if isinstance(scan, Volume) else scan.images:
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
