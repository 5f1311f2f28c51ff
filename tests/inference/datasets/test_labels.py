import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.datasets.labels import find_table, read_labels
from inference.datasets.splits import pseudonym, split_of
from inference.errors import Refused
from inference.examples import Split
from inference.tasks import TASKS

ROWS = [("a/1.png", "p 1", "Mass|Pleural_Thickening"), ("a/2.png", "p2", "No Finding")]
MEANING = [("a/1.png", "p 1", ("Mass", "Pleural_Thickening")), ("a/2.png", "p2", ())]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    (folder / "a").mkdir()
    for file, _, _ in ROWS:
        (folder / file).touch()
    return folder / "labels.csv"


def read(table):
    return [(row.file, row.patient, row.labels) for row in read_labels(table, TASKS["chest-xray"])]


@given(
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    header=st.sampled_from([("file", "patient", "label"), ("Image Index", "Patient ID", " Finding Labels ")]),
    above=st.sampled_from([[], [["Chest films"], []]]),
    order=st.permutations(range(3)),
    typed=st.sampled_from([str, str.upper, lambda cell: f" {cell} ".replace("_", " ")]),
    slash=st.sampled_from("/\\"),
)
def test_a_table_reads_the_same_however_it_was_saved(
    table, separator, encoding, newline, quoting, header, above, order, typed, slash
):
    rows = [header, *((file.replace("/", slash), typed(patient), typed(label)) for file, patient, label in ROWS)]
    with table.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=newline, quoting=quoting)
        writer.writerows([*above, *([row[i] for i in order] for row in rows), ["", "", ""]])
    assert read(table) == MEANING


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,label\na/1.png,Mass", "columns file, patient, label"),
        ("file,patient,label\n", "no rows"),
        ("file,patient,label,labels\n", "more than one column"),
        ("file,patient,label\na/1.png,p,Mas", "Line 2: “Mas” is not a label"),
        ("file,patient,label\na/1.png,p,-Mass", "“-Mass” is not a label"),
        ("file,patient,label\na/1.png,p,Mass?", "is not a label"),
        ("file,patient,label,split\na/1.png,p,Mass,3", "“3” is not a split"),
        ("file,patient,label\na/1.png,,Mass", "Line 2: The patient is empty"),
        ("file,patient,label\na/1.png,p,", "Line 2: The label is empty"),
        ("file,patient,label\na/1.png,p,Mass|No Finding", "beside a finding"),
        ("file,patient,label\na/1.png,p,Mass,Edema", "Line 2 of labels.csv has more cells"),
        ("file,patient,label\n\na/3.png,p,Mass", "Line 3: a/3.png is not among the files"),
        ("file,patient,label\n../a/1.png,p,Mass", "inside the table's folder"),
        ("file,patient,label\n/a/1.png,p,Mass", "inside the table's folder"),
        ("file,patient,label\na/1.png,p,Mass\na/1.png,q,Mass", "another patient or label on line 2"),
        ('file,patient,label,note\na/1.png,p,Mass,"open\na/2.png,q,Mass,\n', "Close its quote"),
    ],
)
def test_a_wrong_table_is_refused_with_its_line(table, text, cause):
    table.write_text(text)
    with pytest.raises(Refused, match=cause):
        read(table)


def test_the_table_is_found_or_asked_for(tmp_path):
    with pytest.raises(Refused, match="no label table"):
        find_table(tmp_path)
    (tmp_path / "set").mkdir()
    for name in ("one.csv", "two.csv", "._labels.csv"):
        (tmp_path / "set" / name).touch()
    with pytest.raises(Refused, match="several tables"):
        find_table(tmp_path)
    (tmp_path / "set" / "Labels.CSV").touch()
    assert find_table(tmp_path).name == "Labels.CSV"


def test_about_a_fifth_of_patients_validate_and_each_site_has_its_own_pseudonyms():
    splits = [split_of(pseudonym(str(patient), b"site")) for patient in range(5000)]
    assert splits.count(Split.VALIDATION) / 5000 == pytest.approx(0.2, abs=0.02)
    assert pseudonym("1", b"site") != pseudonym("1", b"other site")
