"""Seeded samples of the public sets, prepared as a site's import would prepare them."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import pandas

from inference.cache import Cache
from inference.errors import Refused
from inference.examples import Example, Split
from inference.pipeline import prepare_cached
from inference.reading import read_study
from inference.scans import Slices
from inference.tasks import Task

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    folder: str
    rows: str  # a pandas query on its labels.csv
    patients: int  # at most; a larger sample contains a smaller one
    studies: int = 1  # at most, of each patient
    stride: int = 1  # between the slices that are kept
    label: str = ""  # for every study, in place of the table's

    def _files(self, data: Path) -> pandas.DataFrame:
        table = pandas.read_csv(data / self.folder / "labels.csv").query(self.rows).sample(frac=1, random_state=0)
        chosen = table.patient.drop_duplicates().sort_values().sample(frac=1, random_state=0)[: self.patients]
        return table[table.patient.isin(chosen)].groupby("patient").head(self.studies)

    def examples(self, data: Path, task: Task, work: Path) -> list[Example]:
        """Whatever `work` already holds is not prepared again."""
        examples = {}
        for row in self._files(data).itertuples():
            try:
                study = read_study([data / self.folder / row.file], task.kind)
                if isinstance(study.scan, Slices):
                    study = replace(study, scan=Slices(study.scan.images[(self.stride - 1) // 2 :: self.stride]))
                prepared = prepare_cached(study, task.kind, Cache(work / "cache"), work / task.name)
            except Refused as refusal:
                logger.warning("Left out %s/%s: %s", self.folder, row.file, refusal)
                continue
            labels = tuple((self.label or row.label).split("|"))
            examples[prepared] = Example(prepared, row.patient, labels, Split.TRAIN)
        return list(examples.values())


BR35H = Sample("br35h", "split == 'train'", patients=337)
NIH_CXR = Sample("nih-cxr", "split == 'train' and pixels == 224", patients=600)
OASIS = Sample("oasis1", "split in ('train', 'test')", patients=135, stride=4)
