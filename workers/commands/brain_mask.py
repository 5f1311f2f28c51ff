from argparse import Namespace

from inference.checking import check_pixels
from inference.errors import Refused
from inference.preprocessing import brain_mask
from inference.reading import read_study
from inference.scans import ScanKind


def run(options: Namespace) -> None:
    if not options.out.name.endswith((".nii", ".nii.gz")):
        raise Refused("The mask is written as NIfTI, so its name must end in .nii.gz or .nii.")
    if options.out.resolve() == options.path.resolve():
        raise Refused("The mask would replace the scan. Give it another name.")
    study = read_study([options.path], ScanKind.BRAIN_T1, options.series)
    for warning in study.warnings + check_pixels(study.scan, ScanKind.BRAIN_T1):
        print(f"Warning: {warning}")
    brain_mask(study.scan).to_filename(options.out)
    print(f"Wrote {options.out}.")
