"""Remake the starter models from the public sets: `python -m federation.starters DATA_FOLDER`."""

import argparse
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from federation.comparing.dealing import deal
from federation.simulation import Simulation
from inference.evaluation.census import Census
from inference.examples import Example, Split
from inference.models.cards import Card, read_model, save_model
from inference.starters import sections, starter_file
from inference.starters.samples import BR35H, NIH_CXR, NIH_CXR_SMALL, OASIS, TUMOR_TYPES, Sample, examples_of
from inference.tasks import TASKS, Task

SITES = 4


@dataclass(frozen=True)
class Starter:
    samples: tuple[Sample, ...]
    notes: tuple[str, ...]
    sections: tuple[int, int] | None = None  # how many through healthy heads: at any level, and at the skull base


_HEALTHY = replace(OASIS, rows="split == 'train'", healthy_slice=True)
_ONE_STUDY = "It was trained on 135 people scanned in one study, and is untested on other scanners."
_SLICES = "The starter model learned from single slices of public sets, and has seen no volume with a real tumor."
STARTERS = {
    "alzheimer": Starter(
        (OASIS,), (f"In the starter model, MCI means CDR 0.5 and AD means CDR 1 or more. {_ONE_STUDY}",)
    ),
    "dementia-stage": Starter((OASIS,), (f"This is the starter model. {_ONE_STUDY}",)),
    "brain-tumor": Starter((BR35H, TUMOR_TYPES, _HEALTHY), (_SLICES,), sections=(800, 300)),
    "tumor-type": Starter((TUMOR_TYPES, _HEALTHY), (_SLICES,), sections=(800, 300)),
    "chest-xray": Starter(
        (NIH_CXR, NIH_CXR_SMALL),
        ("The starter model's films had more findings than a clinic's do, so its scores run high.",),
    ),
}


def train(task: Task, starter: Starter, examples: list[Example], drawn: list[Example]) -> Card:
    """`drawn` are the sections. The run counts each as a patient, which the card must not claim."""
    sites = deal(task, examples + drawn, "iid", SITES)
    with tempfile.TemporaryDirectory() as folder:
        model, _ = Simulation(task.name, list(sites.values()), task.recipe.rounds, Path(folder)).run()
        card, weights = read_model(model)
    credits = [sample.credit for sample in starter.samples] + [sections.CREDIT] * bool(drawn)
    described = {
        "census": Census.of(task, [one for one in examples if one.split is Split.TRAIN]),
        "knows_volumes": card.knows_volumes or bool(drawn),
        "notes": starter.notes,
        "sources": tuple(dict.fromkeys(credits)),
    }
    save_model(starter_file(task.name), card.model_copy(update=described), weights)
    return card


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--task", choices=STARTERS, action="append", help="default: all")
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="keeps prepared studies and features between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = options.work or Path(scratch)
        for name in options.task or STARTERS:
            task, starter = TASKS[name], STARTERS[name]
            try:
                examples = examples_of(starter.samples, options.data, task, work)
                drawn = (
                    sections.section_examples(options.data, task, work, *starter.sections) if starter.sections else []
                )
            except FileNotFoundError as error:
                parser.error(f"{error} Give the folder that holds the public sets.")
            card = train(task, starter, examples, drawn)
            shown = {"patients", "accuracy", "auroc", "inconclusive", "conclusive_accuracy"}
            tested = card.evaluation.model_dump_json(include=shown) if card.evaluation else "no test patients"
            print(f"{name}: kept round {card.kept_round} of {card.rounds}; {tested}", flush=True)


if __name__ == "__main__":
    main()
