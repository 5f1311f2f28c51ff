import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from inference.errors import Refused
from inference.models.model import Model
from inference.pipeline import prepare_study
from inference.prediction import predict
from inference.reading import read_study
from inference.results import Finding, Result
from inference.starters import starter_file
from inference.tasks import TASKS


def run(options: Namespace) -> None:
    model = _model(options.task, options.model)
    kind = TASKS[options.task].kind
    for path in options.paths:
        try:
            study = read_study([path], kind, options.series)
            result = predict(model, study, prepare_study(study, kind)).result
        except Refused as refusal:
            result = Result("refused", str(refusal))
        print(json.dumps({"path": str(path), **asdict(result)}) if options.json else _text(path, result), flush=True)


def _model(task: str, file: Path | None) -> Model:
    if not file and not starter_file(task).exists():
        raise Refused(f"There is no starter model for {task}. Give one with --model.")
    model = Model.load(file or starter_file(task))
    if model.card.task != task:
        raise Refused(f"That model is for {model.card.task}, not {task}.")
    return model


def _text(path: Path, result: Result) -> str:
    if result.reason:
        return f"{path}: refused. {result.reason}"
    findings = {finding.label: finding for finding in result.findings}
    width = max(map(len, result.scores), default=0)
    lines = [f"{path}: {result.summary}"]
    for label in dict.fromkeys([*findings, *result.scores]):
        against = _against_threshold(findings[label]) if label in findings else ""
        lines.append(
            f"  {label:{width}}  {result.scores[label]:6.{1 if result.verdict == 'estimate' else 3}f}{against}"
        )
    lines += [f"  Warning: {warning}" for warning in result.warnings]
    return "\n".join([*lines, f"  Model {result.model}. {result.notice}"])


def _against_threshold(finding: Finding) -> str:
    rates = {"sensitivity": finding.sensitivity, "specificity": finding.specificity}
    known = "".join(f", {name} {rate:.0%}" for name, rate in rates.items() if rate is not None)
    return f"  {finding.call:12}  threshold {finding.threshold:.3f}{known}"
