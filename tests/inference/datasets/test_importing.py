import pytest
from PIL import Image

from inference import pipeline
from inference.cache import Cache
from inference.datasets.importing import import_path
from inference.errors import Refused
from inference.examples import Split, load_manifest, save_manifest
from inference.phantoms import draw_phantom
from inference.tasks import TASKS


@pytest.fixture
def files(tmp_path):
    folder = tmp_path / "files"
    folder.mkdir()
    for name, seed in (("a", 0), ("b", 1), ("copy", 0), ("held", 2)):
        Image.fromarray(draw_phantom(seed, lesion=False)).save(folder / f"{name}.png")
    (folder / "cut.png").write_bytes((folder / "b.png").read_bytes()[:200])
    rows = [
        "a.png,1,lesion,,058Y,F,north",
        "b.png,1,no_lesion,,414,,north",
        "copy.png,2,lesion,",
        "cut.png,3,lesion,",
        "held.png,4,lesion,test,70,male,south",
    ]
    (folder / "labels.csv").write_text("\n".join(["file,patient,label,split,age,sex,Ward", *rows]))
    return folder


def imported(files, into, task="phantom", **options):
    return import_path(files, TASKS[task], Cache(files.parent / "cache"), files.parent / into, b"secret", **options)


def test_usable_studies_are_kept_and_the_others_named(files):
    result = imported(files, "one")
    first, second, held = result.examples
    assert result.classes == {"lesion": 2, "no_lesion": 1}
    assert (first.patient, first.split) == (second.patient, second.split)
    assert held.split is Split.TEST is not first.split
    assert [(one.age, one.sex, one.slices) for one in result.examples] == [(58, "F", 1), (None, "", 1), (70, "M", 1)]
    assert result.column("ward") == ["north", "north", "south"]
    assert [(row.line, row.cause) for row in result.skipped] == [(4, "duplicate"), (5, "unreadable")]
    assert "copy of a.png (line 2)" in result.skipped[0].reason


def test_pixels_with_two_labels_teach_neither(files):
    (files / "labels.csv").write_text("file,patient,label\na.png,1,lesion\ncopy.png,2,no_lesion\nb.png,3,lesion")
    result = imported(files, "one")
    assert [row.file for row in result.skipped if row.cause == "duplicate"] == ["a.png", "copy.png"]
    assert "has another label" in result.skipped[0].reason


def test_a_dataset_for_another_task_is_refused(files):
    (files / "labels.csv").write_text("file,patient,label\na.png,1,tumor")
    with pytest.raises(Refused, match="No study can be used"):
        imported(files, "one", "brain-tumor")


def test_studies_without_ids_need_a_confirmation(files):
    (files / "labels.csv").write_text("file,label\na.png,lesion\nb.png,lesion")
    with pytest.raises(Refused, match="2 studies have no patient id"):
        imported(files, "one")
    assert len({one.patient for one in imported(files, "one", distinct_patients=True).examples}) == 2


def test_the_same_pixels_are_prepared_once_and_go_with_their_last_user(files, tmp_path, monkeypatch):
    first = imported(files, "one")
    monkeypatch.delattr(pipeline, "prepare")
    second = imported(files, "two")
    assert [one.prepared.name for one in first.examples] == [one.prepared.name for one in second.examples]
    for folder, left in (("one", 3), ("two", 0)):
        Cache(tmp_path / "cache").remove_with(tmp_path / folder)
        assert len(list((tmp_path / "cache").iterdir())) == left


def test_a_manifest_moves_with_its_folder(files, tmp_path):
    save_manifest(tmp_path / "one" / "manifest.json", imported(files, "one").examples)
    (tmp_path / "one").rename(tmp_path / "moved")
    assert [example.prepared.exists() for example in load_manifest(tmp_path / "moved" / "manifest.json")] == [True] * 3
