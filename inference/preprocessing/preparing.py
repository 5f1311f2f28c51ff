"""The steps in order: pick slices, mask them, frame them to the mask, and normalize them within it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import nibabel
import numpy as np
from nibabel.affines import voxel_sizes
from nibabel.orientations import apply_orientation, axcodes2ornt, io_orientation, ornt_transform

from inference.errors import Refused
from inference.prepared import Prepared
from inference.preprocessing import slicing
from inference.preprocessing.framing import Frame, Image, Mask, resize, shrink
from inference.preprocessing.intensity import level_white_matter, stretch
from inference.preprocessing.masking import find_masks, is_stripped
from inference.preprocessing.sam import Region, tuned
from inference.preprocessing.trimming import trim_fluid
from inference.scans import Scan, ScanKind, Volume


@dataclass(frozen=True)
class _Steps:
    of_volume: Callable[[Volume], Sequence[Image]]
    of_slices: Callable[[Sequence[Image]], Sequence[Image]]
    region: Region
    fill: float  # of the frame, by the mask's longer side
    normalize: Callable[[Image, Mask], Image]


def _no_volume(volume: Volume) -> Sequence[Image]:
    raise Refused("This is a volume, not a film. Send a frontal chest radiograph.")


_HEAD = _Steps(slicing.cover_of_volume, slicing.cover_of_slices, Region.HEAD, 0.98, stretch)
_STEPS = {
    ScanKind.BRAIN_T1: _Steps(slicing.slab_of_volume, slicing.slab_of_slices, Region.BRAIN, 0.88, level_white_matter),
    ScanKind.BRAIN_MRI: _HEAD,
    ScanKind.PHANTOM: _HEAD,
    ScanKind.CHEST_FILM: _Steps(_no_volume, slicing.cover_of_slices, Region.CHEST, 1.0, stretch),
}


def warm() -> None:
    """Load SAM now, so that the first study does not wait for it."""
    tuned()


def prepare(scan: Scan, kind: ScanKind) -> Prepared:
    steps = _STEPS[kind]
    chosen = [shrink(i) for i in (steps.of_volume(scan) if isinstance(scan, Volume) else steps.of_slices(scan.images))]
    images, masks = [], []
    for image, mask in zip(chosen, find_masks(chosen, steps.region), strict=True):
        if mask.any():
            frame = Frame.around(mask, steps.fill)
            images.append(frame.cut(image - image.min()))
            masks.append(frame.cut(mask) > 0.5)
    normalized = steps.normalize(np.stack(images), np.stack(masks))
    return Prepared((normalized * 255).round().astype(np.uint8), np.stack(masks))


def brain_mask(scan: Scan) -> nibabel.Nifti1Image:
    return _mask_of_volume(scan) if isinstance(scan, Volume) else _mask_of_slices(scan.images)


def _mask_of_slices(images: Sequence[Image]) -> nibabel.Nifti1Image:
    """The brain in the slab's images, by column, row and image. With no millimetres to trim by, it keeps its fluid."""
    if len({image.shape for image in images}) > 1:
        raise Refused("These images differ in size, so they have no one grid to write a mask on.")
    slab = slicing.slab_among(images)
    masks = find_masks([shrink(image) for image in images[slab]], Region.BRAIN)
    planes = np.zeros((len(images), *images[0].shape), np.uint8)
    planes[slab] = [resize(mask, images[0].shape) > 0.5 for mask in masks]
    return nibabel.Nifti1Image(planes.T, np.diag([-1.0, -1, 1, 1]))


def _mask_of_volume(volume: Volume) -> nibabel.Nifti1Image:
    """The brain in the input's own axial slices at the level of the slab, on the grid that the input was stored on.

    It ends at the brain's surface. `prepare` keeps the fluid beyond that too, because its depth shows atrophy.
    """
    levels = slicing.slab_levels(volume)
    images = [slicing.axial_slice(volume, level) for level in levels]
    masks = find_masks(images, Region.BRAIN)
    if not is_stripped(images, masks):
        width, _, thickness = voxel_sizes(volume.affine)
        pixel = width * volume.voxels.shape[0] / images[0].shape[1]
        masks = list(trim_fluid(np.stack(images), np.stack(masks), np.array([thickness, pixel, pixel])))
    voxels = np.zeros(volume.voxels.shape, np.uint8)
    voxels[:, :, levels] = np.stack([slicing.onto_voxels(mask, volume) for mask in masks], axis=-1)
    as_stored = ornt_transform(axcodes2ornt("RAS"), io_orientation(volume.stored_affine))
    image = nibabel.Nifti1Image(apply_orientation(voxels, as_stored), volume.stored_affine)
    image.header.set_xyzt_units("mm")
    return image
