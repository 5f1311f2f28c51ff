"""A site's sums over clipped patients, before noise. No weights can make one of them fail on a patient."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from inference.evaluation.calibration import Calibration
from inference.evaluation.census import Census
from inference.evaluation.tally import Tally
from inference.evaluation.vectors import Floats
from inference.examples import Example, Split
from inference.models.layout import Weights
from inference.models.model import Scorer
from inference.models.networks import Encoded, standardized
from inference.models.recipes import Stretch
from inference.models.slices import expected
from inference.privacy.accounting import Noise
from inference.privacy.descent import Patient, PrivateDescent
from inference.privacy.head import PrivateHead
from inference.privacy.summary import PrivateSummary
from inference.privacy.tally import PrivateTally
from inference.training.local import LocalTrainer, targets_of

_LARGEST_OUTPUT = 500.0


class PrivateTrainer(LocalTrainer):
    def summary_total(self, summary: PrivateSummary) -> Floats:
        def features(study: Example) -> Floats:
            if not self._recipe.features:
                return np.zeros(0)
            return self._encodings.of_study(study.prepared)["features"].double().mean(0).cpu().numpy()

        patients = self._each("Reading features", self._patients(Split.TRAIN))
        return summary.release.total(summary.of_patient(own, np.stack([*map(features, own)])) for own in patients)

    def head_total(self, weights: Weights) -> Floats:
        head, scorer = PrivateHead(self._task, self._recipe.features), Scorer(self._task, self._recipe, weights)

        def of_patient(own: Patient) -> dict[str, Floats]:
            rows, answers = [], []
            for study in self._encoded(own):
                rows.append(standardized(study["features"], scorer.tensors).double().mean(0).cpu().numpy())
                answers.append(
                    expected(self._task, study["features"].new_tensor(self._outputs(scorer, study))).tolist()
                )
            return head.of_patient(np.stack(rows), targets_of(self._task, own) - np.array(answers))

        return head.release.total(map(of_patient, self._each("Solving the head", self._patients(Split.TRAIN))))

    def tally_total(self, weights: Weights, split: Split, calibration: Calibration | None = None) -> Floats:
        tally, scorer = PrivateTally(self._task, split), Scorer(self._task, self._recipe, weights)
        return tally.release.total(
            tally.of_patient(own, np.stack([self._outputs(scorer, study) for study in self._encoded(own)]), calibration)
            for own in self._each("Testing" if split is Split.TEST else "Validating", self._patients(split))
        )

    def own_test(self, weights: Weights, calibration: Calibration | None) -> Tally:
        """Not clipped, and never to leave the site."""
        studies, scorer = self._splits[Split.TEST], Scorer(self._task, self._recipe, weights)
        outputs = [self._outputs(scorer, study) for study in self._encoded(self._each("Testing", studies))]
        return Tally.of(self._task, studies, np.array(outputs), calibration)

    def descend(
        self, weights: Weights, stretch: Stretch, noisy_census: Census, noisy_count: int, noise: Noise
    ) -> Weights:
        """With its noise. The census gives the site's mix of labels."""
        descent = PrivateDescent(self._task, self._recipe, weights, noisy_census, None)
        patients = self._patients(Split.TRAIN)
        return descent.run_privately(
            patients, noisy_count, noise, self._encodings, stretch, lambda steps: self._each("Training", steps)
        )

    def _patients(self, split: Split) -> Sequence[Patient]:
        studies = defaultdict(list)
        for example in self._splits[split]:
            studies[example.patient].append(example)
        return list(studies.values())

    def _encoded(self, studies: Iterable[Example]) -> Iterator[Encoded]:
        return (self._encodings.of_study(study.prepared) for study in studies)

    def _outputs(self, scorer: Scorer, study: Encoded) -> Floats:
        """Weights can be made to overflow on one known patient alone, so that must not show."""
        try:
            outputs = scorer.outputs(study).double().cpu().numpy()
        except FloatingPointError:
            outputs = np.zeros(len(self._task.labels))
        return np.nan_to_num(outputs).clip(-_LARGEST_OUTPUT, _LARGEST_OUTPUT)
