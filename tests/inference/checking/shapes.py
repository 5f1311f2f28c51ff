import numpy as np

from inference.scans import Volume


def volume(voxels, spacing):
    affine = np.diag([*spacing, 1.0])
    return Volume(voxels.astype(np.float32), affine, affine)


def ellipsoid(diameters, spacing=(2, 2, 2), inside=500, outside=0):
    """A uniform body in a field of view of 240 mm."""
    axes = np.ogrid[tuple(slice(-120, 120, step) for step in spacing)]
    radius = sum((2 * axis / diameter) ** 2 for axis, diameter in zip(axes, diameters, strict=True))
    return volume(np.where(radius < 1, inside, outside), spacing)
