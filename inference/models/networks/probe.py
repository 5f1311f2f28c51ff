"""A frozen vision transformer, read by a linear head on its pooled tokens and an attention probe on its patches.

The head can be solved exactly. The probe finds what pooling averages away, such as a small lesion, and trains on
cached tokens at about a hundredth of the cost of one pass through the transformer.
"""

import hashlib
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import dropout, gelu, layer_norm, linear

from inference.device import fast_precision
from inference.models.backbones import as_input, as_shown, backbone
from inference.models.networks import Encoded, Tensors, head, standardized
from inference.models.recipes import Recipe
from inference.prepared import Prepared

_CHUNK = 8  # slices in one pass, which bounds memory
_SEEN = 0.625  # of the patches, in an augmented step


class Network:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        shown = recipe.model_dump_json(include={"backbone", "apply_mask", "colour_map"})
        self.cache_key: str | None = hashlib.sha256(shown.encode()).hexdigest()[:12]

    def warm(self) -> None:
        backbone(self._recipe.backbone)

    @torch.no_grad()
    def encode(self, prepared: Prepared) -> Encoded:
        transformer: Any = backbone(self._recipe.backbone)
        chunks = []
        for images in torch.from_numpy(as_shown(prepared, self._recipe)).split(_CHUNK):
            with fast_precision():
                tokens = transformer.norm_pre(transformer._pos_embed(transformer.patch_embed(as_input(images))))
                tokens = transformer.blocks[: self._recipe.architecture.depth](tokens)
            chunks.append(layer_norm(tokens.float(), tokens.shape[-1:]).cpu())
        tokens = torch.cat(chunks)
        patches = tokens[:, 1:]
        return {"features": torch.cat([tokens[:, 0], patches.mean(1)], dim=1), "tokens": patches.half()}

    def logits(self, encoded: Encoded, tensors: Tensors, *, training: bool = False) -> Tensor:
        tokens, places = encoded["tokens"], tensors["probe.places"]
        if training and self._recipe.augment:
            seen = torch.randperm(len(places))[: round(_SEEN * len(places))]
            tokens, places = tokens[:, seen], places[seen]
        hidden, attention = _attend(tokens, places, tensors)
        pooled = dropout((attention @ hidden).flatten(1), self._recipe.dropout, training)
        return head(standardized(encoded["features"], tensors), tensors) + linear(pooled, tensors["probe.out"])

    def explain(self, encoded: Encoded, tensors: Tensors) -> tuple[Tensor, Tensor]:
        """The probe's part of each logit is a sum over patches. The head's part has no place."""
        tokens, grid = encoded["tokens"].float(), self._recipe.architecture.grid
        hidden, attention = _attend(tokens, tensors["probe.places"], tensors)
        outputs = tensors["probe.out"].unflatten(1, (attention.shape[1], -1))  # (labels, heads, hidden)
        parts = torch.einsum("sphl,shp->slp", torch.einsum("spd,lhd->sphl", hidden, outputs), attention)
        return self.logits(encoded, tensors), parts.unflatten(2, (grid, grid))


def _attend(tokens: Tensor, places: Tensor, tensors: Tensors) -> tuple[Tensor, Tensor]:
    """Hidden units (slices, patches, hidden), and each head's attention (slices, heads, patches)."""
    embed = tensors["probe.embed"] / tensors["tokens.scale"]  # standardizing the weights spares a pass over the tokens
    hidden = gelu(linear(tokens.float(), embed) + (places - embed @ tensors["tokens.center"]))
    return hidden, linear(hidden, tensors["probe.attend"]).softmax(1).mT
