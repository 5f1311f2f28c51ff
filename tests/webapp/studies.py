"""Studies in any state, made without a worker."""

import numpy as np
from django.core.files.uploadedfile import SimpleUploadedFile

from inference.prepared import SIZE, Prepared
from inference.results import Finding, Outcome, Result
from webapp.studies import actions
from webapp.studies.models import Analysis, Study
from webapp.studies.pictures import save_heat

HOT = (2, 13)  # the row and column of the one hot patch, of 14 pixels a side


def upload(client, contents=(b"pixels",), key=None, **fields):
    files = [SimpleUploadedFile("IM0001", content) for content in contents]
    headers = {"Idempotency-Key": key} if key else {}
    return client.post("/api/v1/studies/", {"task": "chest-xray", "files": files, **fields}, headers=headers)


def finish(response, outcome):
    study = Study.objects.get(pk=response.json()["id"])
    actions.finish(Analysis.claim(study.latest_id), outcome)
    return Study.objects.get(pk=study.pk)


def scored(model=None, **scores):
    """A result with a threshold of 0.5 for each label, and inconclusive exactly there."""
    findings = tuple(
        Finding(label, score, 0.5, 0.9, 0.8, "present" if score > 0.5 else "absent" if score < 0.5 else "inconclusive")
        for label, score in sorted(scores.items(), key=lambda item: -item[1])
    )
    verdict = {"present": "finding", "absent": "normal", "inconclusive": "inconclusive"}[findings[0].call]
    return Result("done", None, scores, verdict, f"The verdict is {verdict}.", findings, model=model)


def analysed(client, result, **fields):
    """A study of its own files, with this result."""
    return finish(upload(client, [b"%d" % Study.objects.count()], **fields), Outcome(result))


def with_pictures(client, **outcome):
    """A study of two slices, of which the second has a mask along its top and one hot patch; and those slices."""
    images = np.random.default_rng(0).integers(256, size=(2, SIZE, SIZE), dtype=np.uint8)
    masks, heat = np.zeros_like(images, bool), np.zeros((2, 16, 16), np.float32)
    masks[1, :50], heat[1, *HOT] = True, 1
    files = {"prepared": "p.safetensors", "heat": "h.safetensors", "slices": 2}
    study = finish(upload(client), Outcome(scored(Mass=0.9, Edema=0.012), **files, **outcome))
    Prepared(images, masks).save(study.latest.prepared_file)
    save_heat(study.folder / study.latest.heat, heat)
    return study, images
