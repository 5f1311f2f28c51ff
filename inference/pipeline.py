"""The one path from a study's files to a model's input, for predictions and datasets alike."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from inference.cache import Cache
from inference.checking import check_pixels
from inference.errors import Refused
from inference.prepared import Prepared
from inference.preprocessing import prepare
from inference.scans import ScanKind, Study

Stage = Callable[[str], None]


def prepare_study(study: Study, kind: ScanKind, stage: Stage = lambda _: None) -> Prepared:
    if kind is ScanKind.MEASURES:
        return Prepared.of_measures(study.measures)
    try:
        stage("Checking the images")
        warnings = check_pixels(study.scan, kind)
        stage("Segmenting with SAM")
        prepared = prepare(study.scan, kind)
    except Refused as refusal:
        raise Refused(str(refusal), study.series) from None
    return replace(prepared, warnings=warnings + prepared.warnings)


def prepare_cached(study: Study, kind: ScanKind, cache: Cache, folder: Path, stage: Stage = lambda _: None) -> Path:
    """The prepared study, as a file in `folder`. The same pixels are prepared once, whatever files they came in."""
    return cache.fetch(study.measures or study.scan, kind, folder, lambda: prepare_study(study, kind, stage))
