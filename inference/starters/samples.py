"""The public sets, prepared as a site's import would prepare them.

The input check is left out, so that no hard case drops out of a figure.
"""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas

from inference.cache import Cache
from inference.datasets.labels import label_columns, labels_in
from inference.datasets.splits import VALIDATION_SHARE
from inference.examples import Example, Split
from inference.preprocessing import prepare
from inference.reading import read_study
from inference.scans import Scan, Slices
from inference.tasks import Task


@dataclass(frozen=True)
class Sample:
    folder: str
    credit: str
    rows: str = "split in ('train', 'test')"  # a pandas query on its labels.csv
    studies: int | None = None  # the first so many of each training patient
    one_slice: bool = False  # the middle one of each study
    label: str = ""  # for every study, in place of the table's
    tests: bool = True  # whether its test patients are held out

    def examples(self, data: Path, task: Task, work: Path) -> list[Example]:
        """Whatever `work` already holds is not prepared again."""
        table = pandas.read_csv(data / self.folder / "labels.csv", dtype={"cdr": str}).query(self.rows)
        if self.studies:
            table = table[(table.split == "test") | (table.groupby("patient").cumcount() < self.studies)]
        column = next(name for name in label_columns(task) if name in table)
        examples = {}
        for row in table.to_dict("records"):
            scan = read_study([data / self.folder / row["file"]], task.kind).scan
            images = scan.images if isinstance(scan, Slices) else ()
            if self.one_slice:
                scan = Slices(images := (images[len(images) // 2],))
            file = prepared_file(scan, task, work)
            examples[file] = Example(
                file,
                row["patient"],
                labels_in(self.label or row[column], task),
                Split.TEST if self.tests and row["split"] == "test" else _train_or_validation(row["patient"]),
                age=row.get("age"),
                sex=row.get("sex", ""),
                slices=len(images),
            )
        return list(examples.values())


def prepared_file(scan: Scan, task: Task, work: Path) -> Path:
    return Cache(work / "cache").fetch(scan, task.kind, work / task.kind, partial(prepare, scan, task.kind))


def _train_or_validation(patient: str) -> Split:
    drawn = int.from_bytes(hashlib.sha256(patient.encode()).digest()[:4]) / 2**32
    return Split.VALIDATION if drawn < VALIDATION_SHARE else Split.TRAIN


BR35H = Sample("br35h", "Br35H, by A. Hamada, 2020. It states no license.")
TUMOR_TYPES = Sample("tumor-types", "M. Nickparvar's tumor set, merging J. Cheng, S. Bhuvaji et al. and Br35H.")
NIH_CXR = Sample("nih-cxr", "NIH ChestX-ray14, by Wang et al., CVPR 2017, and the NIH Clinical Center.")
OASIS = Sample(
    "oasis1",
    "OASIS-1, by Marcus, Buckner, Csernansky and Morris; grants P50 AG05681, P01 AG03991, P01 AG026276, R01 AG021910, "
    "P20 MH071616 and U24 RR021382. For research use only.",
    tests=False,  # too few people for one split
)
