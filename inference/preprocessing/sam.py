"""Segment Anything cut down for this job: its first encoder blocks at 224 px, and a tuned neck and mask decoder."""

import re
from enum import IntEnum
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.torch import load_file
from segment_anything.modeling import ImageEncoderViT, MaskDecoder, PromptEncoder, TwoWayTransformer
from torch import Tensor, nn
from torch.nn.functional import interpolate

from inference.device import device, fast_precision
from inference.prepared import SIZE
from inference.weights import SAM, weights_file

TUNED = Path(__file__).with_name("tuned.safetensors")
BLOCKS = 2  # of ViT-B's 12
GRID = SIZE // 16  # patches a side: exactly one of SAM's attention windows, so nothing is padded
BATCH = 8
_MEAN, _DEVIATION = 0.449, 0.226  # SAM's pixel statistics, averaged over its three colors

# From the names in the Hugging Face file to those of segment_anything, applied in order.
_RENAMES = (
    (r"^vision_encoder\.layers", "image_encoder.blocks"),
    (r"^vision_encoder", "image_encoder"),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"neck\.conv1", "neck.0"),
    (r"neck\.layer_norm1", "neck.1"),
    (r"neck\.conv2", "neck.2"),
    (r"neck\.layer_norm2", "neck.3"),
    (r"mask_embed\.conv1", "mask_downscaling.0"),
    (r"mask_embed\.layer_norm1", "mask_downscaling.1"),
    (r"mask_embed\.conv2", "mask_downscaling.3"),
    (r"mask_embed\.layer_norm2", "mask_downscaling.4"),
    (r"mask_embed\.conv3", "mask_downscaling.6"),
    (r"upscale_conv1", "output_upscaling.0"),
    (r"upscale_layer_norm", "output_upscaling.1"),
    (r"upscale_conv2", "output_upscaling.3"),
    (r"layer_norm", "norm"),
    (r"\.point_embed\.", ".point_embeddings."),
    (r"^shared_image_embedding.*", "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix"),
    (r"(mlps\.\d|iou_prediction_head)\.layers\.0", r"\1.layers.1"),
    (r"proj_in", "layers.0"),
    (r"proj_out", "layers.2"),
)


class Region(IntEnum):
    """What to segment. Each of SAM's three mask tokens is tuned to one, so no prompt is needed."""

    BRAIN = 0
    HEAD = 1
    CHEST = 2


class Segmenter(nn.Module):
    """Constructed with random weights. `pretrained` and `tuned` give it real ones."""

    def __init__(self) -> None:
        super().__init__()
        self.image_encoder = ImageEncoderViT(
            img_size=SIZE, depth=BLOCKS, use_rel_pos=True, norm_layer=partial(nn.LayerNorm, eps=1e-6)
        )
        self.prompt_encoder = PromptEncoder(256, (GRID, GRID), (SIZE, SIZE), mask_in_chans=16)
        self.mask_decoder = MaskDecoder(
            transformer_dim=256, transformer=TwoWayTransformer(depth=2, embedding_dim=256, num_heads=8, mlp_dim=2048)
        )

    def encode(self, images: Tensor) -> Tensor:
        """The frozen part: (n, SIZE, SIZE) from 0 to 1, to (n, GRID, GRID, 768)."""
        colors = ((images - _MEAN) / _DEVIATION)[:, None].expand(-1, 3, -1, -1)
        features = self.image_encoder.patch_embed(colors) + self.image_encoder.pos_embed
        for block in self.image_encoder.blocks:
            features = block(features)
        return features

    def decode(self, features: Tensor) -> Tensor:
        """The tuned part: logits of shape (n, regions, SIZE / 4, SIZE / 4)."""
        embeddings = self.image_encoder.neck(features.permute(0, 3, 1, 2))
        # The decoder repeats one image for each prompt. Given one blank image, and the real ones
        # as dense prompts, it adds them up and so decodes a batch of images in one pass.
        logits, _ = self.mask_decoder(
            image_embeddings=self.prompt_encoder.no_mask_embed.weight[:, :, None, None].expand(1, -1, GRID, GRID),
            image_pe=self.prompt_encoder.get_dense_pe(),
            sparse_prompt_embeddings=embeddings.new_empty(len(embeddings), 0, 256),
            dense_prompt_embeddings=embeddings,
            multimask_output=True,
        )
        return logits

    def forward(self, images: Tensor) -> Tensor:
        """Logits of shape (n, regions, SIZE, SIZE)."""
        return interpolate(self.decode(self.encode(images)).float(), SIZE, mode="bilinear")


def published_weights() -> dict[str, Tensor]:
    """SAM ViT-B under segment_anything's names. The file is memory-mapped, so only the tensors in use are read."""
    weights = {}
    with safe_open(weights_file(SAM), "pt") as file:
        for stored in file.keys():  # noqa: SIM118 (not a dict)
            name = stored
            for pattern, replacement in _RENAMES:
                name = re.sub(pattern, replacement, name)
            weights[name] = file.get_tensor(stored)
    return weights


def pretrained() -> Segmenter:
    """The published weights, with their position embeddings resized from 1024 px."""
    with torch.device("meta"):
        segmenter = Segmenter()
    published = published_weights()
    weights = {name: published[name] for name in segmenter.state_dict()}
    for name, tensor in weights.items():
        if name.endswith("pos_embed"):
            weights[name] = interpolate(tensor.permute(0, 3, 1, 2), GRID, mode="area").permute(0, 2, 3, 1)
        elif "rel_pos" in name:
            weights[name] = interpolate(tensor.T[None], 2 * GRID - 1, mode="linear")[0].T
    segmenter.load_state_dict(weights, assign=True)
    return segmenter.requires_grad_(False).eval()


@cache
def tuned() -> Segmenter:
    segmenter = pretrained()
    changes = {name: tensor.float() for name, tensor in load_file(TUNED).items()}
    segmenter.load_state_dict(segmenter.state_dict() | changes, assign=True)
    return segmenter.to(device())


def region_logits(images: NDArray[np.float32], region: Region) -> NDArray[np.float32]:
    """Above zero inside the region. Both arrays are (n, SIZE, SIZE)."""
    segmenter = tuned()
    with torch.inference_mode(), fast_precision():
        batches = torch.from_numpy(images).split(BATCH)
        return torch.cat([segmenter(batch.to(device()))[:, region].cpu() for batch in batches]).numpy()
