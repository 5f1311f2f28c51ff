"""The files that FreeSurfer leaves in each subject's stats folder."""

import re
from pathlib import Path

from inference.errors import Refused
from inference.limits import MAX_TABLE_BYTES
from inference.measures.names import OF_THE_SCAN, canonical
from inference.measures.records import Record, read_measures, subject_of
from inference.tables.reading import read_text

# The DKT atlas and the pial surface reuse these regions' names for other values, so their files are not read.
_NAME = re.compile(r"(aseg|([lr]h)\.aparc(\.a2009s)?)\.stats$")


def stats_kind(path: Path) -> str:
    """Such as lh.aparc, or "" for a file that is not read."""
    return match[1] if (match := _NAME.search(path.name.lower())) else ""


def read_stats(path: Path, *, by_folder: bool) -> Record:
    """`by_folder` names the subject as FreeSurfer's tables do, by a folder that may have been renamed since."""
    kind = stats_kind(path)
    side = "" if kind == "aseg" else kind[:2]
    wanted = ("StructName", "ThickAvg" if side else "Volume_mm3")
    header: list[str] = []
    subject, named = "", []
    for line in read_text(path).splitlines() if path.stat().st_size <= MAX_TABLE_BYTES else ():
        match line.split():
            case ["#", "subjectname", name]:
                subject = name
            case ["#", "ColHeaders", *header]:
                pass
            case ["#", "Measure", *_] if len(parts := [part.strip() for part in line.split(",")]) >= 4:
                name = f"{side}_MeanThickness_thickness" if parts[1] == "MeanThickness" else parts[1]
                if canonical(name) in OF_THE_SCAN and (not side or parts[1] in ("MeanThickness", "eTIV")):
                    named.append((canonical(name), parts[-2]))
            case [first, *_] as row if not first.startswith("#"):
                if len(row) != len(header) or not set(wanted) <= set(header):
                    raise _damaged(path)
                region, value = (row[header.index(column)] for column in wanted)
                named.append((canonical(f"{side}_{region}_thickness" if side else region), value))
    if not header:
        raise _damaged(path)
    if by_folder and path.parent.name == "stats":
        subject = path.parent.parent.name
    person, when = subject_of(subject)
    measures, problem = read_measures(named, ".")
    return Record(f"{subject}/{path.name}".lstrip("/"), 0, person, subject, when, measures=measures, problem=problem)


def _damaged(path: Path) -> Refused:
    return Refused(f"{'/'.join(path.parts[-3:])} is cut short, or is not as FreeSurfer wrote it. Copy it again.")
