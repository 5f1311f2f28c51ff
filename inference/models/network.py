"""A frozen vision transformer with low-rank adapters on its last blocks, and a linear head."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import linear, scaled_dot_product_attention

from inference.device import device, fast_precision
from inference.models.backbones import as_input
from inference.models.recipes import ColourMap, Recipe
from inference.prepared import Prepared

Tensors = Mapping[str, Tensor]  # the trained values, named as in `Layout`

_CHUNK = 8  # slices in one pass, which bounds memory
_COLOUR_MAPS = {ColourMap.JET: cv2.COLORMAP_JET, ColourMap.VIRIDIS: cv2.COLORMAP_VIRIDIS}


def as_tensors(named: Mapping[str, NDArray[np.float32]]) -> dict[str, Tensor]:
    return {name: torch.tensor(values, device=device()) for name, values in named.items()}


def head(features: Tensor, trained: Tensors) -> Tensor:
    return linear(features, trained["head.weight"], trained["head.bias"])


class Network:
    """Cut where the adapters begin, so that training can cache all that comes before. The backbone is only read."""

    def __init__(self, backbone: Any, recipe: Recipe) -> None:
        self._backbone = backbone
        self._recipe = recipe
        blocks = list(backbone.blocks)
        self._frozen, self._tuned = blocks[: -recipe.tuned_blocks], blocks[-recipe.tuned_blocks :]

    @torch.no_grad()
    def tokens(self, prepared: Prepared) -> Tensor:
        """What enters the first adapted block: (slices, 257, width). Half precision, so cached equals fresh."""
        shown, chunks = self._shown(prepared), []
        for start in range(0, len(shown), _CHUNK):
            images = as_input(shown[start : start + _CHUNK])
            with fast_precision():
                tokens = self._backbone.norm_pre(self._backbone._pos_embed(self._backbone.patch_embed(images)))
                for block in self._frozen:
                    tokens = block(tokens)
            chunks.append(tokens.half())
        return torch.cat(chunks)

    def features(self, tokens: Tensor, trained: Tensors | None = None) -> Tensor:
        """(slices, recipe.features). With nothing trained, those of the frozen backbone."""
        return torch.cat([self._features(chunk.to(device()).float(), trained) for chunk in tokens.split(_CHUNK)])

    def _shown(self, prepared: Prepared) -> NDArray[np.uint8]:
        images = prepared.images * prepared.masks if self._recipe.apply_mask else prepared.images
        if self._recipe.colour_map is ColourMap.GRAY:
            return images
        palette = cv2.applyColorMap(np.arange(256, dtype=np.uint8), _COLOUR_MAPS[self._recipe.colour_map])
        return np.asarray(palette, np.uint8).reshape(256, 3)[:, ::-1][images]  # OpenCV's order is BGR

    def _features(self, tokens: Tensor, trained: Tensors | None) -> Tensor:
        last = len(self._tuned) - 1
        for index in range(last):
            tokens = self._block(index, tokens, trained, outputs=tokens.shape[1])
        # Patches are pooled before the last block, which then works out the class token alone at a quarter of the cost.
        patches = self._backbone.norm(tokens[:, 1:]).mean(1)
        summary = self._backbone.norm(self._block(last, tokens, trained, outputs=1)[:, 0])
        return torch.cat([summary, patches], dim=1)

    def _block(self, index: int, tokens: Tensor, trained: Tensors | None, outputs: int) -> Tensor:
        """timm's block with adapters beside its linear layers, for the first `outputs` tokens."""
        block = self._tuned[index]

        def adapted(layer: str, inputs: Tensor) -> Tensor:
            frozen = block.get_submodule(layer)(inputs)
            if trained is None:
                return frozen
            return frozen + linear(linear(inputs, trained[f"{index}.{layer}.down"]), trained[f"{index}.{layer}.up"])

        projected = adapted("attn.qkv", block.norm1(tokens)).unflatten(2, (3, block.attn.num_heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)  # each (slices, heads, tokens, head width)
        attended = scaled_dot_product_attention(queries[:, :, :outputs], keys, values).transpose(1, 2).flatten(2)
        tokens = tokens[:, :outputs] + block.ls1(adapted("attn.proj", attended))
        return tokens + block.ls2(adapted("mlp.fc2", block.mlp.act(adapted("mlp.fc1", block.norm2(tokens)))))
