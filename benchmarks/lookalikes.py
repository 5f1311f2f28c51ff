"""How well near-duplicate images are found with the patient ids hidden, against each set's own groups."""

import io
import json
import os
import random
from collections import Counter
from collections.abc import Hashable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from inference.datasets.lookalikes import NO_THUMBNAILS, Thumbnails, clusters, thumbnail
from inference.datasets.sources import list_path
from inference.scans import Slices
from inference.tasks import TASKS

SETS = {"br35h": "brain-tumor", "tumor-types": "tumor-type", "oasis1": "alzheimer", "nih-cxr": "chest-xray"}
PLANTED = 200


def opened(study: Path) -> Image.Image:
    slices = sorted(study.iterdir()) if study.is_dir() else [study]
    return Image.open(slices[len(slices) // 2]).convert("L")


def altered(image: Image.Image, draw: random.Random) -> Image.Image:
    """Cropped by up to 6% a side, resized, perhaps flipped, brightened or dimmed, and recompressed."""
    width, height = image.size
    left, top, right, bottom = (draw.uniform(0, 0.06) for _ in range(4))
    image = image.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))
    image = ImageOps.scale(ImageOps.mirror(image) if draw.random() < 0.5 else image, draw.uniform(0.6, 1.4))
    file = io.BytesIO()
    ImageEnhance.Brightness(image).enhance(draw.uniform(0.8, 1.25)).save(file, "JPEG", quality=draw.randint(50, 90))
    return Image.open(file)


def small(image: Image.Image) -> Thumbnails:
    return thumbnail(Slices((np.divide(np.asarray(image), 255, dtype=np.float32),)))


def pairs(groups: Iterable[Hashable]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(groups).values())


def measure(folder: Path, task: str) -> dict[str, int]:
    entries = list_path(folder, TASKS[task]).entries
    draw = random.Random(0)  # noqa: S311
    sources = draw.sample(range(len(entries)), min(PLANTED, len(entries)))
    thumbnails = [small(opened(entry.paths[0])) for entry in entries]
    thumbnails += [small(altered(opened(entries[source].paths[0]), draw)) for source in sources]
    group = np.arange(len(thumbnails))
    for members in clusters(np.stack(thumbnails), NO_THUMBNAILS, TASKS[task].kind):
        group[members] = members[0]
    ours, theirs = group[: len(entries)].tolist(), [entry.patient for entry in entries]
    held_out = {one for one, entry in zip(ours, entries, strict=True) if entry.mark == "test"}
    return {
        "images": len(entries),
        "planted": len(sources),
        "planted_found": int((group[len(entries) :] == group[sources]).sum()),
        "their_pairs": pairs(theirs),
        "our_pairs": pairs(ours),
        "shared_pairs": pairs(zip(ours, theirs, strict=True)),
        "largest": max(Counter(ours).values()),
        "train_like_test": sum(
            one in held_out and entry.mark == "train" for one, entry in zip(ours, entries, strict=True)
        ),
    }


if __name__ == "__main__":
    if not (data := os.environ.get("WARDROUND_TEST_DATA")):
        raise SystemExit(f"Set WARDROUND_TEST_DATA to the folder that holds {', '.join(SETS)}.")
    print(json.dumps({"ratios": {}} | {name: measure(Path(data, name), task) for name, task in SETS.items()}))
