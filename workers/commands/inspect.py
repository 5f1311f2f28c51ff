from argparse import Namespace
from collections.abc import Sequence

from nibabel.affines import voxel_sizes

from inference.errors import Refused
from inference.reading import export_scan, read_study
from inference.scans import Scan, Series, Volume
from inference.tasks import TASKS


def run(options: Namespace) -> None:
    kind = TASKS[options.task].kind if options.task else None
    try:
        study = read_study([options.path], kind, options.series)
    except Refused as refusal:
        _list(refusal.series)
        raise
    _list(study.series)
    if study.measures:
        print("\n".join(f"{name}\t{value:.10g}" for name, value in study.measures.items()))
        return
    print(f"Read {_describe(study.scan)}.")
    if options.export:
        export_scan(study.scan, options.export)
        print(f"Wrote {options.export}.")
    from inference.checking import check_pixels  # loads torch, which a refusal above should not wait for

    try:
        warnings = check_pixels(study.scan, kind)
    except Refused as refusal:  # the files were read, and that is what this command reports on
        print(f"Refused for analysis: {refusal}")
        return
    for warning in study.warnings + warnings:
        print(f"Warning: {warning}")


def _list(series: Sequence[Series]) -> None:
    for one in series:
        about = ", ".join(filter(None, [one.modality, one.description, f"{one.images} image{'s' * (one.images != 1)}"]))
        print(f"{'used   ' if one.used else 'skipped'} {one.id} ({about}): {one.reason}")


def _describe(scan: Scan) -> str:
    if isinstance(scan, Volume):
        sizes = " x ".join(f"{size:.3g}" for size in voxel_sizes(scan.affine))
        return f"a volume of {' x '.join(map(str, scan.voxels.shape))} voxels, each {sizes} mm"
    rows, columns = scan.images[0].shape
    return f"{len(scan.images)} image{'s' * (len(scan.images) != 1)} of {columns} x {rows} pixels"
