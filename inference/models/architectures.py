"""The backbones that a recipe may name, and the kind of network that is built on each. Needs no torch."""

from dataclasses import dataclass
from enum import StrEnum

from inference.weights import DINOV2, EFFICIENTNET_B3, RESNET_34, VGG_16


class Family(StrEnum):
    """Each is a module of `inference.models.networks`."""

    LINEAR = "linear"  # a head on a table's measures
    PROBE = "probe"  # a head and an attention probe on a frozen vision transformer
    TISSUE = "tissue"  # a head on a map of gray matter
    CONVNET = "convnet"  # a head on a convolutional network, which is trained too unless the recipe freezes it


@dataclass(frozen=True)
class Architecture:
    title: str
    family: Family
    width: int = 0  # values at each place of the backbone's output
    grid: int = 1  # places a side that reach the head
    depth: int = 0  # a transformer's blocks that are used
    features: int = 0  # the fixed values that describe a slice or a study, on which the head can be solved
    by_slice: bool = True  # whether each slice is scored by itself
    one_scale: bool = False  # whether its features share a unit, so that standardizing keeps their proportions


GRAY_MATTER = "gray-matter"

ARCHITECTURES = {
    "": Architecture("A linear model", Family.LINEAR, by_slice=False),
    GRAY_MATTER: Architecture(
        "A map of gray matter", Family.TISSUE, grid=28, features=256, by_slice=False, one_scale=True
    ),
    # On scans the eighth block's output is as telling as the last one's, at two thirds of the cost.
    DINOV2: Architecture("DINOv2-S", Family.PROBE, width=384, grid=16, depth=8, features=768),
    EFFICIENTNET_B3: Architecture("EfficientNet-B3", Family.CONVNET, width=1536),
    RESNET_34: Architecture("ResNet-34", Family.CONVNET, width=512),
    VGG_16: Architecture("VGG16", Family.CONVNET, width=512, grid=7),
}
