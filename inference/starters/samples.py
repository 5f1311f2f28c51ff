"""The public sets, read, prepared and split as a site's import does it.

The input check is left out, so that no hard case drops out of a figure.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas

from inference.cache import Cache
from inference.datasets.examining import Examined, Look, examine
from inference.datasets.listing import Entry, Listing
from inference.datasets.selection import History, Kept, select
from inference.datasets.sources import list_path
from inference.examples import Example, Split
from inference.preprocessing import prepare
from inference.scans import Scan
from inference.tasks import TASKS, Task

SECRET = b"public"  # for the pseudonyms, which decide who validates


@dataclass(frozen=True)
class Sample:
    folder: str
    credit: str
    rows: str = "split in ('train', 'test')"  # a pandas query on its labels.csv
    studies: int | None = None  # at most, of each patient
    tests: bool = True  # whether its test patients are held out
    healthy_slice: bool = False  # in place of each study of a dementia set, its middle slice as one without a finding

    def looks(self, data: Path, task: Task, work: Path) -> list[Look]:
        """Whatever `work` already holds is not prepared again."""
        file = data / self.folder / "labels.csv"
        table = pandas.read_csv(file).query(self.rows).sample(frac=1, random_state=0)
        chosen = set(table.groupby("patient").head(self.studies or len(table)).file)
        listed = list_path(file, TASKS["alzheimer"] if self.healthy_slice else task).entries
        listing = Listing([self._as_used(entry, task) for entry in listed if entry.file in chosen])
        return examine(listing, task, lambda *_: None, lambda _, study: prepared_file(study.scan, task, work)).looks

    def examples(self, data: Path, task: Task, work: Path) -> list[Example]:
        return examples_of([self], data, task, work)

    def _as_used(self, entry: Entry, task: Task) -> Entry:
        if self.healthy_slice:
            slices = sorted(entry.paths[0].iterdir())
            entry = replace(entry, paths=(slices[len(slices) // 2],), labels=(task.normal,), age=None, sex="")
        return entry if self.tests else replace(entry, mark=Split.TRAIN)


def kept_of(samples: Iterable[Sample], data: Path, task: Task, work: Path) -> list[Kept]:
    """As one dataset, so that a training picture is left out if it is a near-duplicate of any test picture."""
    looks = [look for sample in samples for look in sample.looks(data, task, work)]
    return select(Examined(task.kind, looks, [], []), SECRET, History()).kept


def examples_of(samples: Iterable[Sample], data: Path, task: Task, work: Path) -> list[Example]:
    return [kept.example for kept in kept_of(samples, data, task, work)]


def prepared_file(scan: Scan, task: Task, work: Path) -> Path:
    return Cache(work / "cache").fetch(scan, task.kind, work / task.kind, partial(prepare, scan, task.kind))


BR35H = Sample("br35h", "Br35H, by A. Hamada, 2020. It states no license.")
TUMOR_TYPES = Sample("tumor-types", "M. Nickparvar's tumor set, merging J. Cheng, S. Bhuvaji et al. and Br35H.")
NIH_CXR = Sample(
    "nih-cxr", "NIH ChestX-ray14, by Wang et al., CVPR 2017, and the NIH Clinical Center.", "pixels == 224"
)
NIH_CXR_SMALL = replace(NIH_CXR, rows="pixels == 128", studies=2)
OASIS = Sample(
    "oasis1",
    "OASIS-1, by Marcus, Buckner, Csernansky and Morris; grants P50 AG05681, P01 AG03991, P01 AG026276, R01 AG021910, "
    "P20 MH071616 and U24 RR021382. For research use only.",
    tests=False,  # too few people for one split
)
