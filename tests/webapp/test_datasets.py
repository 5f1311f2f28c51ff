"""From an upload to a dataset, with the child's own functions called in this process."""

import io
import json
import uuid

import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from pydantic import validate_call
from pydantic_core import to_json

from inference import pipeline, preprocessing
from inference.examples import Split, load_manifest
from inference.prepared import Prepared
from tests.inference.datasets.pictures import ALTERATIONS, picture
from webapp.datasets import actions
from webapp.datasets.models import UNDER_WAY, Dataset
from webapp.enrollments.models import Enrollment
from webapp.errors import Conflict
from webapp.global_models.models import Measurement
from webapp.global_models.serving import served_version
from webapp.studies.models import Analysis, Label, Study
from workers.app import app
from workers.children import importer
from workers.supervision import Child, ChildDied

API = "/api/v1/datasets/"


@pytest.fixture(autouse=True)
def _site(monkeypatch, settings, tmp_path):
    settings.HOME = type(settings.HOME)(tmp_path / "home")
    settings.HOME.create("site")
    app.loader.import_default_modules()

    def call(self, name, arguments, progress, **_):
        return json.loads(to_json(validate_call(getattr(importer, name))(progress, **json.loads(to_json(arguments)))))

    monkeypatch.setattr(Child, "call", call)
    # The pictures are no films, and SAM has tests of its own.
    monkeypatch.setattr(preprocessing, "warm", lambda: None)
    monkeypatch.setattr(pipeline, "prepare_study", lambda study, *_: Prepared.of_measures(study.measures))


def worked(admin, response):
    assert response.status_code in (200, 202), response.json()
    for dataset in Dataset.objects.filter(status__in=UNDER_WAY):
        app.tasks[dataset.task_name].run(dataset.pk)
    return admin.get(f"{API}{response.json()['id']}/").json()


def png(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def send(admin, files, **fields):
    fields = fields if "extends" in fields else {"name": "Films", "task": "chest-xray", **fields}
    uploads = [SimpleUploadedFile("file", content) for content in files.values()]
    return admin.post(API, {"files": uploads, "paths": list(files), **fields})


def films(seeds, split="", patient="p", alter=lambda image: image):
    rows = [
        f"{seed}.png,{patient and patient + str(seed)},{'Mass' if seed % 2 else 'No Finding'},{split}" for seed in seeds
    ]
    table = "\n".join(["file,patient,label,split", *rows]).encode()
    return {"labels.csv": table} | {f"{seed}.png": png(alter(picture(seed))) for seed in seeds}


def imported(admin, files, **fields):
    return worked(admin, send(admin, files, confirm=True, **fields))


def examples(dataset):
    return load_manifest(Dataset.objects.get(pk=dataset["id"]).manifest)


def prepared_files():
    return list(settings.HOME.path.rglob("*.safetensors"))


def start_run(dataset):
    return Enrollment.objects.create(
        id=uuid.uuid4(), plan={}, status="enrolled", run_status="running", dataset_id=dataset["id"]
    )


def test_a_preview_says_what_would_be_imported_and_prepares_nothing(admin):
    files = films(range(16))
    files |= {
        "1.png": files["3.png"],
        "2.png": files["2.png"][:99],
        "<b>.png": b"",
        "6.png": png(ALTERATIONS["flipped"](picture(4))),
    }
    del files["0.png"]
    preview = worked(admin, send(admin, files))
    assert (preview["status"], preview["can_train"], preview["enough_patients"]) == ("previewed", False, True)
    assert (preview["studies"], preview["patients"], preview["near_duplicates"]) == (13, 12, 1)
    assert preview["classes"] == {"Mass": 7, "No Finding": 6}
    assert preview["skipped"] == {"unmatched row": 1, "unreadable": 1, "duplicate": 1, "unmatched file": 1}
    skipped = admin.get(f"{API}{preview['id']}/skipped/", {"cause": "unreadable"}).json()["results"]
    assert [(one["line"], one["file"]) for one in skipped] == [(4, "2.png")]
    assert "&lt;b&gt;.png" in admin.get(f"/datasets/{preview['id']}/").text
    assert not prepared_files()

    dataset = worked(admin, admin.post(f"{API}{preview['id']}/confirm/"))
    assert (dataset["status"], dataset["can_train"], dataset["splits"]) == ("ready", True, preview["splits"])
    assert [example.prepared.exists() for example in examples(dataset)] == [True] * 13
    assert admin.post(f"{API}{preview['id']}/confirm/").status_code == 409


@pytest.mark.parametrize("confirm", [False, True])
def test_discarding_or_deleting_leaves_no_file(admin, confirm, django_capture_on_commit_callbacks):
    dataset = worked(admin, send(admin, films(range(3)), confirm=confirm))
    assert not dataset["enough_patients"]
    if confirm:
        imported(admin, films([4]), extends=dataset["id"])
    with django_capture_on_commit_callbacks(execute=True):
        assert admin.delete(f"{API}{dataset['id']}/").status_code == 204
    assert (list((settings.HOME / "datasets").iterdir()), prepared_files(), Dataset.objects.count()) == ([], [], 0)


def test_studies_without_ids_wait_for_the_admins_word(admin):
    preview = imported(admin, films(range(3), patient=""))
    assert (preview["status"], preview["unidentified"]) == ("previewed", 3)
    assert "different person" in admin.post(f"{API}{preview['id']}/confirm/").json()["detail"]
    assert worked(admin, admin.post(f"{API}{preview['id']}/confirm/", {"distinct_patients": True}))["patients"] == 3


def test_a_dataset_with_nothing_to_use_is_refused_with_its_reasons(admin):
    dataset = imported(admin, {"labels.csv": b"file,label\n1.png,Mass"})
    assert (dataset["status"], dataset["skipped"]) == ("refused", {"unmatched row": 1})


@pytest.mark.parametrize("fields", [{}, {"name": "A"}, {"name": "A", "task": "chest-xray"}, {"from_studies": True}])
def test_an_incomplete_request_is_refused(admin, fields):
    assert (admin.post(API, fields).status_code, Dataset.objects.count()) == (400, 0)


def test_a_dataset_grows_and_nobody_moves(admin):
    dataset = imported(admin, films(range(4), "test"))
    before = examples(dataset)
    files = films([3, 4, 5]) | {"4.png": png(ALTERATIONS["cropped"](picture(0)))}
    preview = worked(admin, send(admin, files, extends=dataset["id"]))
    assert (preview["studies"], preview["skipped"], examples(dataset)) == (2, {"duplicate": 1}, before)
    assert send(admin, files, extends=dataset["id"]).status_code == 409
    assert worked(admin, admin.post(f"{API}{preview['id']}/confirm/"))["status"] == "added"
    *earlier, copy, _ = examples(dataset)
    assert (earlier, copy.split, copy.patient) == (before, Split.TEST, before[0].patient)
    assert [admin.get(f"{API}{dataset['id']}/").json()[name] for name in ("studies", "patients")] == [6, 5]
    admin.delete(f"{API}{preview['id']}/")
    assert examples(dataset) == before


def test_a_later_dataset_keeps_the_splits_of_patients_and_of_pictures(admin):
    first = imported(admin, films(range(4), "val"))
    copies = imported(admin, films(range(4), "test", "other", ALTERATIONS["resized"]))
    assert (copies["status"], copies["skipped"]) == ("refused", {"between splits": 4})
    admin.delete(f"{API}{first['id']}/")
    later = imported(admin, films(range(4), alter=lambda image: image.rotate(90)))
    assert later["splits"] == {"train": 0, "validation": 4, "test": 0}


def test_a_dataset_does_not_change_under_a_run(admin):
    dataset = imported(admin, films(range(2)))
    addition = worked(admin, send(admin, films([5]), extends=dataset["id"]))
    confirmed = admin.post(f"{API}{addition['id']}/confirm/")
    run = start_run(dataset)
    assert (worked(admin, confirmed)["status"], len(examples(dataset))) == ("previewed", 2)
    assert admin.post(f"{API}{addition['id']}/confirm/").status_code == 409
    run.delete()
    worked(admin, admin.post(f"{API}{addition['id']}/confirm/"))
    start_run(dataset)
    assert (len(examples(dataset)), admin.delete(f"{API}{addition['id']}/").status_code) == (3, 409)


def test_an_outdated_dataset_is_prepared_anew_with_its_additions(admin):
    dataset = imported(admin, films(range(2)))
    imported(admin, films([5]), extends=dataset["id"])
    before = examples(dataset)
    Dataset.objects.update(preprocessing=0)
    assert admin.get(f"{API}{dataset['id']}/").json()["needs_retry"]
    again = worked(admin, admin.post(f"{API}{dataset['id']}/retry/"))
    assert (again["status"], again["needs_retry"], examples(dataset)) == ("ready", False, before)


def test_a_study_that_twice_ends_the_reader_is_skipped(admin, monkeypatch):
    call = Child.call

    def crashing(self, name, arguments, progress, **_):
        if not arguments["fatal"]:
            progress(1, 3)
            raise ChildDied("It crashed.")
        return call(self, name, arguments, progress)

    monkeypatch.setattr(Child, "call", crashing)
    dataset = imported(admin, films(range(3)))
    assert (dataset["studies"], Dataset.objects.get().skips.get().reason) == (2, "It crashed.")


def test_a_table_of_measures_tells_which_most_people_have(admin):
    rows = [f"s{n},{20 + n},F,{1400 + n},{4000 if n else ''},{3000 if n > 1 else ''}" for n in range(10)]
    table = "\n".join(["subject,age,sex,eTIV,Left-Hippocampus,Left-Caudate", *rows, "ageless,,F,1500"])
    dataset = imported(admin, {"people.csv": table.encode()}, task="brain-age")
    assert (dataset["measures"], dataset["classes"]) == (["Left-Hippocampus", "age", "eTIV", "sex"], {})
    assert [(one.age, one.sex, one.labels) for one in examples(dataset)] == [(20 + n, "F", ()) for n in range(10)]


def labeled(user, seed, task="chest-xray", label="Mass"):
    study = Study.objects.create(uploader=user, idempotency_key=str(seed), patient_id=f"p{seed}", age=50, sex="M")
    (study.folder / "files").mkdir(parents=True)
    picture(seed).save(study.folder / "files" / "film.png")
    study.latest = Analysis.objects.create(study=study, task=task, status="done")
    study.save()
    Label.objects.create(study=study, task=task, analysis=study.latest, labels=[label], clinician=user)
    return study


def test_labeled_studies_make_a_dataset_and_leave_it_when_deleted(admin):
    assert send(admin, {}, from_studies=True).status_code == 409
    first, second = labeled(admin.user, 1), labeled(admin.user, 2)
    dataset = imported(admin, {}, from_studies=True)
    labeled(admin.user, 3)
    assert imported(admin, {}, from_studies=True, extends=dataset["id"])["studies"] == 1
    gone, *kept = examples(dataset)
    assert (gone.labels, gone.age, gone.sex) == (("Mass",), 50, "M")

    assert admin.delete(f"/api/v1/studies/{first.pk}/").status_code == 204
    row = Dataset.objects.get(pk=dataset["id"])
    assert (examples(dataset), row.studies, row.batch.thumbnails()[0].any()) == (kept, 2, False)
    assert gone.prepared.name not in {file.name for file in prepared_files()}
    start_run(dataset)
    assert (admin.delete(f"/api/v1/studies/{second.pk}/").status_code, examples(dataset)) == (409, kept)


def test_a_preview_is_made_again_without_a_deleted_study(admin):
    first, _ = labeled(admin.user, 1), labeled(admin.user, 2)
    preview = worked(admin, send(admin, {}, from_studies=True))
    admin.delete(f"/api/v1/studies/{first.pk}/")
    again = worked(admin, admin.get(f"{API}{preview['id']}/"))
    assert (preview["studies"], again["studies"], again["status"]) == (2, 1, "previewed")


def test_a_dataset_may_lose_its_last_study(admin):
    study = labeled(admin.user, 1, "phantom", "lesion")
    dataset = imported(admin, {}, task="phantom", from_studies=True)
    admin.delete(f"/api/v1/studies/{study.pk}/")
    assert (dataset["studies"], examples(dataset), prepared_files()) == (1, [], [])


def test_a_changed_label_leaves_the_dataset_and_the_next_addition_takes_it(admin):
    corrected, undone, same = (f"/api/v1/studies/{labeled(admin.user, seed).pk}/label/" for seed in range(3))
    dataset = imported(admin, {}, from_studies=True)
    run = start_run(dataset)
    assert admin.post(same, {"labels": "Mass"}).status_code == 200
    assert [admin.post(corrected, {"labels": "Edema"}).status_code, admin.delete(undone).status_code] == [409, 409]
    run.delete()
    assert [admin.post(corrected, {"labels": "Edema"}).status_code, admin.delete(undone).status_code] == [200, 204]
    assert len(examples(dataset)) == len(list(Dataset.objects.get().folder.rglob("*.safetensors"))) == 1
    imported(admin, {}, from_studies=True, extends=dataset["id"])
    assert [one.labels for one in examples(dataset)] == [("Mass",), ("Edema",)]


def test_a_skipped_study_can_be_added_later(admin):
    film = labeled(admin.user, 1).folder / "files" / "film.png"
    labeled(admin.user, 2)
    film.write_bytes(b"")
    dataset = imported(admin, {}, from_studies=True)
    picture(1).save(film)
    assert (dataset["studies"], imported(admin, {}, from_studies=True, extends=dataset["id"])["studies"]) == (1, 1)


def test_a_labeled_table_has_its_own_age_and_the_typed_sex(admin):
    study = labeled(admin.user, 1, "brain-age")
    Label.objects.update(labels=[])
    (study.folder / "files" / "film.png").unlink()
    (study.folder / "files" / "one.csv").write_text("subject,age,eTIV,Left-Hippocampus\np1,70,1500000,3500\n")
    (example,) = examples(imported(admin, {}, task="brain-age", from_studies=True))
    measures = Prepared.load(example.prepared).measures
    assert (example.age, example.sex, measures["age"], measures["sex"]) == (70, "M", 70, 1)


def test_a_placeholder_id_is_nobodys_but_a_table_may_count_from_zero(admin):
    table = b"file,patient,label\n0.png,ANON,Mass\n1.png,Anonymous,Mass\n2.png,0,Mass\n3.png,0,Mass"
    preview = worked(admin, send(admin, films(range(4)) | {"labels.csv": table}))
    assert (preview["unidentified"], preview["patients"]) == (2, 3)


def test_nothing_is_deleted_under_a_check_of_that_tasks_model(admin):
    study = labeled(admin.user, 1)
    paths = [f"/api/v1/studies/{study.pk}/", f"{API}{imported(admin, {}, from_studies=True)['id']}/"]
    Measurement.objects.create(version=served_version("chest-xray"), pending=True)
    assert [admin.delete(path).status_code for path in paths] == [409, 409]
    Measurement.objects.update(version=served_version("brain-tumor"))
    assert [admin.delete(path).status_code for path in paths] == [204, 204]


def test_a_dataset_that_has_just_been_deleted_is_a_conflict():
    with pytest.raises(Conflict, match="just been deleted"):
        actions.delete(Dataset(name="Gone", task="chest-xray"))
