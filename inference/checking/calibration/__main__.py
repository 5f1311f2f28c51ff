"""Remake the shipped reference from a data folder, then measure it."""

import argparse
from pathlib import Path

import numpy as np

from inference.checking.calibration.fitting import fit_reference
from inference.checking.calibration.measuring import measure
from inference.checking.calibration.samples import calibration_samples
from inference.checking.features import embed
from inference.checking.reference import SHIPPED, Reference

_BATCH = 32


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m inference.checking.calibration", description=__doc__)
    parser.add_argument("data", type=Path, help="holds br35h, tumor-types, nih-cxr, oasis1, brain-masks and formats")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="where to write it (default: over the shipped one)")
    arguments = parser.parse_args()
    if not (arguments.data / "nih-cxr/labels.csv").is_file():
        parser.error(f"{arguments.data} is not the data folder: it has no nih-cxr/labels.csv.")

    samples = list(calibration_samples(arguments.data))
    print(f"Looking at {len(samples)} views.", flush=True)
    views = [sample.view for sample in samples]
    features = np.concatenate([embed(views[start : start + _BATCH]) for start in range(0, len(views), _BATCH)])
    fit_reference(samples, features).save(arguments.out)
    print(f"Wrote {arguments.out}. Measuring it.", flush=True)
    print(measure(arguments.data, samples, features, Reference.load(arguments.out)).to_string())


if __name__ == "__main__":
    main()
