"""The report's plots, as SVG to put in a page. No text of the user's is drawn."""

from io import StringIO
from math import ceil
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from federation.comparing.comparison import Comparison, Scored
from federation.comparing.significance import Null

_LINES: dict[str, dict[str, Any]] = {
    "Siloed": {"color": "#9aa8b0", "linewidth": 1},
    "Federated": {"color": "#0f6b66", "linewidth": 2},
    "Pooled": {"color": "#c26a00", "linewidth": 1.5, "linestyle": "--"},
}
_STYLE: Any = {"svg.fonttype": "none", "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
_PANELS_A_ROW = 4


def draw(comparison: Comparison, null: Null | None) -> dict[str, str]:
    """By name, those that there is something to draw for."""
    models = [("Siloed", one) for one in comparison.siloed.values()]
    models += [("Federated", comparison.federated), ("Pooled", comparison.pooled)]
    federated = comparison.federated
    validated = [one for one in federated.trained.rounds if one.metric is not None]
    with matplotlib.rc_context(_STYLE):
        figures = {
            "scores": _scores(models) if federated.overall.headline else None,
            "rounds": _rounds(models[-2:]) if len(validated) > 1 else None,
            "roc": _roc(models) if federated.overall.auroc else None,
            "calibration": _calibration(models[-2:]) if federated.overall.calibration_curve else None,
            "null": _null(null, federated.trained.card.metric_name) if null else None,
        }
        return {name: _svg(figure) for name, figure in figures.items() if figure}


def _svg(figure: Figure) -> str:
    text = StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "<svg" + text.getvalue().partition("<svg")[2]


def _panel(across: str, up: str, height: float = 2.8) -> tuple[Figure, Axes]:
    figure = Figure((5, height), layout="constrained")
    return figure, figure.add_subplot(xlabel=across, ylabel=up)


def _scores(models: list[tuple[str, Scored]]) -> Figure:
    figure, axes = _panel(f"{models[0][1].trained.card.metric_name} on all test patients", "", height=2.2)
    for kind, one in models:
        if found := one.overall.headline:
            reach = None if kind == "Siloed" else [[found.value - found.low], [found.high - found.value]]
            axes.errorbar(found.value, list(_LINES).index(kind), xerr=reach, fmt="o", color=_LINES[kind]["color"])
    axes.set(yticks=range(len(_LINES)), yticklabels=list(_LINES), ylim=(len(_LINES) - 0.5, -0.5))
    return figure


def _rounds(models: list[tuple[str, Scored]]) -> Figure:
    figure, axes = _panel("Round", f"Validation {models[0][1].trained.card.metric_name}", height=2.2)
    for kind, one in models:
        points = [(report.number, report.metric) for report in one.trained.rounds if report.metric is not None]
        axes.plot(*zip(*points, strict=True), label=kind, **_LINES[kind])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    return figure


def _roc(models: list[tuple[str, Scored]]) -> Figure:
    labels = models[0][1].overall.labels
    shown = [at for at, one in enumerate(labels[:1] if len(labels) == 2 else labels) if one.roc]
    columns, rows = min(len(shown), _PANELS_A_ROW), ceil(len(shown) / _PANELS_A_ROW)
    figure = Figure((2.4 * columns + 1.3, 2.4 * rows + 0.3), layout="constrained")
    lines = {}
    for panel, at in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, panel, title=labels[at].label.replace("_", " "), aspect=1)
        axes.plot([0, 1], [0, 1], color="#d9e0e4")
        for kind, one in models:
            lines[kind] = axes.plot(*zip(*one.overall.labels[at].roc, strict=True), **_LINES[kind])[0]
    figure.supxlabel("False positive rate", size="medium")
    figure.supylabel("Sensitivity", size="medium")
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False)
    return figure


def _calibration(models: list[tuple[str, Scored]]) -> Figure:
    figure, axes = _panel("Score", "How often it came true")
    axes.plot([0, 1], [0, 1], color="#d9e0e4")
    for kind, one in models:
        stated, observed, shares = zip(
            *((p.stated, p.observed, p.share) for p in one.overall.calibration_curve), strict=True
        )
        axes.plot(stated, observed, label=kind, **_LINES[kind])
        axes.scatter(stated, observed, [4 + 150 * share for share in shares], _LINES[kind]["color"])
    axes.legend(frameon=False)
    return figure


def _null(null: Null, metric: str) -> Figure:
    figure, axes = _panel(f"{metric} on the test patients", "Models", height=2.2)
    span = min(null.observed, *null.shuffled), max(null.observed, *null.shuffled)
    axes.hist(null.shuffled, bins=30, range=span, color=_LINES["Siloed"]["color"], label="Shuffled labels")
    axes.axvline(null.observed, label="True labels", **_LINES["Federated"])
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
