"""Which files `wardround upload` sends as one study. tests/end_to_end sends them."""

import zipfile

import nibabel
import pytest

from inference.errors import Refused
from inference.scans import ScanKind
from tests.end_to_end.installations import phantom
from tests.inference.reading.studies import AFFINE, HEAD, film, write
from workers.uploading.finding import find_studies
from workers.uploading.sending import Site


def found(folder, kind, **options):
    studies = find_studies([folder], kind, **{"whole": False} | options)
    return [[file.relative_to(folder).as_posix() for file in study.files] for study in studies]


@pytest.fixture
def pictures(tmp_path):
    (tmp_path / "stack").mkdir()
    for name in ("10.png", "2.png", "._2.png", "stack/a.png", "stack/b.png"):
        (tmp_path / name).write_bytes(phantom(1, True))
    (tmp_path / "labels.csv").write_text("file,label")
    return tmp_path


def test_each_picture_is_a_study_and_what_is_left_out_is_named(pictures, capsys):
    assert found(pictures, ScanKind.BRAIN_MRI) == [["2.png"], ["10.png"], ["stack/a.png"], ["stack/b.png"]]
    assert "labels.csv" in capsys.readouterr().err


def test_loose_pictures_are_one_study_where_a_task_takes_a_stack_or_the_user_says_so(pictures):
    assert found(pictures, ScanKind.BRAIN_T1) == [["2.png", "10.png"], ["stack/a.png", "stack/b.png"]]
    assert found(pictures / "stack", ScanKind.BRAIN_T1) == [["a.png", "b.png"]]
    assert found(pictures / "stack", ScanKind.BRAIN_MRI, whole=True) == [["a.png", "b.png"]]


def test_dicom_files_go_by_their_study_wherever_they_lie(tmp_path):
    write(tmp_path / "series-1", [film(StudyInstanceUID="1.1"), film(StudyInstanceUID="1.2")])
    write(tmp_path / "series-2", [film(StudyInstanceUID="1.1")])
    assert found(tmp_path, ScanKind.CHEST_FILM) == [["series-1/0", "series-2/0"], ["series-1/1"]]


def test_either_half_of_a_pair_brings_the_other(tmp_path):
    for name in ("a.hdr", "a.img"):
        (tmp_path / name).touch()
    (study,) = find_studies([tmp_path / "a.hdr", tmp_path / "a.img"], ScanKind.BRAIN_T1, whole=False)
    assert [file.name for file in study.files] == ["a.hdr", "a.img"]


def test_a_path_without_a_study_is_refused(tmp_path):
    for path, cause in ((tmp_path, "holds no study"), (tmp_path / "missing", "There is no")):
        with pytest.raises(Refused, match=cause):
            find_studies([path], ScanKind.BRAIN_T1, whole=False)


def test_nothing_is_sent_in_the_clear_to_another_machine(monkeypatch):
    monkeypatch.delattr("httpx.Client")  # so that no request can be made
    with pytest.raises(Refused, match="https://"):
        Site("http://site.invalid", "token", None)


def test_volumes_and_zips_beside_dicom_are_studies_and_previews_are_named(tmp_path, capsys):
    write(tmp_path / "all" / "dicom", [film()])
    nibabel.Nifti1Pair(HEAD, AFFINE).to_filename(tmp_path / "all" / "head.hdr")
    zipfile.ZipFile(tmp_path / "all" / "more.zip", "w").close()
    (tmp_path / "all" / "preview.png").write_bytes(phantom(1, True))
    assert found(tmp_path, ScanKind.BRAIN_MRI) == [["all/head.hdr", "all/head.img"], ["all/more.zip"], ["all/dicom/0"]]
    assert "preview.png" in capsys.readouterr().err
