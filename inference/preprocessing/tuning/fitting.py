"""Tuning SAM's neck and mask decoder on features that the frozen encoder computes once."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, interpolate

from inference.device import device
from inference.preprocessing.masking import sam_view
from inference.preprocessing.sam import BATCH, Region, Segmenter
from inference.preprocessing.tuning.augmenting import other_export, other_scanner, other_sequence, reshape, slice_of
from inference.preprocessing.tuning.references import Head, Reference

log = logging.getLogger(__name__)

# The transformer's wide MLPs and the unused outputs stay as published, which halves the shipped file.
_TUNED = re.compile(r"image_encoder\.neck|mask_decoder\.(?!.*\.mlp\.|iou_prediction_head|output_hypernetworks_mlps\.0)")
_LEARNING_RATE = 1e-3


@dataclass(frozen=True, eq=False)
class Encoded:
    features: Tensor  # (GRID, GRID, 768) in half precision
    target: Tensor  # (SIZE / 2, SIZE / 2): how much of each pixel is inside
    region: Region


def variations(
    slices: list[Reference], heads: list[Head], tumors: list[Reference], films: list[Reference]
) -> Iterator[tuple[Reference, Region]]:
    """An endless, seeded stream of varied references."""
    random = np.random.default_rng(0)

    def pick(references: list[Reference]) -> Reference:
        return references[random.integers(len(references))]

    while True:
        draw = random.random()
        if draw < 0.56:
            brain = slice_of(heads[random.integers(len(heads))], random) if heads and draw < 0.18 else pick(slices)
            brain = reshape(brain, random, degrees=7, zoom=(0.9, 1.2))
            if random.random() < 0.8:
                brain = other_scanner(other_sequence(brain, random), random, bias=1)
            yield brain, Region.BRAIN
        elif draw < 0.74:
            head = other_scanner(reshape(pick(tumors), random, degrees=8, zoom=(0.8, 1.15)), random, bias=0.4)
            yield other_export(head, random), Region.HEAD
        else:
            film = other_scanner(reshape(pick(films), random, degrees=3, zoom=(0.85, 1.1)), random, bias=0.2)
            yield other_export(film, random), Region.CHEST


def encode(segmenter: Segmenter, stream: Iterable[tuple[Reference, Region]]) -> list[Encoded]:
    encoded: list[Encoded] = []
    remaining = iter(stream)
    while batch := list(islice(remaining, BATCH)):
        frames, views = zip(*(sam_view(reference.image, region) for reference, region in batch), strict=True)
        masks = np.stack([frame.cut(reference.mask) for frame, (reference, _) in zip(frames, batch, strict=True)])
        with torch.no_grad():
            features = segmenter.encode(torch.from_numpy(np.stack(views)).to(device())).half().cpu()
        encoded += map(Encoded, features, avg_pool2d(torch.from_numpy(masks), 2).half(), (r for _, r in batch))
    return encoded


def fit(segmenter: Segmenter, examples: list[Encoded], epochs: int) -> dict[str, Tensor]:
    """Tune in place, and return the tensors that changed, in half precision."""
    tuned = {name: tensor.requires_grad_() for name, tensor in segmenter.named_parameters() if _TUNED.match(name)}
    optimizer = torch.optim.AdamW(tuned.values(), betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    steps = len(examples) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, _LEARNING_RATE, steps * epochs, pct_start=0.05, anneal_strategy="linear", cycle_momentum=False
    )
    random = np.random.default_rng(0)
    for epoch in range(epochs):
        total = 0.0
        for indices in random.permutation(len(examples))[: steps * BATCH].reshape(steps, BATCH):
            loss = _loss(segmenter, [examples[index] for index in indices])
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(tuned.values(), 1.0)
            optimizer.step()
            schedule.step()
            total += loss.item()
        log.info("Epoch %d of %d: loss %.4f", epoch + 1, epochs, total / steps)
    return {name: tensor.detach().half().cpu().contiguous() for name, tensor in tuned.items()}


def _loss(segmenter: Segmenter, batch: list[Encoded]) -> Tensor:
    features = torch.stack([example.features for example in batch]).to(device(), torch.float32)
    targets = torch.stack([example.target for example in batch]).to(features)
    logits = segmenter.decode(features)[range(len(batch)), [int(example.region) for example in batch]]
    logits = interpolate(logits[:, None], targets.shape[-1], mode="bilinear")[:, 0]
    # Masks derived by rule are rough, and their errors would otherwise outweigh the brain's fine edge.
    weights = features.new_tensor([1.0 if example.region is Region.BRAIN else 0.4 for example in batch])
    return binary_cross_entropy_with_logits(logits, targets, weights[:, None, None])
