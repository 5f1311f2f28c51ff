"""Remake the starter models from the public sets: `python -m federation.starters DATA_FOLDER`."""

import argparse
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from federation.simulation import Simulation
from inference.examples import Example, Split
from inference.models.cards import read_model, save_model
from inference.preprocessing.tuning.references import HEADS
from inference.starters import starter_file
from inference.starters.samples import BR35H, NIH_CXR, OASIS, Sample
from inference.starters.sections import section_examples
from inference.tasks import TASKS, Task
from inference.training.local import LocalTrainer

SITES = 4


@dataclass(frozen=True)
class Starter:
    training: tuple[Sample, ...]
    tests: tuple[Sample, ...] = ()
    sections: tuple[int, int] | None = None  # how many through healthy heads: at any level, and at the skull base


STARTERS = {
    "alzheimer": Starter((OASIS,)),
    "brain-tumor": Starter(
        training=(
            BR35H,
            Sample("tumor-types", "split == 'train' and label == 'no_tumor'", patients=237),
            Sample("tumor-types", "split == 'train' and label != 'no_tumor'", patients=240, label="tumor"),
            Sample("oasis1", "split == 'train'", patients=112, stride=24, label="no_tumor"),
        ),
        tests=(
            Sample("br35h", "split == 'test'", patients=87),
            Sample("tumor-types", "split == 'test' and label != 'no_tumor'", patients=50, label="tumor"),
        ),
        sections=(800, 300),
    ),
    "chest-xray": Starter(
        (replace(NIH_CXR, patients=1000),), tests=(Sample("nih-cxr", "split == 'test'", patients=300),)
    ),
}


def deal(examples: list[Example]) -> list[list[Example]]:
    """One dataset a site. All of a patient's studies go to the same one."""
    site_of = {patient: index % SITES for index, patient in enumerate(sorted({one.patient for one in examples}))}
    return [[one for one in examples if site_of[one.patient] == site] for site in range(SITES)]


def train(task: Task, starter: Starter, data: Path, work: Path, target: Path) -> None:
    examples = [example for sample in starter.training for example in sample.examples(data, task, work)]
    patients = len({example.patient for example in examples})
    if starter.sections:
        patients += len(HEADS)  # the run counts every section as a patient, which the card must not claim
        examples += section_examples(data, task, work, *starter.sections)
    # One round chooses nothing by validation, so the test patients can stand there and give the card its figure.
    examples += [example for sample in starter.tests for example in _held_out(sample, task, data, work)]
    with tempfile.TemporaryDirectory() as folder:
        model, _ = Simulation(task.name, deal(examples), rounds=1, folder=Path(folder)).run()
        card, weights = read_model(model)
        corrected = {"patients": patients, "knows_volumes": card.knows_volumes or bool(starter.sections)}
        save_model(model, card.model_copy(update=corrected), weights)
        shutil.copyfile(model, target)


def measure(task: Task, starter: Starter, data: Path, work: Path, model: Path) -> None:
    card, weights = read_model(model)
    print(f"{task.name}: model {card.version}, trained on {card.patients} patients")
    for sample in starter.tests:
        tally = LocalTrainer(task, card.recipe, _held_out(sample, task, data, work), lambda *_: None).validate(weights)
        figures = {"AUROC": tally.metric, "accuracy": None if task.multi_label else tally.accuracy}
        shown = ", ".join(f"{name} {value:.3f}" for name, value in figures.items() if value is not None)
        print(f"  {sample.folder}, {tally.patients:.0f} test patients: {shown}")


def _held_out(sample: Sample, task: Task, data: Path, work: Path) -> list[Example]:
    return [replace(example, split=Split.VALIDATION) for example in sample.examples(data, task, work)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--task", choices=STARTERS, help="default: all")
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="keeps prepared studies and features between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = options.work or Path(scratch)
        for name in [options.task] if options.task else STARTERS:
            try:
                train(TASKS[name], STARTERS[name], options.data, work, starter_file(name))
                measure(TASKS[name], STARTERS[name], options.data, work, starter_file(name))
            except FileNotFoundError as error:
                parser.error(f"{error} Give the folder that holds the public sets.")


if __name__ == "__main__":
    main()
