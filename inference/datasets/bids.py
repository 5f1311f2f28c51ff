"""A BIDS dataset: participants.tsv, and each subject's or session's anatomical scans."""

import re
from collections import defaultdict
from pathlib import Path

from inference.datasets.folder import Folder
from inference.datasets.labels import Faults, cell_under, label_columns
from inference.datasets.listing import Cause, Entry, Listing, Skipped
from inference.errors import Refused
from inference.tables.cells import is_missing, patient_key, plain, session_key
from inference.tables.reading import read_table
from inference.tasks import Task

_SCAN = re.compile(r"(sub-[^_]+)(?:_(ses-[^_]+))?(?:_.*)?_(T1w|T2w|FLAIR|PDw)\.nii(?:\.gz)?")
_PARTICIPANT, _SESSION = ("participant id",), ("session id", "session")

Cells = dict[str, str]


def list_bids(folder: Folder, task: Task) -> Listing | None:
    tables = [file for file in folder.files if file.name.lower() == "participants.tsv"]
    if not tables:
        return None
    participants = min(tables, key=lambda path: len(path.parts))
    rows: defaultdict[str, list[tuple[int, Cells]]] = defaultdict(list)
    for line, cells in _rows(participants, _PARTICIPANT):
        rows[patient_key(cell_under(cells, _PARTICIPANT))].append((line, cells))

    faults = Faults(participants.name)
    entries, skipped, matched = [], [], set()
    for (subject, session), scans in _scans(folder, participants.parent).items():
        name = folder.name_of(scans[0].parent.parent)
        if not (found := _of_session(rows[patient_key(subject)], session)):
            skipped.append(Skipped(0, name, Cause.UNMATCHED_FILE, f"No row of {participants.name} names it."))
            continue
        line, cells = found[0]
        matched.add(line)
        if (sessions := participants.parent / subject / f"{subject}_sessions.tsv").is_file():
            for _, more in _of_session(_rows(sessions, _SESSION), session):
                cells = cells | {heading: cell for heading, cell in more.items() if not is_missing(cell)}
        entry = Entry(line, name, tuple(scans), subject, (), cells=cells)
        if any(other != found[0][1] for _, other in found):
            faults.fatal.append(f"Line {found[-1][0]}: {subject} has other values on line {line}.")
        elif is_missing(label := cell_under(cells, label_columns(task))):
            columns = ", ".join(label_columns(task))
            skipped.append(entry.skipped(Cause.INELIGIBLE, f"It has no label, in a column named one of {columns}."))
        else:
            entries.append(faults.described(entry, label, task))
    skipped += (
        Skipped(line, cell_under(cells, _PARTICIPANT), Cause.UNMATCHED_ROW, "It has no scan in an anat folder.")
        for own in rows.values()
        for line, cells in own
        if line not in matched
    )
    return Listing(entries, skipped, ["The folder was read as BIDS.", *faults.notes()])


def _scans(folder: Folder, root: Path) -> dict[tuple[str, str], list[Path]]:
    """By subject and session, the first run of each sequence."""
    found: defaultdict[tuple[str, str], dict[tuple[bool, str], Path]] = defaultdict(dict)
    for file in folder.files:
        if (match := _SCAN.fullmatch(file.name)) and file.parent.name == "anat" and root / match[1] in file.parents:
            found[match[1], match[2] or ""].setdefault(("_ce-" in file.name, match[3]), file)
    return {key: list(scans.values()) for key, scans in found.items()}


def _rows(path: Path, key: tuple[str, ...]) -> list[tuple[int, Cells]]:
    if (table := read_table(path, lambda row: not set(map(plain, key)).isdisjoint(map(plain, row)))) is None:
        raise Refused(f"{path.name} needs a header row with the column {key[0].replace(' ', '_')}.")
    return [(row.line, dict(zip(table.header, row.cells, strict=True))) for row in table.rows]


def _of_session(rows: list[tuple[int, Cells]], session: str) -> list[tuple[int, Cells]]:
    return [row for row in rows if session_key(cell_under(row[1], _SESSION)) in ("", session_key(session))]
