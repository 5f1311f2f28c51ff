"""Writing small studies whose right reading is known."""

import numpy as np
import pytest
from nibabel.orientations import apply_orientation, inv_ornt_aff
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from inference.errors import Refused
from inference.reading import read_study

HEAD = np.random.default_rng(0).integers(0, 2000, (36, 40, 33)).astype(np.uint16)  # RAS, with no symmetry
AFFINE = np.array([[4.0, 0, 0, -70], [0, 4.5, 0, -90], [0, 0, 5, -60], [0, 0, 0, 1]])
FILM = np.arange(48 * 64).reshape(48, 64).astype(np.uint16)
TO_LPS = np.array([-1, -1, 1])


def item(**tags):
    dataset = Dataset()
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)
    return dataset


def image(pixels, **tags):
    defaults = {
        "SOPClassUID": uid.MRImageStorage,
        "SOPInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": f"1.2.3.{tags.get('SeriesNumber', 1)}",
        "SeriesNumber": 1,
        "PatientID": "P1",
        "Modality": "MR",
        "Rows": pixels.shape[-2],
        "Columns": pixels.shape[-1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": pixels.itemsize * 8,
        "BitsStored": pixels.itemsize * 8,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "PixelData": pixels.tobytes(),
    }
    dataset = item(**defaults | tags)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def film(pixels=FILM, **tags):
    return image(pixels, **{"SOPClassUID": uid.ComputedRadiographyImageStorage, "Modality": "CR"} | tags)


def series(voxels=HEAD, affine=AFFINE, **tags):
    """A slice for each index of the last axis. The first axis runs along a row."""
    spacing = np.linalg.norm(affine[:3, :2], axis=0)
    cosines = (affine[:3, :2] / spacing).T * TO_LPS
    return [
        image(
            voxels[:, :, index].T,
            ImageOrientationPatient=cosines.ravel().round(8).tolist(),
            ImagePositionPatient=((affine @ [0, 0, index, 1])[:3] * TO_LPS).round(4).tolist(),
            PixelSpacing=spacing[::-1].round(6).tolist(),
            **{"SeriesDescription": "MPRAGE"} | tags,
        )
        for index in range(voxels.shape[2])
    ]


def stored_as(orientation, voxels=HEAD, affine=AFFINE):
    return apply_orientation(voxels, orientation), affine @ inv_ornt_aff(orientation, voxels.shape)


def write(folder, datasets, names=None):
    folder.mkdir(parents=True, exist_ok=True)
    for dataset, name in zip(datasets, names or range(len(datasets)), strict=True):
        dataset.save_as(folder / str(name), enforce_file_format=True)
    return folder


def refusal(path, match, kind=None, **options):
    with pytest.raises(Refused, match=match) as caught:
        read_study([path], kind, **options)
    return caught.value


def only_image(path, kind=None):
    (found,) = read_study([path], kind).scan.images
    assert found.dtype == np.float32
    return found
