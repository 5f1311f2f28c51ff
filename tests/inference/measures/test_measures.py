import openpyxl
import pytest

from inference.cache import Cache
from inference.errors import Refused
from inference.measures.names import DESIKAN_THICKNESS, DESTRIEUX_THICKNESS, KNOWN, SUBCORTICAL_VOLUMES, canonical
from inference.pipeline import prepare_cached
from inference.prepared import Prepared
from inference.reading import read_study
from inference.scans import Patient, ScanKind

ASEG = """# Title Segmentation Statistics
# subjectname s1
# Measure EstimatedTotalIntraCranialVol, eTIV, Estimated Total Intracranial Volume, 1500000.5, mm^3
# ColHeaders  Index SegId NVoxels Volume_mm3 StructName normMean
  1  10  7010  7000.5  Left-Thalamus-Proper  90.1
"""
APARC = """# subjectname s1
# Measure Cortex, MeanThickness, Mean Thickness, 2.5, mm
# ColHeaders StructName NumVert SurfArea GrayVol ThickAvg ThickStd
cuneus  2000  1400  2900  1.941 0.4
"""


def study(folder, series=None, **files):
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text)
    return read_study([folder], ScanKind.MEASURES, series)


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("Left.Thalamus.Proper", "Left-Thalamus"),
        ("X3rd.Ventricle", "3rd-Ventricle"),
        ("IntraCranialVol", "eTIV"),
        ("lh_G_and_S_cingul-Ant_thickness", "lh_G&S_cingul-Ant_thickness"),
        ("lh_G.S_cingul.Ant_thickness", "lh_G&S_cingul-Ant_thickness"),
        ("LEFT HIPPOCAMPUS (mm3)", "Left-Hippocampus"),
        ("Grip Strength", "grip_strength"),
    ],
)
def test_a_measure_has_one_name(written, name):
    assert canonical(written) == name


def test_no_two_measures_share_a_name():
    assert all(canonical(name) == name for name in KNOWN)
    assert [len(set(names)) for names in (SUBCORTICAL_VOLUMES, DESIKAN_THICKNESS, DESTRIEUX_THICKNESS)] == [40, 68, 148]


def test_stats_files_and_a_row_of_demographics_are_one_study(tmp_path):
    read = study(tmp_path, aseg_stats=ASEG, lh_aparc_stats=APARC, person_csv="Age;Gender\n61,5;female")
    assert read.patient == Patient("s1", age=61.5, sex="F")
    prepared = Prepared.load(prepare_cached(read, ScanKind.MEASURES, Cache(tmp_path / "cache"), tmp_path / "out"))
    assert prepared.measures == {
        "age": 61.5,
        "sex": 0,
        "eTIV": 1500000.5,
        "Left-Thalamus": 7000.5,
        "lh_MeanThickness_thickness": 2.5,
        "lh_cuneus_thickness": 1.941,
    }


@pytest.mark.parametrize(
    "text",
    [
        "subject,Left-Caudate,eTIV,lh_cuneus_thickness\ns1,3836,1500,0",
        "Measure:volume Left-Caudate eTIV\n/data/subjects/s1/ 3836.0 1.5e6",
        "Measure:volume\ts1\nLeft-Caudate\t3836\neTIV\t1500000",
        '"","Left.Caudate","eTIV"\n"s1",3836,1500000',
        "eTIV,Measure:volume,Left-Caudate,Left-Putamen\n1500000,s1\0,3836,#DIV/0!\n1500000,Mean,3836,",
        "ID;Left-Caudate;ICV\ns1;3.836;1.500.000",
    ],
)
def test_a_table_is_read_as_its_tool_wrote_it(tmp_path, text):
    read = study(tmp_path, table_txt=text)
    assert (read.patient.id, read.measures) == ("s1", {"Left-Caudate": 3836, "eTIV": 1_500_000})


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a_csv": "subject,age,eTIV\ns1,60,1500\ns2,61,1400"}, "2 different people: s1; s2"),
        ({"a_csv": "subject,age,sex\ns2,60,F", "aseg_stats": ASEG}, "2 different people: s2; s1"),
        ({"a_csv": "age,eTIV\n60,1500\n61,1400"}, "no ids"),
        ({"a_csv": "subject,Left-Hippocampus\ns1,4.2"}, "Left-Hippocampus: 4.2 is outside .* looks like cm³"),
        ({"a_csv": "subject,lh_cuneus_thickness\ns1,1941"}, "outside 0.5 to 7 mm"),
        ({"a_csv": "subject,Left-vessel\ns1,-5"}, "outside 0 to"),
        ({"a_csv": "subject,age,eTIV\ns1,414,1500"}, "not an age"),
        ({"a_csv": "subject,age,eTIV\ns1,60,big"}, "not a number"),
        ({"a_csv": "subject,age,sex\ns1,60,F"}, "no measures"),
        ({"a_csv": "subject,eTIV\ns1,1200", "aseg_stats": ASEG}, "given twice"),
        ({"aseg_stats": ASEG[:-30]}, "cut short"),
        ({"a_png": "no table"}, "No table of measures"),
    ],
)
def test_a_study_that_cannot_be_right_is_refused(tmp_path, files, cause):
    with pytest.raises(Refused, match=cause):
        study(tmp_path, **files)


def test_a_workbook_is_a_study(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Measure", "Value"], ["Subject", "s1"], ["Age", 61], ["eTIV", 1.5e6], ["Left-Caudate", 3836.5]):
        book.active.append(row)
    book.save(tmp_path / "person.xlsx")
    assert study(tmp_path).measures == {"age": 61, "eTIV": 1.5e6, "Left-Caudate": 3836.5}


def test_one_of_several_visits_must_be_chosen(tmp_path):
    with pytest.raises(Refused, match="2 visits") as refusal:
        study(tmp_path, a_csv="subject,visit,age,eTIV\ns1,1,60,1500\ns1,2,62,1500")
    assert study(tmp_path, refusal.value.series[1].id).patient.age == 62
