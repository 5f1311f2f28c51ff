"""From a dataset on disk to a comparison's report."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from federation.comparing.comparison import Progress, Setup, compare
from federation.comparing.dealing import SPLITS, Sites, count_patients, deal, deal_by, eligible, studies_of
from federation.comparing.report import Report
from federation.comparing.significance import cross_validate, permutation_null
from federation.plans import MINIMUM_PATIENTS
from inference.cache import Cache
from inference.datasets.importing import Imported, import_path
from inference.datasets.labels import cell_under
from inference.datasets.sources import list_path
from inference.errors import Refused
from inference.examples import Split
from inference.measures.names import AGE, KNOWN, OF_THE_SCAN
from inference.models.recipes import Recipe
from inference.tasks import Task

_BY_COLUMN = "column:"
_HEADINGS_NAMED = 12


@dataclass(frozen=True)
class Experiment:
    """The options of `wardround compare`."""

    task: Task
    data: Path
    sites: int
    split: str
    recipe: str
    rounds: int | None
    folds: int
    permutations: int
    seed: int
    distinct_patients: bool

    def __post_init__(self) -> None:
        if self.split not in SPLITS and not self.column:
            raise Refused(f"There is no split “{self.split}”. Choose {', '.join(SPLITS)} or {_BY_COLUMN}NAME.")

    @property
    def column(self) -> str:
        return self.split.removeprefix(_BY_COLUMN) if self.split.startswith(_BY_COLUMN) else ""


def run_experiment(experiment: Experiment, work: Path, out: Path, progress: Progress) -> Report:
    """Prepared studies go in `work`. The report and the federated model go in `out`, once all is done."""
    task, seed = experiment.task, experiment.seed
    _check_column(experiment)
    out.mkdir(parents=True, exist_ok=True)
    imported = _imported(experiment, work, progress)
    sites, left_out = _dealt(experiment, imported, progress)
    examples = studies_of(sites.values())
    if experiment.folds > count_patients(examples):
        raise Refused(f"{count_patients(examples)} patients cannot fill {experiment.folds} folds. Ask for fewer.")

    recipe = _for_measures(task, task.recipes[experiment.recipe], imported.measures)
    setup = Setup(task, recipe, experiment.rounds or recipe.rounds)
    head = Setup(task, _for_measures(task, task.recipes["default"], imported.measures), rounds=1)
    report = Report(
        setup,
        experiment.split,
        seed,
        sites,
        left_out,
        Counter(one.cause.value for one in imported.skipped),
        compare(setup, sites, progress),
        cross_validate(head, examples, experiment.folds, seed, progress) if experiment.folds else None,
        permutation_null(head, examples, experiment.permutations, seed, progress) if experiment.permutations else None,
    )
    report.write(out)
    return report


def _check_column(experiment: Experiment) -> None:
    """Before the studies are prepared, which can take hours."""
    entries = list_path(experiment.data, experiment.task).entries if experiment.column else []
    if entries and not any(cell_under(entry.cells, [experiment.column]) for entry in entries):
        headings = ", ".join(list(entries[0].cells)[:_HEADINGS_NAMED]) or "none"
        raise Refused(f"No row has a site in a column “{experiment.column}”. The table's first columns: {headings}.")


def _imported(experiment: Experiment, work: Path, progress: Progress) -> Imported:
    with tqdm(desc="Preparing", unit=" studies", disable=None, leave=False) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        imported = import_path(
            experiment.data,
            experiment.task,
            Cache(work / "cache"),
            work / "studies",
            str(experiment.seed).encode(),  # no pseudonym leaves this process, and this way the seed draws the splits
            advance,
            distinct_patients=experiment.distinct_patients,
        )
    for note in imported.notes:
        progress(note)
    for cause, count in Counter(one.cause for one in imported.skipped).items():
        first = next(one for one in imported.skipped if one.cause is cause)
        progress(f"{count} not used, as {cause}. The first: {first.reason}")
    return imported


def _dealt(experiment: Experiment, imported: Imported, progress: Progress) -> tuple[Sites, Sites]:
    if experiment.column:
        dealt = deal_by(imported.examples, imported.column(experiment.column))
    else:
        dealt = deal(experiment.task, imported.examples, experiment.split, experiment.sites, experiment.seed)
    sites, left_out = eligible(dealt)
    if sum(count_patients(own, Split.TRAIN) > 0 for own in sites.values()) < 2:
        raise Refused(
            f"A comparison needs two sites that train, each with {MINIMUM_PATIENTS} patients. "
            f"Dealt by {experiment.split}, these {count_patients(imported.examples)} patients give fewer. "
            "Give more data, or deal it another way."
        )
    if not count_patients(studies_of(sites.values()), Split.TEST):
        raise Refused("There is no test patient. Mark some rows “test” in the split column, or remove that column.")
    if left_out:
        progress(f"Left out, with under {MINIMUM_PATIENTS} patients: {', '.join(left_out)}")
    return sites, left_out


def _for_measures(task: Task, recipe: Recipe, measures: tuple[str, ...]) -> Recipe:
    """A table task's recipe on those of its columns that the table has, or else on the measures that it does have."""
    if not recipe.columns:
        return recipe
    columns = [name for name in recipe.columns if name in measures]
    if len(OF_THE_SCAN.intersection(columns)) < len(OF_THE_SCAN.intersection(recipe.columns)) / 2:
        columns = [name for name in measures if name in KNOWN and not (task.estimates_age and name == AGE)]
    if not columns:
        raise Refused("No measure is known of nine in ten of the people. Add the tables that are missing.")
    return recipe.with_changes(columns=columns)
