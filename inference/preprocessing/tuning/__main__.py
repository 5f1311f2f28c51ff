import argparse
import logging
from itertools import islice
from pathlib import Path

import safetensors.numpy
import safetensors.torch

from inference.device import device
from inference.preprocessing import brain_mask
from inference.preprocessing.alignment import ATLAS
from inference.preprocessing.sam import TUNED, pretrained
from inference.preprocessing.tuning import references
from inference.preprocessing.tuning.atlas import build_atlas, mean_slab
from inference.preprocessing.tuning.fitting import encode, fit, variations


def main() -> None:
    parser = argparse.ArgumentParser(description="Replace SAM's tuned weights and the atlas, from train splits alone.")
    parser.add_argument("data", type=Path, help="holds brain-masks, oasis1, br35h, tumor-types and nih-cxr")
    parser.add_argument("--images", type=int, default=4000, help="varied images to encode, at 0.3 MB of memory each")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument(
        "--hold-out", nargs="+", default=(), choices=references.HEADS, help="heads to keep out of SAM's tuning"
    )
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    heads = {name: references.whole_head(options.data, name) for name in references.HEADS}
    atlas = build_atlas(mean_slab(options.data), list(heads.values()))
    stream = variations(
        references.oasis_slices(options.data, "train"),
        [head for name, head in heads.items() if name not in options.hold_out],
        references.head_slices(options.data),
        references.chest_films(options.data),
    )
    segmenter = pretrained().to(device())
    tuned = fit(segmenter, encode(segmenter, islice(stream, options.images)), options.epochs)
    ATLAS.write_bytes(safetensors.numpy.save(atlas))
    TUNED.write_bytes(safetensors.torch.save(tuned))
    for name in options.hold_out:
        print(f"Dice on {name}, held out: {heads[name].dice(brain_mask(heads[name].volume)):.4f}")


if __name__ == "__main__":
    main()
