"""One person's tables as a study."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from inference.errors import Refused
from inference.limits import MAX_VISITS
from inference.measures.joining import join, merged, read_sheets
from inference.measures.names import AGE, SEX
from inference.measures.records import Record
from inference.reading.candidates import fingerprint, printable
from inference.scans import Patient, Series, Slices, Study
from inference.tables.cells import patient_key

_LISTED = 10


def read_person(paths: Sequence[Path], series: str | None) -> Study:
    """Each of several visits is a series, and `series` is the id of the one to use."""
    sheets, _ = read_sheets(paths, by_folder=False)
    visits, unmatched = join(sheets)
    if len(visits) == 1 and len({record.file for record in unmatched}) == len(unmatched):
        # A file of one row that names nobody is about the same person as the others.
        visits = [merged(visits[0], (one for one in unmatched if not one.person or not visits[0].person))]
        unmatched = [record for record in unmatched if record.person]
    _refuse_several_people(visits, unmatched)
    chosen = visits[0] if len(visits) == 1 else next((one for one in visits if _id(one) == series), None)
    listing = tuple(_series(visit, chosen) for visit in visits)
    if chosen is None:
        raise Refused(f"The tables hold {len(visits)} visits. Choose one, or send that visit's row alone.", listing)
    if chosen.problem:
        raise Refused(f"{chosen.file} cannot be used. {chosen.problem}", listing)
    if not chosen.measures.keys() - {AGE, SEX}:
        raise Refused("The tables hold no measures of this person. Add FreeSurfer's tables or .stats files.", listing)
    return study_of(chosen.measures, chosen.person, listing)


def study_of(measures: dict[str, float], id: str = "", series: tuple[Series, ...] = ()) -> Study:
    sex = "FM"[int(measures[SEX])] if SEX in measures else ""
    return Study(Slices(()), Patient(printable(id), "", measures.get(AGE), sex), series, (), measures)


def completed(study: Study, age: float | None, sex: str) -> Study:
    """With the age and sex that were given beside the files, where those have none. Table models read measures."""
    age, sex = age if study.patient.age is None else study.patient.age, study.patient.sex or sex
    given = {AGE: age, SEX: {"F": 0.0, "M": 1.0}.get(sex)} if study.measures else {}
    measures = study.measures | {name: float(value) for name, value in given.items() if value is not None}
    return replace(study, patient=replace(study.patient, age=age, sex=sex), measures=measures)


def _refuse_several_people(visits: Sequence[Record], unmatched: Sequence[Record]) -> None:
    people = list(
        {patient_key(record.person): record.person for record in (*visits, *unmatched) if record.person}.values()
    )
    if len(people) > 1:
        listed = "; ".join(map(printable, people[:_LISTED])) + ("; and more" if len(people) > _LISTED else "")
        raise Refused(f"The tables are of {len(people)} different people: {listed}. Send each person's on their own.")
    if len(visits) > (MAX_VISITS if all(visit.person for visit in visits) else 1) or not all(
        one.person for one in unmatched
    ):
        raise Refused("The tables have several rows, and no ids to show that they are one person's. Send one row.")


def _id(visit: Record) -> str:
    return fingerprint(visit.file, visit.line)


def _series(visit: Record, chosen: Record | None) -> Series:
    reason = "It can be chosen." if chosen is None else "Another visit was chosen."
    if visit is chosen:
        reason = f"It has {len(visit.measures)} measures."
    where = f"{visit.file}, line {visit.line}" if visit.line else visit.file
    return Series(_id(visit), printable(where), "", 0, visit is chosen, not visit.problem, visit.problem or reason)
