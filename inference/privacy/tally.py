"""A tally coarse enough to bear noise: few bins, and nothing by sex or age. Needs no torch."""

import math
from collections.abc import Sequence

import numpy as np

from inference.evaluation import histograms
from inference.evaluation.calibration import Calibration
from inference.evaluation.figures import Evaluation, evaluate
from inference.evaluation.tally import Tally, label_sets
from inference.evaluation.vectors import Floats
from inference.examples import Example, Split
from inference.privacy.noise import Noisy, Part, Release
from inference.tasks import Task

_BINS = 8
_SPAN = 0.375  # of a tally's own bins lie within log odds of ±6.6, where the coarse ones are
_MOST_LOSS = 4.0
_MOST_YEARS = 40.0  # of error


class PrivateTally:
    def __init__(self, task: Task, split: Split) -> None:
        self._task, self._empty = task, Tally.from_vector(task, np.zeros(Tally.size(task))).sums
        self._sets = len(task.labels if split is Split.TEST else label_sets(task))  # merging classes needs them all
        self.release = Release(self._parts(split))

    def of_patient(
        self, studies: Sequence[Example], outputs: Floats, calibration: Calibration | None
    ) -> dict[str, Floats]:
        sums = Tally.of(self._task, studies, outputs, calibration).sums
        if self._task.estimates_age:
            return {name: sums[name][:1].clip(-_MOST_YEARS, _MOST_YEARS) for name in self.release.parts}
        inconclusive, conclusive, right = sums["verdicts"]
        starts = self._edges()[:-1]
        return {
            "answers": np.array([sums["correct"][0], 1 - sums["correct"][0]]),
            "loss": sums["loss"][:1].clip(max=_MOST_LOSS),
            "scores": np.add.reduceat(sums["scores"][: self._sets], [0, *starts[1:]], axis=-1),
            "confusion": sums["confusion"],
            "verdicts": np.array([inconclusive, conclusive - right, right]),
        }

    def tally(self, vector: Floats) -> Tally:
        """Its counts are cut down to as many patients as they are worth, which makes a calibration cautious."""
        return self._expanded(self.release.read(vector), discounted=True)

    def evaluation(self, vector: Floats) -> Evaluation | None:
        """With intervals that allow for the noise, roughly. None if the patients cannot be told from the noise."""
        noisy = self.release.read(vector)
        whole = self._expanded(noisy, discounted=False)
        if not whole.patients:
            return None
        counted, worth = evaluate(self._task, whole), evaluate(self._task, self.tally(vector))
        labels = tuple(
            wide.model_copy(update={"patients": one.patients, "confusion": one.confusion})
            for one, wide in zip(counted.labels, worth.labels, strict=True)
        )
        return worth.model_copy(update={"patients": counted.patients, "confusion": counted.confusion, "labels": labels})

    def _parts(self, split: Split) -> dict[str, Part]:
        if self._task.estimates_age:
            return {
                "patients": Part((1,), 1, 0.1),
                "loss": Part((1,), _MOST_YEARS, 0.6),
                "error": Part((1,), _MOST_YEARS, 0.3),
            }
        answers, loss, scores = (0.2, 0.03, 0.35) if split is Split.TEST else (0.1, 0.05, 0.85)
        parts = {
            "answers": Part((2,), 1, answers),  # right, and wrong
            "loss": Part((1,), _MOST_LOSS, loss),
            "scores": Part((self._sets, 2, _BINS), math.sqrt(self._sets), scores),
        }
        if split is Split.TEST:
            tables = len(self._task.labels) if self._task.multi_label else 1
            parts["confusion"] = Part(self._empty["confusion"].shape, math.sqrt(tables), 0.3)
            parts["verdicts"] = Part((3,), 1, 0.12)  # inconclusive, wrong, and right
        return parts

    def _edges(self) -> list[int]:
        """Among a tally's own bins. The two outer coarse bins also take all that lies beyond them."""
        fine = self._empty["scores"].shape[-1]
        return np.linspace(fine * (1 - _SPAN) / 2, fine * (1 + _SPAN) / 2, _BINS + 1).round().astype(int).tolist()

    def _expanded(self, noisy: Noisy, *, discounted: bool) -> Tally:
        sums = {name: part.copy() for name, part in self._empty.items()}
        counted = "patients" if self._task.estimates_age else "answers"
        patients = float(noisy.sums[counted].clip(0).sum())
        if patients < 2 * noisy.deviations[counted]:
            return Tally(self._task, sums)
        if self._task.estimates_age:
            return Tally(self._task, _age_sums(sums, noisy, patients))

        def worth(name: str, among: Floats | float, cells: int) -> Floats | float:
            """A cell's count varies by about its mean from sampling, and by the noise's variance on top."""
            return among / (among + cells * noisy.deviations[name] ** 2) if discounted else 1

        overall = worth("answers", patients, 4)
        sums["patients"][0], sums["correct"][0] = overall * patients, overall * max(noisy.sums["answers"][0], 0)
        sums["loss"][0] = overall * np.clip(noisy.sums["loss"][0], 0, _MOST_LOSS * patients)
        pairs = noisy.sums["scores"]
        pairs = histograms.without_negatives(pairs + (patients - pairs.sum((1, 2), keepdims=True)) / (2 * _BINS))
        kept = worth("scores", pairs.sum(2, keepdims=True).min(1, keepdims=True), _BINS)
        pairs = pairs * (kept if self._task.multi_label else np.mean(kept))  # classes share their patients
        edges = self._edges()
        widths = np.diff(edges)
        sums["scores"][: self._sets, :, edges[0] : edges[-1]] = np.repeat(pairs / widths, widths, axis=-1)
        if "confusion" in noisy.sums:
            labels = len(self._task.labels)
            sums["confusion"] = noisy.sums["confusion"].clip(0) * worth("confusion", patients / labels, 2 * labels)
            inconclusive, wrong, right = noisy.sums["verdicts"].clip(0) * worth("verdicts", patients, 6)
            sums["verdicts"] = np.array([inconclusive, wrong + right, right])
        return Tally(self._task, sums)


def _age_sums(sums: dict[str, Floats], noisy: Noisy, patients: float) -> dict[str, Floats]:
    """Squared errors would drown in noise. They are taken to be a normal distribution's, plus what the noise adds."""
    loss = np.clip(noisy.sums["loss"][0], 0, _MOST_YEARS * patients)
    sums["patients"][0], sums["loss"][0], sums["error"][0] = (
        patients,
        loss,
        np.clip(noisy.sums["error"][0], -loss, loss),
    )
    sums["squared_error"][0] = math.pi / 2 * loss**2 / patients + noisy.deviations["error"] ** 2
    return sums
