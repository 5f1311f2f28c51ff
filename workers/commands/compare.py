import sys
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

from inference.errors import Refused
from inference.models.recipes import MOST_ROUNDS
from inference.tasks import TASKS


def add_arguments(parser: ArgumentParser) -> None:
    default = " (default: %(default)s)"
    add = parser.add_argument
    add("--task", required=True, choices=list(TASKS))
    add("--data", required=True, type=Path, metavar="PATH", help="a label table, or a folder that a site could import")
    add("--out", required=True, type=Path, metavar="DIR", help="for report.html, report.json and model.safetensors")
    add("--sites", type=_whole(2, 100), default=4, metavar="N", help="unless a column names them" + default)
    add("--split", default="iid", help="iid, label-skew, quantity-skew or column:NAME" + default)
    add("--recipe", choices=["default", "published"], default="default")
    add("--rounds", type=_whole(1, MOST_ROUNDS), metavar="N", help="default: the recipe's")
    add("--folds", type=_whole(2, 100, 0), default=5, metavar="K", help="of cross-validation, or 0" + default)
    add("--permutations", type=_whole(0, 10_000), default=24, metavar="N", help="of the labels, or 0" + default)
    add("--seed", type=_whole(0, 2**32), default=0, metavar="N", help="for the sites, splits and shuffles" + default)
    add("--work", type=Path, metavar="DIR", help="keep the prepared studies here, for the next comparison")
    add("--distinct-patients", action="store_true", help="confirm that studies without an id are of different people")


def _whole(least: int, most: int, *others: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not (least <= int(text) <= most or int(text) in others):
            raise ArgumentTypeError(f"give a whole number from {least} to {most}")
        return int(text)

    return parse


def run(options: Namespace) -> None:
    from federation.comparing.experiment import Experiment, run_experiment
    from inference.evaluation.figures import TITLES

    chosen = ("data", "sites", "split", "recipe", "rounds", "folds", "permutations", "seed", "distinct_patients")
    experiment = Experiment(TASKS[options.task], **{name: getattr(options, name) for name in chosen})
    with tempfile.TemporaryDirectory(prefix="wardround-") as temporary:
        try:
            report = run_experiment(experiment, options.work or Path(temporary), options.out, _tell)
        except Refused as refusal:
            if "Confirm that" in str(refusal):
                raise Refused(f"{refusal} To do so, add --distinct-patients.") from None
            raise
    data = report.as_data()
    kinds = ("siloed", "federated", "pooled")
    print(f"{'':28}", *(f"{kind:>10}" for kind in kinds))
    for name, title in TITLES.items():
        if data["federated"][name] is not None:
            values = (data[kind][name] for kind in kinds)
            print(f"{title:28}", *(f"{'-':>10}" if value is None else f"{value:10.3f}" for value in values))
    print(f"The report is {options.out / 'report.html'}")


def _tell(news: str) -> None:
    print(news, file=sys.stderr, flush=True)
