"""Public pretrained networks, loaded once a process."""

from functools import cache

import numpy as np
import timm
import torch
from numpy.typing import NDArray

from inference.device import device
from inference.weights import weights_file


@cache
def backbone(name: str) -> torch.nn.Module:
    """The frozen network, without its classifier. Callers share it, so none may change it."""
    network = timm.create_model(
        name.removeprefix("timm/"),
        pretrained=True,
        pretrained_cfg_overlay={"file": str(weights_file(name))},
        num_classes=0,
        img_size=224,
        dynamic_img_size=True,
    )
    return network.eval().requires_grad_(False).to(device())


def as_input(images: NDArray[np.uint8]) -> torch.Tensor:
    """Gray images (n, rows, columns) as the ImageNet-normalized colour batch that the backbones expect."""
    gray = torch.from_numpy(images).to(device()).unsqueeze(1) / 255
    mean = gray.new_tensor(timm.data.IMAGENET_DEFAULT_MEAN).view(1, 3, 1, 1)
    deviation = gray.new_tensor(timm.data.IMAGENET_DEFAULT_STD).view(1, 3, 1, 1)
    return (gray - mean) / deviation
