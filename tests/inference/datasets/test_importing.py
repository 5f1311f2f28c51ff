import shutil

import pytest
from PIL import Image

from inference import pipeline
from inference.cache import Cache
from inference.datasets.importing import import_table, label_table
from inference.errors import Refused
from inference.examples import load_manifest, save_manifest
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
        "a.png,1,lesion,",
        "b.png,1,no_lesion,",
        "copy.png,2,lesion,",
        "cut.png,3,lesion,",
        "held.png,4,lesion,test",
    ]
    (folder / "labels.csv").write_text("\n".join(["file,patient,label,split", *rows]))
    return folder


def imported(files, into, task="phantom"):
    with label_table(files) as table:
        cache = Cache(files.parent / "cache")
        return import_table(table, TASKS[task], cache, files.parent / into, b"secret", lambda done, total: None)


def test_usable_studies_are_kept_and_the_others_named(files):
    result = imported(files, "one")
    assert result.classes == {"lesion": 1, "no_lesion": 1}
    assert len({(example.patient, example.split) for example in result.examples}) == 1
    assert [(row.line, row.file) for row in result.skipped] == [(4, "copy.png"), (5, "cut.png"), (6, "held.png")]
    assert "same pixels as the study on line 2" in result.skipped[0].reason


def test_pixels_with_two_labels_teach_neither(files):
    (files / "labels.csv").write_text("file,patient,label\na.png,1,lesion\ncopy.png,2,no_lesion\nb.png,3,lesion")
    result = imported(files, "one")
    assert [row.file for row in result.skipped] == ["a.png", "copy.png"]
    assert "another label on line 3" in result.skipped[0].reason


def test_a_dataset_for_another_task_is_refused(files):
    (files / "labels.csv").write_text("file,patient,label\na.png,1,tumor")
    with pytest.raises(Refused, match="No study can be used for brain-tumor"):
        imported(files, "one", "brain-tumor")


def test_the_same_pixels_are_prepared_once_and_go_with_their_last_user(files, tmp_path, monkeypatch):
    first = imported(files, "one")
    shutil.make_archive(tmp_path / "zipped" / "set", "zip", tmp_path, "files")
    monkeypatch.delattr(pipeline, "prepare")
    second = imported(tmp_path / "zipped", "two")
    assert [one.prepared.name for one in first.examples] == [one.prepared.name for one in second.examples]
    for folder, left in (("one", 2), ("two", 0)):
        Cache(tmp_path / "cache").remove_with(tmp_path / folder)
        assert len(list((tmp_path / "cache").iterdir())) == left


def test_a_manifest_moves_with_its_folder(files, tmp_path):
    save_manifest(tmp_path / "one" / "manifest.json", imported(files, "one").examples)
    (tmp_path / "one").rename(tmp_path / "moved")
    assert [example.prepared.exists() for example in load_manifest(tmp_path / "moved" / "manifest.json")] == [True] * 2
