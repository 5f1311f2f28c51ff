"""SAM, the classifier and local training on a GPU: whether they agree with the CPU, and how fast they are.

The weights are seeded random ones, so nothing is downloaded. That leaves out reading, framing and the input check.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import timm
import torch
from safetensors.numpy import load_file, save_file
from segment_anything import SamPredictor, sam_model_registry

from inference.device import device, fast_precision
from inference.examples import Example, Split
from inference.models.backbones import random_backbone
from inference.models.layout import Layout
from inference.models.model import Scorer
from inference.models.recipes import Stretch
from inference.phantoms import draw_phantom
from inference.prepared import Prepared
from inference.preprocessing.sam import BATCH, Segmenter
from inference.tasks import TASKS
from inference.training.local import LocalTrainer

TASK = TASKS["phantom"]
IMAGES = np.stack([draw_phantom(seed, lesion=bool(seed % 2)) for seed in range(24)])
STUDY = Prepared(IMAGES, IMAGES > 20)
LAYOUT = Layout(TASK, TASK.recipe)
STEADY = TASK.recipe.with_changes(dropout=0, batch=8)  # each processor draws its own dropout
WEIGHTS = LAYOUT.untrained()
WEIGHTS[: LAYOUT.trained_size] += np.random.default_rng(0).normal(0, 0.02, LAYOUT.trained_size).astype(np.float32)
# The most that an output may differ between processors, as a share of its size. Adam's steps follow the sign of
# gradients near zero, so an update differs more than the forward passes do.
TOLERANCES = {"sam": 0.01, "scores": 0.01, "update": 0.2}


def networks() -> tuple[Callable[[], np.ndarray], Scorer]:
    torch.manual_seed(0)
    segmenter = Segmenter().eval().to(device())

    def segment() -> np.ndarray:
        with torch.inference_mode(), fast_precision():
            batches = torch.from_numpy(IMAGES / np.float32(255)).split(BATCH)
            return torch.cat([segmenter(batch.to(device()))[:, 0].cpu() for batch in batches]).numpy()

    return segment, Scorer(TASK, TASK.recipe, WEIGHTS)


def outputs(folder: Path) -> dict[str, np.ndarray]:
    segment, model = networks()
    examples = []
    for index in range(len(IMAGES)):
        path = folder / device().type / f"{index}.safetensors"
        Prepared(STUDY.images[[index]], STUDY.masks[[index]]).save(path)
        examples.append(Example(path, str(index), (TASK.labels[index % 2],), Split.TRAIN))
    update = LocalTrainer(TASK, STEADY, examples, lambda *_: None).fine_tune(WEIGHTS, Stretch(0, 1)).weights - WEIGHTS
    return {"sam": segment(), "scores": model.score(STUDY).outputs, "update": update}


def differences(folder: Path) -> dict[str, float]:
    """Of each output from the CPU's, as a share of its size. The CPU's come from a process that sees no GPU."""
    file = folder / TASK.recipe.backbone / "model.safetensors"
    file.parent.mkdir(parents=True)
    state = random_backbone(TASK.recipe.backbone, 0).state_dict()
    save_file({name: tensor.cpu().numpy() for name, tensor in state.items()}, file)
    os.environ["WARDROUND_WEIGHTS"] = str(folder)
    subprocess.run(
        [sys.executable, "-m", __spec__.name, folder], env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, check=True
    )
    cpu, gpu = load_file(folder / "cpu.safetensors"), outputs(folder)
    return {name: float(np.linalg.norm(gpu[name] - cpu[name]) / np.linalg.norm(cpu[name])) for name in cpu}


def stock() -> Callable[[], None]:
    """24 slices through the stock predictor at 1024 px, then EfficientNet-B3 in float32."""
    predictor = SamPredictor(sam_model_registry["vit_b"]().to(device()))
    classifier = timm.create_model("efficientnet_b3").eval().to(device())
    colours = np.repeat(IMAGES[..., None], 3, axis=-1)

    @torch.inference_mode()
    def study() -> None:
        for image in colours:
            predictor.set_image(image)
            predictor.predict(box=np.array([30, 15, 194, 209]))
        classifier(torch.from_numpy(colours).to(device()).permute(0, 3, 1, 2) / 255).cpu()

    return study


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def main() -> None:
    if device().type != "cuda":
        sys.exit("This benchmark needs a CUDA GPU.")
    with tempfile.TemporaryDirectory() as folder:
        apart = differences(Path(folder))
    segment, model = networks()
    ours, theirs = seconds(lambda: (segment(), model.score(STUDY)), 20), seconds(stock(), 3)
    times = {"wardround": ours, "stock-sam": theirs}
    ratios = {"stock-sam": theirs / ours}
    print(json.dumps({"gpu": torch.cuda.get_device_name(), "differences": apart, "seconds": times, "ratios": ratios}))
    if any(not apart[name] < tolerance for name, tolerance in TOLERANCES.items()):
        sys.exit(f"The GPU and the CPU disagree: {apart}")


if __name__ == "__main__":
    if sys.argv[1:]:
        with mock.patch("torch.cpu._is_avx512_bf16_supported", return_value=False):  # the reference is float32
            save_file(outputs(Path(sys.argv[1])), Path(sys.argv[1], "cpu.safetensors"))
    else:
        main()
