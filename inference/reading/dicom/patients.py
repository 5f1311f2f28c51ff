"""Whose images these are."""

import re
from collections.abc import Sequence
from datetime import date

from inference.reading.candidates import printable
from inference.reading.dicom.frames import Frame
from inference.reading.dicom.tags import Tags
from inference.reading.wording import words
from inference.scans import Patient

_IDENTITY = ("PatientID", "PatientName", "PatientBirthDate")
_UNITS_A_YEAR = {"D": 365.25, "W": 52.18, "M": 12, "Y": 1, "": 1}
_MAX_AGE = 120
_LISTED = 10


def patient_of(tags: Tags) -> Patient:
    sex = tags.text("PatientSex").upper()[:1]
    return Patient(printable(tags.text("PatientID")), _name(tags), _age(tags), sex if sex in ("F", "M") else "")


def mixed_patients(frames: Sequence[Frame]) -> str:
    """A refusal that lists the patients, if the images are not all of one. An empty tag contradicts nothing."""
    distinct = {tuple(map(frame.tags.raw, _IDENTITY)): frame.tags for frame in frames if frame.is_image}.values()
    ids = {tags.text("PatientID") for tags in distinct}
    # Systems differ in letter case and in keeping middle names, so family and given name are compared.
    names = {tuple(words(_name(tags)).split("_")[1:-1][:2]) for tags in distinct}
    births = {_date(tags, "PatientBirthDate") for tags in distinct}
    if all(len([value for value in values if value]) <= 1 for values in (ids, names, births)):
        return ""
    people = sorted({_in_words(tags, with_birth=len(births) > 1 and len(ids) == 1) for tags in distinct})
    listed = "; ".join(people[:_LISTED]) + ("; and more" if len(people) > _LISTED else "")
    return f"The files are of {len(people)} different patients: {listed}. Send each patient's study on its own."


def _in_words(tags: Tags, *, with_birth: bool) -> str:
    born = f", born {_date(tags, 'PatientBirthDate')}" if with_birth else ""
    return f"{_name(tags) or 'no name'} (id {printable(tags.text('PatientID')) or 'none'}{born})"


def _name(tags: Tags) -> str:
    spelling = next(filter(None, tags.text("PatientName").split("=")), "")  # alphabetic, ideographic, phonetic
    return printable(" ".join(spelling.replace("^", " ").split()))


def study_date(tags: Tags) -> str:
    return day.strftime("%Y%m%d") if (day := _date(tags, "StudyDate")) else ""


def _date(tags: Tags, keyword: str) -> date | None:
    try:
        return date.fromisoformat(re.sub(r"\D", "", tags.text(keyword)))
    except ValueError:
        return None


def _age(tags: Tags) -> float | None:
    """The stated age comes first, because anonymizers keep it while they replace dates. They write 0 for unknown."""
    if match := re.fullmatch(r"(\d{1,3}) ?([DWMY]?)", tags.text("PatientAge").upper()):
        age = int(match[1]) / _UNITS_A_YEAR[match[2]]
    elif (born := _date(tags, "PatientBirthDate")) and (scanned := _date(tags, "StudyDate")) and born.year > 1901:
        age = (scanned - born).days / _UNITS_A_YEAR["D"]
    else:
        return None
    return round(age, 2) if 0 < age <= _MAX_AGE else None
