import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.prepared import SIZE
from inference.preprocessing.framing import Frame, solid
from inference.preprocessing.intensity import WHITE_MATTER, level_white_matter, stretch
from inference.preprocessing.trimming import trim_fluid

margins = st.tuples(st.integers(0, 150), st.integers(0, 150))
RADIUS = np.hypot(*(np.indices((120, 120)) - 59.5))


@given(st.tuples(st.integers(20, 300), st.integers(20, 300)), margins, margins, st.floats(0.7, 1))
def test_a_mask_comes_back_from_its_frame_in_place(shape, above_below, left_right, fill):
    mask = np.pad(np.ones(shape, bool), (above_below, left_right))
    frame = Frame.around(mask, fill)

    framed = frame.cut(mask)

    assert framed.shape == (SIZE, SIZE)
    assert max(framed.sum(0).max(), framed.sum(1).max()) == pytest.approx(fill * SIZE, rel=0.03)
    assert np.array_equal((frame.paste(framed, mask.shape) > 0.5)[:, left_right[0] + 9], mask[:, left_right[0] + 9])


def test_solid_fills_holes_and_drops_specks():
    ring = (RADIUS > 30) & (RADIUS < 40)
    ring[2:5, 2:5] = True

    assert np.array_equal(solid(ring, 0.1), RADIUS < 40)


@given(st.floats(1e-3, 1e4), st.floats(-0.5, 0.5), st.floats(-0.5, 0.5))
def test_white_matter_is_levelled_whatever_the_units_and_bias(units, slope, bowl):
    tissue = np.select([RADIUS < 15, RADIUS < 50], [0.2, 1.0])
    bias = np.exp(slope * np.linspace(-1, 1, 120) + bowl * (RADIUS / 50) ** 2)

    levelled = level_white_matter(np.float32([units * tissue * bias] * 3), np.array([RADIUS < 50] * 3))

    assert np.abs(levelled - WHITE_MATTER * tissue).max() < 0.03


def test_lettering_outside_the_mask_does_not_change_the_gray_scale():
    plain, masks = np.float32([RADIUS / 200]), np.array([RADIUS < 50])
    lettered = plain.copy()
    lettered[0, :10, :30] = 1

    assert np.array_equal(stretch(plain, masks)[masks], stretch(lettered, masks)[masks])


def test_trimming_takes_the_outer_fluid_and_keeps_sulci_and_ventricles():
    image = np.select([RADIUS < 15, RADIUS < 45, RADIUS < 50], [0.2, 1.0, 0.2])
    image[58:62, 85:105] = 0.2

    trimmed = trim_fluid(np.float32([image] * 3), np.array([RADIUS < 50] * 3), np.ones(3))

    assert trimmed[:, RADIUS < 43].all()
    assert not trimmed[:, RADIUS > 46].any()
