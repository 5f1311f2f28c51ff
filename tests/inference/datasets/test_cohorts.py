from collections import Counter

import pytest

from inference.datasets.sources import list_path
from inference.errors import Refused
from inference.measures.names import DESIKAN_THICKNESS, DESTRIEUX_THICKNESS, SUBCORTICAL_VOLUMES
from inference.tasks import TASKS
from tests.inference.datasets.test_sources import make
from tests.inference.measures.test_measures import ASEG


def cohort(folder, task, **tables):
    return list_path(make(folder, **{f"{name}.csv": text for name, text in tables.items()}), TASKS[task])


@pytest.mark.parametrize(
    ("visits", "label"),
    [
        ("0,30 1,29", "decline"),
        ("2,28 0,30 1,29", "decline"),
        ("0,30 2,29", "stable"),
        ("0,30 4,30 8,10", "stable"),
        ("0,30 1, 3,24", "decline"),
        ("0,30", None),
        ("0,30 0.1,28", None),
        ("0,30 6,10", None),
        ("0,30 1,29 2,99", None),
    ],
)
def test_decline_is_a_point_a_year_within_five_years(tmp_path, visits, label):
    rows = "\n".join(f"s,{visit}" for visit in visits.split())
    listing = cohort(tmp_path, "cognitive-decline", visits=f"subject,years,MoCA\n{rows}")
    assert ([entry.labels for entry in listing.entries], len(listing.skipped)) == (
        ([(label,)], 0) if label else ([], 1)
    )


def test_a_point_in_a_leap_year_counts_and_tests_are_never_mixed(tmp_path):
    rows = "a,2020-01-01,30,\na,2021-01-01,29,\nb,2020-01-01,30,\nb,2021-01-01,,22"
    listing = cohort(tmp_path, "cognitive-decline", visits=f"subject,date,MMSE,MoCA\n{rows}")
    assert [(entry.patient, entry.labels) for entry in listing.entries] == [("a", ("decline",))]


def test_nothing_measured_later_reaches_the_features(tmp_path):
    visits = """participant_id,session,months,age,MMSE,EDUC,MMSE change,grip
        sub-1,ses-2,24,72,20,12,-8,31
        sub-1,ses-1,0,70,28,,-8,35
        sub-2,ses-1,0,60,30,,0,
        sub-2,ses-2,24,62,30,,0,"""
    thickness = "lh.aparc.thickness,lh_cuneus_thickness\nsub-1_ses-2,1.5\nsub-1_ses-1,2.5\nsub-2_ses-2,2.1"
    dated = "subject,scan date,eTIV\nsub-2,2022-01-01,1500"
    listing = cohort(tmp_path, "cognitive-decline", visits=visits, thickness=thickness, dated=dated)
    assert [entry.measures for entry in listing.entries] == [
        {"age": 70, "MMSE": 28, "grip": 35, "lh_cuneus_thickness": 2.5},
        {"age": 60, "MMSE": 30},
    ]


def test_age_is_learned_from_controls_with_their_stats_files(tmp_path):
    make(tmp_path, **{f"subjects/{name}/stats/aseg.stats": ASEG for name in "abdx"})
    people = "subject,age,Diagnosis\na,30,Healthy control\nb,40,PD\nc,50,HC\nd,60,"
    listing = cohort(tmp_path, "brain-age", people=people)
    assert [(entry.patient, entry.labels, entry.measures["eTIV"]) for entry in listing.entries] == [
        ("a", (), 1500000.5)
    ]
    assert [(one.file, one.cause) for one in listing.skipped] == [
        ("people.csv: b", "ineligible"),
        ("people.csv: c", "unmatched row"),
        ("people.csv: d", "ineligible"),
        ("x/aseg.stats", "unmatched row"),
    ]


@pytest.mark.parametrize(
    ("task", "text", "cause"),
    [
        ("brain-age", "subject,age,group,eTIV\na,30,1,1500", "groups as numbers"),
        ("cognitive-decline", "subject,age,MMSE\na,30,28", "a row for each visit"),
        ("cognitive-decline", "subject,date,MMSE\na,01/02/2020,28", "day or the month first"),
    ],
)
def test_a_table_that_leaves_doubt_is_refused(tmp_path, task, text, cause):
    with pytest.raises(Refused, match=cause):
        cohort(tmp_path, task, table=text)


@pytest.mark.parametrize(
    ("path", "people", "thickness"), [("fcon1000.csv", 1078, DESTRIEUX_THICKNESS), ("abide", 527, DESIKAN_THICKNESS)]
)
def test_the_public_tables_share_their_volumes(data, path, people, thickness):
    entries = list_path(data / "tables" / path, TASKS["brain-age"]).entries
    assert len(entries) == people
    assert {*SUBCORTICAL_VOLUMES, *thickness, "age", "sex"} <= entries[0].measures.keys()


def test_decline_in_oasis(data):
    entries = list_path(data / "tables" / "oasis_longitudinal.csv", TASKS["cognitive-decline"]).entries
    assert Counter(entry.labels[0] for entry in entries) == {"stable": 120, "decline": 29}
    assert {entry.cells["Visit"] for entry in entries} == {"1"}


def test_tables_of_different_people_need_not_have_the_same_columns(tmp_path):
    listing = cohort(tmp_path, "brain-age", north="subject,age,eTIV\na,30,1500", south="id,age,sex,ICV\nb,40,F,1400")
    assert [entry.patient for entry in listing.entries] == ["a", "b"]
