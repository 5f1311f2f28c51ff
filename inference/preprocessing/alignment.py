"""Where a head lies in its volume: the pose at which its pattern of light and dark best matches an atlas."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import torch
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy import ndimage, optimize, signal
from torch import Tensor
from torch.nn.functional import grid_sample

ATLAS = Path(__file__).with_name("atlas.safetensors")
STEP = 4.0  # mm between the points of a pattern
# The search starts from each pitch, with each of these: roll and yaw in degrees, and size.
_PITCHES = (-36, -18, 0, 18, 36)
_VARIANTS = ((0, 0, 1), (0, 0, 0.85), (0, 0, 1.1), (0, -22, 1), (0, 22, 1), (-18, 0, 1), (18, 0, 1))
_STARTS = 4
_USUAL_SCALE = 0.9  # the atlas is larger than most heads
_LEVER = 60.0  # mm: angles and scales are in units that move a typical point by 1 mm, so that one step size suits all

Affine = NDArray[np.float64]
Pose = NDArray[np.float64]  # three shifts, a rotation vector and three log scales


@dataclass(frozen=True, eq=False)
class Pattern:
    """Local contrast on a grid. It is the same whatever the scanner's units and bias field."""

    contrast: NDArray[np.float32]
    weight: NDArray[np.float32]  # 0 where nothing is known, or nothing should count
    affine: Affine  # index to RAS millimetres

    def coarser(self) -> "Pattern":
        contrast, weight = (ndimage.gaussian_filter(a, 0.9)[::2, ::2, ::2] for a in (self.contrast, self.weight))
        return Pattern(contrast, weight, self.affine @ np.diag([2, 2, 2, 1]))


@dataclass(frozen=True, eq=False)
class Alignment:
    affine: Affine  # the atlas's millimetres to the volume's
    likeness: float  # correlation with the atlas, over the part of it that the volume covers


def resample(voxels: NDArray, to_voxels: Affine, shape: tuple[int, ...], edge: str = "constant") -> NDArray[np.float32]:
    return ndimage.affine_transform(voxels, to_voxels, output_shape=shape, output=np.float32, order=1, mode=edge)


def pattern_of(voxels: NDArray[np.float32], affine: Affine) -> Pattern:
    # Planes of padding say nothing about the head: they count as outside the field of view.
    filled = voxels > voxels.min()
    box = tuple(slice(*np.flatnonzero(filled.any(axes))[[0, -1]] + (0, 1)) for axes in ((1, 2), (0, 2), (0, 1)))
    voxels, affine = voxels[box], affine @ from_matvec(np.eye(3), [side.start for side in box])
    sizes = voxel_sizes(affine)
    small = voxels - voxels.min()
    for axis in np.argsort(sizes):
        smooth = ndimage.gaussian_filter1d(small, 0.4 * STEP / sizes[axis], axis, truncate=2.5)
        stride = max(1, int(STEP / 2 / sizes[axis]))
        small = smooth.take(range(0, smooth.shape[axis], stride), axis)
        affine = affine @ np.diag(np.where(np.arange(4) == axis, stride, 1))

    corners = apply_affine(affine, list(product(*((0, side - 1) for side in small.shape))))
    shape = tuple((np.ptp(corners, axis=0) // STEP).astype(int) + 1)
    grid = from_matvec(np.eye(3) * STEP, corners.mean(0) - STEP * (np.array(shape) - 1) / 2)
    known = resample(np.ones_like(small), np.linalg.inv(affine) @ grid, shape)
    brightness = np.sqrt(resample(small, np.linalg.inv(affine) @ grid, shape))  # the root tames bright fat
    support = ndimage.gaussian_filter(known, 2.5, mode="constant") + 1e-6

    def local_mean(values: NDArray[np.float32]) -> NDArray[np.float32]:
        return ndimage.gaussian_filter(values * known, 2.5, mode="constant") / support

    detail = brightness - local_mean(brightness)
    noise_floor = 0.04 * np.percentile(brightness, 95) + 1e-12
    return Pattern((known * detail / np.sqrt(local_mean(detail**2) + noise_floor**2)).astype(np.float32), known, grid)


@cache
def atlas() -> Pattern:
    tensors = load_file(ATLAS)
    return Pattern(tensors["contrast"].astype(np.float32), tensors["weight"].astype(np.float32), tensors["affine"])


def align(head: Pattern, target: Pattern) -> Alignment:
    """Search every position at a few angles, follow the best starts downhill, and finish the winner in detail."""
    coarse_head, coarse_target = head.coarser(), target.coarser()
    starts = [
        _best_position(coarse_head, coarse_target, (pitch, roll, yaw), size)
        for pitch, (roll, yaw, size) in product(_PITCHES, _VARIANTS)
    ]
    starts.sort(key=lambda start: -start[0])
    fits = [_refine(coarse_head, coarse_target, pose) for _, pose in starts[:_STARTS]]
    pose, _, _ = max(fits, key=lambda fit: fit[1] * np.sqrt(fit[2]))  # a sliver of the atlas matches anything
    pose, likeness, _ = _refine(head, target, pose)
    return Alignment(_matrix(torch.from_numpy(pose)).numpy(), likeness)


def _matrix(pose: Tensor) -> Tensor:
    turn = torch.linalg.matrix_exp(torch.linalg.cross(torch.eye(3).to(pose), pose[None, 3:6] / _LEVER))
    linear = turn * _USUAL_SCALE * torch.exp(pose[6:] / _LEVER)
    return torch.cat([torch.cat([linear, pose[:3, None]], 1), pose.new_tensor([[0, 0, 0, 1]])])


def _best_position(head: Pattern, target: Pattern, degrees: tuple[int, ...], size: float) -> tuple[float, Pose]:
    pose = np.concatenate([np.zeros(3), np.radians(degrees), np.log([size] * 3)]) * _LEVER
    to_target = np.linalg.inv(_matrix(torch.from_numpy(pose)).numpy() @ target.affine) @ target.affine
    turned = resample(target.contrast * target.weight, to_target, target.contrast.shape)
    scores = signal.correlate(head.contrast, turned, method="fft")
    shift = np.array(np.unravel_index(scores.argmax(), scores.shape)) - turned.shape + 1
    pose[:3] = apply_affine(head.affine, shift) - target.affine[:3, 3]
    return float(scores.max() / np.linalg.norm(turned)), pose


def _refine(head: Pattern, target: Pattern, start: Pose) -> tuple[Pose, float, float]:
    """The nearest best pose, its correlation, and the share of the target that the head covers."""
    counted = target.weight > 0.05
    points = torch.from_numpy(apply_affine(target.affine, np.argwhere(counted))).float()
    wanted = torch.from_numpy(target.contrast[counted])
    shape = np.array(head.contrast.shape)
    to_unit_cube = torch.from_numpy(from_matvec(np.diag(2 / shape), 1 / shape - 1) @ np.linalg.inv(head.affine))

    def look(values: NDArray[np.float32], pose: Tensor, padding: str) -> Tensor:
        matrix = (to_unit_cube @ _matrix(pose)).float()[[2, 1, 0]]  # grid_sample takes the last axis first
        grid = (points @ matrix[:, :3].T + matrix[:, 3])[None, None, None]
        return grid_sample(
            torch.from_numpy(values)[None, None], grid, padding_mode=padding, align_corners=False
        ).ravel()

    # Fixed at the start, or else the fit would pull the atlas into a cropped field of view.
    weight = torch.from_numpy(target.weight[counted]) * look(head.weight, torch.from_numpy(start), "zeros")

    def correlation(pose: Tensor) -> Tensor:
        seen = look(head.contrast, pose, "border")
        return (weight * seen) @ wanted / ((weight @ seen**2) * (weight @ wanted**2) + 1e-6).sqrt()

    def cost(values: Pose) -> tuple[float, Pose]:
        pose = torch.tensor(values, requires_grad=True)
        scales = pose[6:] / _LEVER
        unusual = 0.5 * scales.mean() ** 2 + 3 * scales.var()  # heads differ more in size than in shape
        loss = 100 * (unusual - correlation(pose))
        return loss.item(), torch.autograd.grad(loss, pose)[0].numpy()

    pose = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxfun": 40, "ftol": 1e-5}).x
    return pose, correlation(torch.from_numpy(pose)).item(), float(weight.sum() / target.weight.sum())
