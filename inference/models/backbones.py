"""Public pretrained networks, loaded once a process."""

from functools import cache
from typing import Any

import numpy as np
import timm
import torch
from numpy.typing import NDArray

from inference.device import device
from inference.weights import weights_file


@cache
def backbone(name: str) -> torch.nn.Module:
    """The frozen network, without its classifier. Callers share it, so none may change it."""
    return _create(name, pretrained=True, pretrained_cfg_overlay={"file": str(weights_file(name))})


def random_backbone(name: str, seed: int) -> torch.nn.Module:
    """The same network with seeded random weights, to compare processors where nothing can be fetched."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return _create(name, init_values=1.0)  # the usual layer scale of 1e-5 would switch every block off


def _create(name: str, **options: Any) -> torch.nn.Module:
    network = timm.create_model(
        name.removeprefix("timm/"), num_classes=0, img_size=224, dynamic_img_size=True, **options
    )
    return network.eval().requires_grad_(False).to(device())


def as_input(images: NDArray[np.uint8]) -> torch.Tensor:
    """Gray (n, rows, columns) or RGB (n, rows, columns, 3) images as the normalized batch that the backbones expect."""
    pixels = torch.from_numpy(images).to(device()) / 255
    pixels = pixels.unsqueeze(1) if images.ndim == 3 else pixels.permute(0, 3, 1, 2)
    mean = pixels.new_tensor(timm.data.IMAGENET_DEFAULT_MEAN).view(1, 3, 1, 1)
    deviation = pixels.new_tensor(timm.data.IMAGENET_DEFAULT_STD).view(1, 3, 1, 1)
    return (pixels - mean) / deviation
