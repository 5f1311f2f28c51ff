import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from inference.checking.views import SIZE, Plane, find_subject, frame, slice_views, subject_views
from inference.phantoms import draw_phantom
from inference.scans import Slices
from tests.inference.checking.shapes import ellipsoid, volume

HEAD = draw_phantom(0, lesion=True)[10:].astype(np.float32) / 255


def difference(one, other):
    return np.abs(one.astype(int) - other).mean()


@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2, max_side=300), elements=st.floats(0, 1, width=32)))
def test_any_image_gives_a_view(image):
    assert frame(image).shape == (SIZE, SIZE)


@given(
    arrays(np.float32, array_shapes(min_dims=3, max_dims=3, max_side=12), elements=st.floats(-1e4, 1e4, width=32)),
    st.tuples(*[st.floats(0.05, 300)] * 3),
)
def test_any_volume_gives_views(voxels, spacing):
    cuts = subject_views(find_subject(volume(voxels, spacing)))
    assert {view.shape for views in cuts.values() for view in views} == {(SIZE, SIZE)}


@pytest.mark.parametrize("border", [0, 1])
def test_a_border_is_cut_away(border):
    assert difference(frame(np.pad(HEAD, ((0, 10), (0, 0)), constant_values=border)), frame(HEAD)) < 3


def test_exposure_and_size_do_not_change_the_view():
    assert difference(frame(np.kron(HEAD * 0.3 + 0.1, np.ones((5, 5), np.float32))), frame(HEAD)) < 6


def test_a_stack_is_judged_by_its_middle():
    air = np.zeros_like(HEAD)
    views = slice_views(Slices((air,) * 7 + (HEAD,) * 10 + (air,) * 7))
    assert [difference(view, frame(HEAD)) for view in views] == [0, 0, 0]


def test_the_subject_is_measured_without_air_or_specks():
    scan = ellipsoid((150, 190, 170))
    scan.voxels[:3, :3, :3] = scan.voxels.max()
    assert find_subject(scan).extent == pytest.approx((150, 190, 170), abs=12)


@pytest.mark.parametrize(
    ("spacing", "planes"), [((2, 2, 2), list(Plane)), ((2, 2, 6), [Plane.AXIAL]), ((6, 2, 2), [Plane.SAGITTAL])]
)
def test_thick_slices_are_seen_only_in_their_own_plane(spacing, planes):
    assert find_subject(ellipsoid((150, 190, 170), spacing)).planes == planes


def test_an_axial_cut_has_the_face_at_the_top():
    scan = ellipsoid((150, 190, 170))
    scan.voxels[:, 80:] *= 2
    cut = find_subject(scan).cut(Plane.AXIAL, 0.5)
    assert cut[:60].max() == 2 * cut[-60:].max()
