"""Public pretrained networks, loaded once a process."""

from functools import cache
from typing import Any

import cv2
import numpy as np
import timm
import torch
from numpy.typing import NDArray
from safetensors import safe_open

from inference.device import device
from inference.models.architectures import ARCHITECTURES, Family
from inference.models.recipes import ColourMap, Recipe
from inference.prepared import SIZE, Prepared
from inference.weights import weights_file

_COLOUR_MAPS = {ColourMap.JET: cv2.COLORMAP_JET, ColourMap.VIRIDIS: cv2.COLORMAP_VIRIDIS}


@cache
def backbone(name: str) -> torch.nn.Module:
    """The frozen network, without its classifier. Callers share it, so none may change it."""
    if ARCHITECTURES[name].family is Family.PROBE:  # timm resizes its position embedding as it loads it
        return _ready(_transformer(name, pretrained=True, pretrained_cfg_overlay={"file": str(weights_file(name))}))
    network = empty_convnet(name)
    with safe_open(weights_file(name), "pt") as file:
        network.load_state_dict({key: file.get_tensor(key) for key in network.state_dict()}, assign=True)
    return _ready(network)


def empty_convnet(name: str) -> torch.nn.Module:
    """Its layers up to the last feature map, with shapes and no values."""
    with torch.device("meta"):
        network = timm.create_model(name.removeprefix("timm/"), num_classes=0)
    network.pre_logits = torch.nn.Identity()  # VGG's dense layers, which are nine tenths of it
    return network


def random_backbone(name: str, seed: int) -> torch.nn.Module:
    """The transformer with seeded random weights, to compare processors where nothing can be fetched."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return _ready(_transformer(name, init_values=1.0))  # the usual layer scale of 1e-5 would switch every block off


def _transformer(name: str, **options: Any) -> torch.nn.Module:
    return timm.create_model(name.removeprefix("timm/"), num_classes=0, img_size=SIZE, dynamic_img_size=True, **options)


def _ready(network: torch.nn.Module) -> torch.nn.Module:
    return network.eval().requires_grad_(False).to(device())


def as_shown(prepared: Prepared, recipe: Recipe) -> NDArray[np.uint8]:
    """A study's slices, masked and coloured as the recipe says."""
    images = prepared.images * prepared.masks if recipe.apply_mask else prepared.images
    if recipe.colour_map is ColourMap.GRAY:
        return images
    palette = cv2.applyColorMap(np.arange(256, dtype=np.uint8), _COLOUR_MAPS[recipe.colour_map])
    return np.asarray(palette, np.uint8).reshape(256, 3)[:, ::-1][images]  # OpenCV's order is BGR


def as_input(images: NDArray[np.uint8] | torch.Tensor) -> torch.Tensor:
    """Gray (n, rows, columns) or RGB (n, rows, columns, 3) images as the normalized batch that the backbones expect."""
    pixels = torch.as_tensor(images, device=device()) / 255
    pixels = pixels.unsqueeze(1) if images.ndim == 3 else pixels.permute(0, 3, 1, 2)
    mean = pixels.new_tensor(timm.data.IMAGENET_DEFAULT_MEAN).view(1, 3, 1, 1)
    deviation = pixels.new_tensor(timm.data.IMAGENET_DEFAULT_STD).view(1, 3, 1, 1)
    return (pixels - mean) / deviation
