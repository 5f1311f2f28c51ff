"""The questions that a model can answer. The web process imports this, so it needs no torch."""

from dataclasses import dataclass, field
from enum import StrEnum

from inference.measures.names import AGE, DESIKAN_THICKNESS, SEX, SUBCORTICAL_VOLUMES
from inference.models import papers
from inference.models.architectures import GRAY_MATTER
from inference.models.recipes import Optimizer, Recipe
from inference.scans import ScanKind


class SliceRule(StrEnum):
    """How a study's slices become one score."""

    MEAN = "mean"  # the head scores the mean of the slices' features
    WORST = "worst"  # the neighbouring slices that look least normal decide


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    kind: ScanKind
    labels: tuple[str, ...]
    normal: str  # the label, or for a multi-label task the word in a label table, that means nothing was found
    multi_label: bool = False  # findings that can occur together, each with a score of its own
    estimates_age: bool = False  # its one output is years, learned from `Example.age`
    synthetic: bool = False
    slice_rule: SliceRule = SliceRule.MEAN
    aliases: tuple[tuple[str, ...], ...] = ()  # a label, then the other ways that tables and folders name it
    label_column: str = ""  # in a table that has this column, it is read in place of `label`
    recipe: Recipe = field(default_factory=Recipe)  # what a plan uses unless it gives another
    published: Recipe = papers.TUMOR

    @property
    def recipes(self) -> dict[str, Recipe]:
        return {"default": self.recipe, "published": self.published}

    def takes(self, recipe: Recipe) -> bool:
        if recipe.backbone == GRAY_MATTER:  # its map is of the slab that a T1 volume is cut into
            return self.kind is ScanKind.BRAIN_T1
        return bool(recipe.columns) == (self.kind is ScanKind.MEASURES)


CHEST_FINDINGS = (
    "Atelectasis", "Cardiomegaly", "Effusion", "Infiltration", "Mass", "Nodule", "Pneumonia",
    "Pneumothorax", "Consolidation", "Edema", "Emphysema", "Fibrosis", "Pleural_Thickening", "Hernia",
)  # fmt: skip

_DIAGNOSES = (("CN", "NC", "HC", "control", "normal", "non-demented"), ("MCI", "EMCI", "LMCI"))
_STAGES = (
    ("CDR 0", "0", "non-demented"),
    ("CDR 0.5", "0.5", "very mild demented", "very mild dementia"),
    ("CDR 1", "1", "mild demented", "mild dementia"),
    ("CDR 2", "2", "3", "CDR 3", "moderate demented", "moderate dementia"),
)
_NO_TUMOR = ("no_tumor", "no", "no tumour", "normal", "healthy")
_TUMORS = (("glioma", "glioma tumor"), ("meningioma", "meningioma tumor"), ("pituitary", "pituitary tumor"))
_ANY_TUMOR = ("tumor", "yes", "tumour", *(name for names in _TUMORS for name in names))

# Gradient steps carry the head into the features that a small cohort's projection left out.
_ATROPHY = Recipe(
    backbone=GRAY_MATTER,
    hidden=0,
    rounds=6,
    optimizer=Optimizer.SGD,
    head_rate=0.05,
    weight_decay=3,
    epochs=5,
    batch=64,
)
# Findings mined from reports are often wrong, and a freer probe learns the errors.
_NOISY_LABELS = Recipe(rounds=10, rate=0.004, batch=32, dropout=0.5, weight_decay=0.3)
_VOLUMES = (SEX, *SUBCORTICAL_VOLUMES)
_THICKNESS = (AGE, SEX, *DESIKAN_THICKNESS)


def _solved(columns: tuple[str, ...]) -> Recipe:
    """One round gives the pooled ridge regression, which more would not improve."""
    return Recipe(
        backbone="", columns=columns, hidden=0, rounds=1, optimizer=Optimizer.SGD, head_rate=0.001, weight_decay=0
    )


TASKS = {
    task.name: task
    for task in (
        Task(
            "alzheimer",
            "Alzheimer's disease",
            ScanKind.BRAIN_T1,
            ("CN", "MCI", "AD"),
            normal="CN",
            aliases=_DIAGNOSES,
            recipe=_ATROPHY,
            published=papers.ALZHEIMER,
        ),
        Task(
            "dementia-stage",
            "Dementia stage",
            ScanKind.BRAIN_T1,
            ("CDR 0", "CDR 0.5", "CDR 1", "CDR 2"),
            "CDR 0",
            aliases=_STAGES,
            label_column="cdr",
            recipe=_ATROPHY,
            published=papers.DEMENTIA_STAGE,
        ),
        Task(
            "brain-tumor",
            "Brain tumor",
            ScanKind.BRAIN_MRI,
            ("tumor", "no_tumor"),
            normal="no_tumor",
            slice_rule=SliceRule.WORST,
            aliases=(_ANY_TUMOR, _NO_TUMOR),
        ),
        Task(
            "tumor-type",
            "Tumor type",
            ScanKind.BRAIN_MRI,
            ("glioma", "meningioma", "pituitary", "no_tumor"),
            normal="no_tumor",
            slice_rule=SliceRule.WORST,
            aliases=(*_TUMORS, _NO_TUMOR),
        ),
        Task(
            "chest-xray",
            "Chest findings",
            ScanKind.CHEST_FILM,
            CHEST_FINDINGS,
            "No Finding",
            multi_label=True,
            recipe=_NOISY_LABELS,
            published=papers.CHEST,
        ),
        Task(
            "brain-age",
            "Brain age",
            ScanKind.MEASURES,
            ("years",),
            normal="",
            estimates_age=True,
            recipe=_solved(_VOLUMES),
            published=papers.table(_VOLUMES),
        ),
        Task(
            "cognitive-decline",
            "Cognitive decline",
            ScanKind.MEASURES,
            ("decline", "stable"),
            normal="stable",
            recipe=_solved(_THICKNESS),
            published=papers.table(_THICKNESS),
        ),
        Task("phantom", "Synthetic phantom", ScanKind.PHANTOM, ("lesion", "no_lesion"), "no_lesion", synthetic=True),
    )
}
