from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.tables.cells import age, decimal_mark, number, patient_key
from inference.tables.dates import read_dates


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1),
    st.sampled_from([".,", ",.", ", ", ".'", ",\u00a0"]),
    st.booleans(),
)
def test_numbers_read_the_same_in_any_locale(thousandths, marks, grouped):
    values = [0.5, *(value / 1000 for value in thousandths)]
    cells = [format(value, ",.3f" if grouped else ".3f").translate(str.maketrans(".,", marks)) for value in values]
    assert [number(cell, decimal_mark(cells)) for cell in cells] == values


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("1,234", "could be 1.234 or 1234"), *((cell, "not a number") for cell in ("1,2,3", "inf", "1e999", "1_0", "<5"))],
)
def test_what_is_not_plainly_a_number_is_refused(cell, cause):
    with pytest.raises(ValueError, match=cause):
        number(cell)


@pytest.mark.parametrize(
    ("cell", "years"), [("058Y", 58), ("018M", 1.5), ("58,5", 58.5), ("58 years", 58), ("90+", 90), ("n/a", None)]
)
def test_ages(cell, years):
    assert age(cell) == years


@pytest.mark.parametrize("cell", ["414", "-1", "0", "1-5", "old", "1950-03-02"])
def test_what_is_no_age_is_refused(cell):
    with pytest.raises(ValueError, match="not an age"):
        age(cell)


def test_one_patient_typed_in_several_ways_has_one_key():
    assert set(map(patient_key, ["7", "007", "7.0", "sub-07", " SUB-7 "])) == {"7"}
    assert patient_key("7a") != patient_key("7")


@pytest.mark.parametrize(
    "cells",
    [
        ("2020-02-01",),
        ("01/02/2020", "13/02/2020"),
        ("2/1/20", "2/13/20"),
        ("01.02.2020",),
        ("1 Feb 2020",),
        ("43862",),
        ("20200201",),
    ],
)
def test_a_column_shows_the_order_of_its_dates(cells):
    assert read_dates(cells)[cells[0]] == date(2020, 2, 1)


@pytest.mark.parametrize("cells", [("01/02/2020",), ("13/02/2020", "02/13/2020"), ("soon",), ("12",), ("2020-13-45",)])
def test_doubtful_dates_are_refused(cells):
    with pytest.raises(ValueError, match="YYYY-MM-DD"):
        read_dates(cells)
