import pytest

from inference.reading import read_study
from inference.reading.sequences import Timing, named_purpose, weighting_of
from inference.scans import ScanKind, Weighting
from tests.inference.reading.studies import FILM, film, refusal, series, write

T1, MRI, CHEST = ScanKind.BRAIN_T1, ScanKind.BRAIN_MRI, ScanKind.CHEST_FILM


def used(study):
    (one,) = (one for one in study.series if one.used)
    return one.description


def test_each_task_takes_its_series_and_a_clinician_may_take_another(tmp_path):
    names = ["3-Plane Loc", "Ax T2 FLAIR", "Sag T1 BRAVO", "Ax DWI", "Sag T1 BRAVO +C"]
    write(tmp_path, [one for n, name in enumerate(names) for one in series(SeriesNumber=n, SeriesDescription=name)])
    study = read_study([tmp_path], T1)
    assert (used(study), used(read_study([tmp_path], MRI))) == (names[2], names[4])
    assert [one.usable for one in study.series] == [False, True, True, False, True]
    chosen = read_study([tmp_path], T1, study.series[1].id)
    assert used(chosen) == names[1]
    assert "FLAIR" in chosen.warnings[0]
    refusal(tmp_path, "diffusion", T1, series=study.series[3].id)
    refusal(tmp_path, "no series with that id", T1, series="other")
    refusal(tmp_path, "needs a frontal chest X-ray", CHEST)
    refusal(tmp_path, "phantom", ScanKind.PHANTOM)


def test_the_frontal_film_of_the_newest_examination_is_used(tmp_path):
    views = [("LL", "20240101"), ("AP", "20240101"), ("PA", "20190101")]
    films = [film(FILM + n, ViewPosition=v, SeriesDescription=v, StudyDate=day) for n, (v, day) in enumerate(views)]
    for number, one in enumerate(films):
        one.SeriesInstanceUID = f"1.2.{number}"
    study = read_study([write(tmp_path, films)], CHEST)
    assert (used(study), len(study.scan.images)) == ("AP", 1)
    assert "several dates" in study.warnings[0]
    refusal(tmp_path, "radiograph", MRI)


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"ViewPosition": "LATERAL"}, "lateral"),
        ({"SeriesDescription": "Thorax seitlich"}, "lateral"),
        ({"PatientOrientation": ["A", "F"]}, "lateral"),
        ({"BodyPartExamined": "ABDOMEN"}, "abdomen"),
        ({"BodyPartExamined": "SKULL"}, "head"),
        ({"StudyDescription": "Genou gauche"}, "knee"),
        ({"PatientSpeciesDescription": "Canine"}, "animal"),
        ({"Modality": "CT"}, "CT scan"),
        ({"Modality": "MG"}, "mammogram"),
        ({"BodyPartExamined": "TORAX", "SeriesDescription": "PA and lateral"}, None),
        ({"BodyPartExamined": "PORT CHEST", "PatientSpeciesDescription": "Homo sapiens"}, None),
        ({"Modality": "OT", "StudyDescription": "Rx Tórax"}, None),
        ({"Modality": "", "BodyPartExamined": "UNKNOWN"}, None),
    ],
)
def test_a_films_tags(tmp_path, tags, reason):
    write(tmp_path, [film(**tags)])
    if reason:
        refusal(tmp_path, reason, CHEST)
    else:
        assert read_study([tmp_path], CHEST).series[0].used


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"BodyPartExamined": "KNEE"}, "knee"),
        ({"BodyPartExamined": "CSPINE"}, "spine"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]}, "mosaic"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "P"]}, "phase"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "localizer"),
        ({"ScanningSequence": ["EP", "SE"]}, "echo-planar"),
        ({"SequenceName": "*ep_b1000t"}, "diffusion"),
        ({"BodyPartExamined": "CSPINE", "SeriesDescription": "Brain T1"}, None),
        ({"BodyPartExamined": "NECK", "ProtocolName": "BRAIN DTI"}, None),
        ({"StudyDescription": "MRT Schädel und HWS"}, None),
    ],
)
def test_an_mri_s_tags(tmp_path, tags, reason):
    write(tmp_path, series(**tags)[:1])
    if reason:
        refusal(tmp_path, reason, MRI)
    else:
        assert read_study([tmp_path], MRI).series[0].used


@pytest.mark.parametrize(
    ("name", "timing", "agent", "weighting"),
    [
        ("t1_mprage_sag_p2_iso", (), "", Weighting.T1),
        ("Ax T1 FLAIR", (), "NONE", Weighting.T1),
        ("Ax FSPGR pre", (), "Dotarem", Weighting.T1),
        ("sT1W_3D_TFE", (), "Gadovist", Weighting.T1_CONTRAST),
        ("t1_se_tra_KM", (), "", Weighting.T1_CONTRAST),
        ("t2_tirm_tra_dark-fluid", (), "", Weighting.FLAIR),
        ("T2W_TSE", (), "Gadovist", Weighting.T2),
        ("", (2300, 3, 900, True), "", Weighting.T1),
        ("", (500, 12, 0, False), "", Weighting.T1),
        ("", (9000, 100, 2500, False), "", Weighting.FLAIR),
        ("", (700, 20, 0, True), "", Weighting.T2),
        ("", (2500, 20, 0, False), "", Weighting.PD),
        ("Series 4", (), "", Weighting.UNKNOWN),
    ],
)
def test_weighting(name, timing, agent, weighting):
    assert weighting_of(name, Timing(*timing or (0, 0, 0, False)), agent) is weighting
    assert not named_purpose(name)
