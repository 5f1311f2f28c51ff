"""Brain masks on the OASIS test split, beside segment-anything's stock predictor: `python -m benchmarks.mask`."""

import argparse
import json
import time
from statistics import mean, median

import cv2
import numpy as np
import torch
from segment_anything import SamPredictor, build_sam_vit_b

from benchmarks._data import data_folder
from inference.device import device
from inference.preprocessing import prepare, warm
from inference.preprocessing.framing import Mask
from inference.preprocessing.masking import find_masks
from inference.preprocessing.sam import Region, published_weights
from inference.preprocessing.tuning import references
from inference.scans import ScanKind, Volume
from inference.slab import SLAB

REPEATS = 3


def time_study(volume: Volume) -> float:
    start = time.perf_counter()
    prepare(volume, ScanKind.BRAIN_T1)
    return time.perf_counter() - start


def run_stock(slices: list[references.Reference]) -> tuple[list[Mask], float]:
    """Its masks, and its seconds a slice. It is prompted with the true mask's box, which favors it."""
    sam = build_sam_vit_b()
    published = published_weights()
    sam.load_state_dict({name: published[name] for name in sam.state_dict()})
    predictor = SamPredictor(sam.to(device()))
    masks, seconds = [], []
    for reference in slices:
        left, top, width, height = cv2.boundingRect(reference.mask.astype(np.uint8))
        start = time.perf_counter()
        predictor.set_image(np.dstack([(reference.image * 255).round().astype(np.uint8)] * 3))
        found, _, _ = predictor.predict(box=np.array([left, top, left + width, top + height]), multimask_output=False)
        seconds.append(time.perf_counter() - start)
        masks.append(found[0])
    return masks, median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stock-slices", type=int, default=4, help="how many slices the stock predictor gets")
    count = parser.parse_args().stock_slices
    folder = data_folder(parser, "brain-masks")
    warm()

    slices = references.oasis_slices(folder, "test")
    scores = [references.dice(find_masks([each.image], Region.BRAIN)[0], each.mask) for each in slices]
    volume = references.whole_head(folder, references.HEADS[0]).volume
    seconds = median(time_study(volume) for _ in range(REPEATS))

    shared = np.linspace(0, len(slices) - 1, count).astype(int)
    masks, stock_seconds = run_stock([slices[index] for index in shared])
    stock_dice = mean(references.dice(mask, slices[index].mask) for mask, index in zip(masks, shared, strict=True))
    shared_dice = mean(scores[index] for index in shared)

    print(f"On {device()} with {torch.get_num_threads()} threads")
    print(f"Dice on {len(slices)} OASIS test slices: mean {mean(scores):.4f}, lowest {min(scores):.4f}")
    print(f"Dice on {count} of them: ours {shared_dice:.4f}, stock SAM {stock_dice:.4f}")
    print(f"Ours: {seconds:.2f} s from a 1 mm volume to {SLAB.count} masked, normalized slices")
    print(f"Stock SAM: {stock_seconds:.2f} s a slice, so {stock_seconds * SLAB.count:.0f} s for their masks alone")
    figures = {
        "dice": {"oasis-test": mean(scores), "ours-on-shared": shared_dice, "stock-on-shared": stock_dice},
        "seconds_a_study": {"ours": seconds, "stock": stock_seconds * SLAB.count},
        "ratios": {"segment-anything": stock_seconds * SLAB.count / seconds},
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
