"""Whole heads for the tests, read with nibabel alone."""

from dataclasses import replace

import nibabel
import numpy as np
from nibabel.affines import from_matvec

from inference.scans import Volume

XA30 = "formats/reference/siemens-xa30-enhanced-t1.nii.gz"  # 2 mm, with a strong bias field; in no tuning


def as_volume(image):
    canonical = nibabel.as_closest_canonical(image)
    return Volume(canonical.get_fdata(dtype=np.float32), canonical.affine, image.affine)


def load_volume(path):
    return as_volume(nibabel.load(path))


def with_voxels(volume, voxels, origin=(0, 0, 0), steps=(1, 1, 1)):
    """Other voxels in the same space: their first is at the volume's index `origin`, and they are `steps` apart."""
    affine = volume.affine @ from_matvec(np.diag(steps), origin)
    return replace(volume, voxels=voxels, affine=affine, stored_affine=affine)


def with_neck(volume, slices=40):
    neck = np.repeat(volume.voxels[:, :, 2:3], slices, axis=2)
    return with_voxels(volume, np.concatenate([neck, volume.voxels], axis=2), (0, 0, -slices))
