"""Views as DINOv2 sees them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from inference.checking.views import View
from inference.device import fast_precision
from inference.models.backbones import as_input, backbone
from inference.weights import DINOV2

_BLOCKS = [5, 8, 11]  # earlier blocks keep texture, which tells CT from MR; the last knows what a thing is


def embed(views: Sequence[View]) -> NDArray[np.float32]:
    """(views, features): the mean patch token of each chosen block, then the last class token."""
    network: Any = backbone(DINOV2)
    with torch.inference_mode(), fast_precision():
        blocks = network.forward_intermediates(
            as_input(np.stack(views)), _BLOCKS, return_prefix_tokens=True, norm=True, intermediates_only=True
        )
    means = [patches.float().mean((2, 3)) for patches, _ in blocks]
    return torch.cat([*means, blocks[-1][1][:, 0].float()], dim=1).cpu().numpy()
