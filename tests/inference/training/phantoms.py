"""Prepared phantoms, without SAM: the mask keeps everything."""

import numpy as np

from inference.examples import Example, Split
from inference.phantoms import draw_phantom
from inference.prepared import Prepared


def prepared_phantoms(*slices):
    """A study with one slice for each (seed, lesion)."""
    images = np.stack([draw_phantom(seed, lesion=lesion) for seed, lesion in slices])
    return Prepared(images, np.ones(images.shape, bool))


def phantom_dataset(folder, seeds):
    """Odd seeds have a lesion, and every fifth patient is for validation."""
    examples = []
    for seed in seeds:
        path = folder / f"{seed}.safetensors"
        prepared_phantoms((seed, bool(seed % 2))).save(path)
        split = Split.VALIDATION if seed % 5 == 0 else Split.TRAIN
        examples.append(Example(path, f"patient-{seed}", ("lesion" if seed % 2 else "no_lesion",), split))
    return examples
