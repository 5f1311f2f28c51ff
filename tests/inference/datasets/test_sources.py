import csv
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.datasets.archives import unpack_in_place
from inference.datasets.sources import list_path
from inference.errors import Refused
from inference.tables.cells import patient_key
from inference.tasks import TASKS

ROWS = [("a/1.png", "p 1", "Mass|Pleural_Thickening"), ("a/2.png", "p2", "No Finding")]
MEANING = [("a/1.png", "p 1", ("Mass", "Pleural_Thickening")), ("a/2.png", "p2", ())]


def make(folder, *empty, **texts):
    for name, text in (dict.fromkeys(empty, "") | texts).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return make(tmp_path_factory.mktemp("dataset"), "a/1.png", "a/2.png") / "labels.csv"


def read(path, task="chest-xray"):
    return [(row.file, patient_key(row.patient), row.labels) for row in list_path(path, TASKS[task]).entries]


def left_out(listing):
    return [(one.line, one.file, one.cause) for one in listing.skipped]


@given(
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    header=st.sampled_from([("file", "patient", "label"), ("Image Index", "Patient ID", " Finding Labels ")]),
    above=st.sampled_from([[], [["Chest films"], []]]),
    order=st.permutations(range(3)),
    typed=st.sampled_from([str, str.upper, lambda cell: f" {cell} ".replace("_", " ")]),
    named=st.sampled_from(["a/{}.png", "a\\{}.png", "A/{}.PNG", "{}.png", "{}", "C:\\scans\\a\\{}.png", "./a/{}.png"]),
)
def test_a_table_reads_the_same_however_it_was_saved(
    table, separator, encoding, newline, quoting, header, above, order, typed, named
):
    rows = [header, *((named.format(file[2]), typed(patient), typed(label)) for file, patient, label in ROWS)]
    with table.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=newline, quoting=quoting)
        writer.writerows([*above, *([row[i] for i in order] for row in rows), ["", "", ""]])
    assert read(table) == MEANING


def test_a_workbook_reads_as_its_text_would(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Labels")
    for row in (["Stages"], [], [None, "File", "Patient", "Label", "CDR"], [None, "1.png", 7.0, "MCI", 0.5]):
        sheet.append(row)
    book.save(make(tmp_path, "1.png", "~$stages.xlsx") / "stages.xlsx")
    assert read(tmp_path, "dementia-stage") == [("1.png", "7", ("CDR 0.5",))]
    (tmp_path / "stages.xlsx").write_bytes((tmp_path / "stages.xlsx").read_bytes()[:999])
    with pytest.raises(Refused, match="damaged"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("typed", "stage"),
    [
        ("0", "0"),
        ("0.0", "0"),
        ("0,5", "0.5"),
        (".5", "0.5"),
        ("cdr 0,50", "0.5"),
        ("CDR1", "1"),
        ("3", "2"),
        ("CDR 3", "2"),
    ],
)
def test_stages_may_be_typed_in_any_way(table, typed, stage):
    table.write_text(f"file;patient;label\na/1.png;p;{typed}")
    assert read(table, "dementia-stage")[0][2] == (f"CDR {stage}",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,patient\na/1.png,p", "columns file, patient and label"),
        ("file,patient,label\n", "no rows"),
        ("file,patient,label,Label\na/1.png,p,Mass,Edema", "more than one column"),
        ("file,patient,label\na/1.png,p,Mas", "Line 2: “Mas” is not a label"),
        ("file,patient,label\na/1.png,p,-Mass", "“-Mass” is not a label"),
        ("file,patient,label\na/1.png,p,Mass?", "is not a label"),
        ("file,patient,label,split\na/1.png,p,Mass,3", "“3” is not a split"),
        ("file,patient,label\na/1.png,p,Mass|No Finding", "beside a finding"),
        ("file,patient,label\na/1.png,p,Mass,Edema", "Line 2 of labels.csv has more cells"),
        ("file,patient,label\na/1.png,p,Mass\na/1.png,q,Mass", "another patient or label on line 2"),
        ('file,patient,label,note\na/1.png,p,Mass,"open\na/2.png,q,Mass,\n', "Close its quote"),
    ],
)
def test_a_wrong_table_is_refused_with_its_line(table, text, cause):
    table.write_text(text)
    with pytest.raises(Refused, match=cause):
        read(table)


def test_each_unmatched_row_and_file_is_named(tmp_path):
    rows = ["yes/1.png,yes", "yes/2.png,yes", "1.png,no", "../outside.png,no", "no/3.png,", ",no", "yes/1.png,yes"]
    make(tmp_path, "outside.png", "set/yes/1.png", "set/no/1.png", "set/no/2.png", "set/no/3.png", "set/README.md")
    listing = list_path(
        make(tmp_path / "set", **{"labels.csv": "\n".join(["file,label", *rows])}), TASKS["brain-tumor"]
    )
    assert [entry.file for entry in listing.entries] == ["yes/1.png"]
    assert sorted(left_out(listing)) == [
        (0, "no/1.png", "unmatched file"),
        (0, "no/2.png", "unmatched file"),
        (3, "yes/2.png", "unmatched row"),
        (4, "1.png", "unmatched row"),
        (5, "../outside.png", "unmatched row"),
        (6, "no/3.png", "ineligible"),
        (7, "", "unmatched row"),
        (8, "yes/1.png", "duplicate"),
    ]


def test_the_nih_layout_is_read_as_it_comes(tmp_path):
    tables = {
        "Data_Entry_2017.csv": "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,"
        "OriginalImage[Width,Height],\n1_0.png,Hernia|Mass,0,1,058Y,M,2682,2749,\n2_0.png,No Finding,0,2,414,F,1,1,\n",
        "BBox_List_2017.csv": "Image Index,Finding Label,Bbox [x,y,w,h]\n1_0.png,Mass,1,2,3,4\n",
    }
    listing = list_path(
        make(tmp_path, "images_001/images/1_0.png", "images_002/images/2_0.png", **tables), TASKS["chest-xray"]
    )
    assert [(one.labels, one.age, one.sex) for one in listing.entries] == [
        (("Mass", "Hernia"), 58, "M"),
        ((), None, "F"),
    ]
    assert "Line 3: “414” is not an age" in listing.notes[-1]


def test_the_table_is_found_or_asked_for(tmp_path):
    with pytest.raises(Refused, match="No labels were found"):
        read(tmp_path)
    make(tmp_path / "set", "1.png", **dict.fromkeys(["one.csv", "two.csv", "._labels.csv"], "file,label\n1.png,Mass"))
    with pytest.raises(Refused, match="several label tables"):
        read(tmp_path)
    make(tmp_path / "set", **{"Labels.CSV": "file,label\n1.png,Edema"})
    assert read(tmp_path) == [("1.png", "", ("Edema",))]


def test_class_folders_give_labels_and_splits(tmp_path):
    names = [
        "Training/notumor/1.jpg",
        "Training/glioma_tumor/p/1.dcm",
        "Testing/no/2.hdr",
        "Testing/no/2.img",
        "pred/3.jpg",
    ]
    listing = list_path(make(tmp_path, *(f"glioma/{name}" for name in names)), TASKS["tumor-type"])
    assert [(one.paths[-1].name, len(one.paths), *one.labels, one.mark) for one in listing.entries] == [
        ("2.img", 2, "no_tumor", "test"),
        ("p", 1, "glioma", "train"),
        ("1.jpg", 1, "no_tumor", "train"),
    ]
    assert left_out(listing) == [(0, "glioma/pred/3.jpg", "unmatched file")]


def test_bids_gives_a_study_for_each_session(tmp_path):
    scans = [
        "sub-01/ses-a/anat/sub-01_ses-a_run-1_T1w.nii.gz",
        "sub-01/ses-a/anat/sub-01_ses-a_run-2_T1w.nii.gz",
        "sub-01/ses-a/func/sub-01_ses-a_bold.nii.gz",
        "sub-01/ses-b/anat/sub-01_ses-b_T1w.nii.gz",
        "sub-02/anat/sub-02_T1w.nii",
        "sub-04/anat/sub-04_T1w.nii",
        "derivatives/sub-03/anat/sub-03_T1w.nii",
    ]
    tables = {
        "participants.tsv": "participant_id\tage\tsex\tdiagnosis\nsub-01\t70\tF\tCN\n2\tn/a\tM\tAD\n3\t80\tF\tAD\n",
        "sub-01/sub-01_sessions.tsv": "session_id\tage\tdiagnosis\nses-a\tn/a\tn/a\nses-b\t73\tMCI\n",
    }
    listing = list_path(make(tmp_path, *scans, **tables), TASKS["alzheimer"])
    assert [(one.patient, one.paths, *one.labels, one.age) for one in listing.entries] == [
        ("sub-01", (tmp_path / scans[0],), "CN", 70),
        ("sub-01", (tmp_path / scans[3],), "MCI", 73),
        ("sub-02", (tmp_path / scans[4],), "AD", None),
    ]
    assert left_out(listing) == [(0, "sub-04", "unmatched file"), (4, "3", "unmatched row")]


@pytest.mark.parametrize("wrapping", ["", "export/mydata"])
def test_a_zip_beside_its_table_is_unpacked_once(tmp_path, wrapping):
    files = make(tmp_path / "files" / wrapping, **{"labels.csv": "file,label\nimages/1.png,Mass"})
    with zipfile.ZipFile(files / "all.zip", "w") as archive:
        archive.writestr("images/1.png", "")
    unpack_in_place(tmp_path / "files")
    unpack_in_place(tmp_path / "files")
    assert read(tmp_path / "files") == [("all.zip/images/1.png", "", ("Mass",))]


def test_a_nul_inside_a_cell_is_dropped(tmp_path):
    files = make(tmp_path, **{"labels.csv": "file,patient,label\n1.png,p\x001,Mass", "1.png": ""})
    assert read(files) == [("1.png", "p1", ("Mass",))]
