import gzip
import io
import tempfile
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid

from inference.errors import Refused
from inference.reading import read_study
from inference.scans import ScanKind, Volume
from tests.inference.reading.studies import AFFINE, FILM, HEAD, film, item, series, stored_as, write

orientations = st.builds(
    lambda axes, signs: np.column_stack([axes, signs]),
    st.permutations(range(3)),
    st.tuples(*[st.sampled_from([1, -1])] * 3),
)


@given(orientations, st.integers(0, 2**32))
def test_orientation_order_and_names_never_change_what_is_read(orientation, seed):
    random = np.random.default_rng(seed)
    voxels, affine = stored_as(orientation)
    slices = series(voxels, affine)
    names = [f"{number}{random.choice(['', '.dcm', '.png', '.img'])}" for number in random.permutation(len(slices))]
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), slices, names)
        paths = [Path(folder, name) for name in random.permutation(names)]
        forward, backward = read_study(paths), read_study(paths[::-1])
        assert forward.series == backward.series
        paths[0].write_bytes(nibabel.Nifti1Image(voxels, affine).to_bytes())
        nifti = read_study(paths[:1]).scan
    assert np.allclose(nifti.stored_affine, affine)
    for scan in (forward.scan, nifti):
        assert np.array_equal(scan.voxels, HEAD)
        assert np.allclose(scan.affine, AFFINE)


@given(orientations.filter(lambda orientation: orientation[2, 0] == 2))
def test_an_axial_slice_is_shown_face_up_with_the_right_on_the_left(orientation):
    voxels, affine = stored_as(orientation, HEAD[:, :, :1], np.eye(4))
    expected = HEAD[::-1, ::-1, 0].T
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), series(voxels, affine))
        nibabel.Nifti1Image(voxels, affine).to_filename(Path(folder, "1.nii"))
        for path in Path(folder).iterdir():
            (image,) = read_study([path], ScanKind.BRAIN_MRI).scan.images
            assert np.allclose(image, (expected - expected.min()) / np.ptp(expected))


@cache
def sample(format):
    buffer = io.BytesIO()
    if format == "NIfTI":
        return nibabel.Nifti1Image(HEAD, AFFINE).to_bytes()
    if format == "MGZ":
        return gzip.compress(nibabel.MGHImage(HEAD.astype(np.int16), AFFINE).to_bytes(), mtime=0)
    if format in ("PNG", "JPEG", "TIFF"):
        Image.fromarray(FILM.astype(np.uint8)).save(buffer, format)
    else:
        dataset = film(SOPInstanceUID="1.2", BitsStored=12, ViewCodeSequence=[item(CodeMeaning="postero-anterior")])
        if format != uid.ExplicitVRLittleEndian:
            dataset.compress(format, generate_instance_uid=False)
        dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "format",
    ["NIfTI", "MGZ", "PNG", "JPEG", "TIFF", uid.ExplicitVRLittleEndian, uid.RLELossless, uid.JPEG2000Lossless],
)
@given(seed=st.integers(0, 2**32))
def test_a_corrupt_file_is_refused_or_reads_as_finite_values(format, seed):
    random = np.random.default_rng(seed)
    content = np.frombuffer(sample(format), np.uint8).copy()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file")
        path.write_bytes(content[: random.integers(len(content) * 0.6)])
        with pytest.raises(Refused):
            read_study([path])
        content[random.integers(min(len(content), 800), size=3)] = random.integers(256, size=3)
        path.write_bytes(content)
        try:
            scan = read_study([path]).scan
        except Refused:
            return
    assert np.isfinite(scan.voxels if isinstance(scan, Volume) else scan.images).all()
