"""The questions that a model can answer. The web process imports this, so it needs no torch."""

from dataclasses import dataclass

from inference.scans import ScanKind


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    kind: ScanKind
    labels: tuple[str, ...]
    normal: str  # the label, or for a multi-label task the word in a label table, that means nothing was found
    multi_label: bool = False  # findings that can occur together, each with a score of its own
    synthetic: bool = False


CHEST_FINDINGS = (
    "Atelectasis", "Cardiomegaly", "Effusion", "Infiltration", "Mass", "Nodule", "Pneumonia",
    "Pneumothorax", "Consolidation", "Edema", "Emphysema", "Fibrosis", "Pleural_Thickening", "Hernia",
)  # fmt: skip

TASKS = {
    task.name: task
    for task in (
        Task("alzheimer", "Alzheimer's disease", ScanKind.BRAIN_T1, ("CN", "MCI", "AD"), normal="CN"),
        Task("brain-tumor", "Brain tumor", ScanKind.BRAIN_MRI, ("tumor", "no_tumor"), normal="no_tumor"),
        Task("chest-xray", "Chest findings", ScanKind.CHEST_FILM, CHEST_FINDINGS, "No Finding", multi_label=True),
        Task("phantom", "Synthetic phantom", ScanKind.PHANTOM, ("lesion", "no_lesion"), "no_lesion", synthetic=True),
    )
}
