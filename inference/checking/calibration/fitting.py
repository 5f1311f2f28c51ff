"""From labelled features to a reference."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.semi_supervised import SelfTrainingClassifier

from inference.checking.calibration.samples import Sample
from inference.checking.looks import Contrast, Facing, Look
from inference.checking.reference import Array, Classifier, Cloud, Reference
from inference.checking.views import Plane

# Valid looks decide what is refused, so they are described finely. The others only lend a refusal its name.
_AXES = {Look.HEAD_MR: 160, Look.FRONTAL_FILM: 128}
_FEW_AXES = 12
_UNLABELLED = -1  # as scikit-learn wants it


def fit_reference(samples: Sequence[Sample], features: Array) -> Reference:
    scale = features.std(axis=0)
    scaled = features / scale
    looks, patients = np.array([sample.look for sample in samples]), np.array([sample.patient for sample in samples])
    heads = [sample for sample in samples if sample.look is Look.HEAD_MR]
    of_heads = scaled[looks == Look.HEAD_MR]
    faced = [index for index, head in enumerate(heads) if head.facing]
    return Reference(
        scale,
        look=_classifier(scaled, [sample.look for sample in samples], Look),
        plane=_classifier(of_heads, [head.plane for head in heads], Plane),
        contrast=_classifier(of_heads, [head.contrast for head in heads], Contrast),
        facing=_classifier(of_heads[faced], [heads[index].facing for index in faced], Facing),
        clouds={
            look: _calibrated_cloud(scaled[looks == look], patients[looks == look], _AXES.get(look, _FEW_AXES))
            for look in Look
        },
    )


def _classifier(features: Array, labels: Sequence[Enum | None], classes: type[Enum]) -> Classifier:
    """Logistic regression. Where a label is None, it learns from its own confident answers."""
    targets = np.array([_UNLABELLED if label is None else list(classes).index(label) for label in labels])
    centre = features.mean(axis=0)
    model = LogisticRegression(C=0.01, max_iter=500)
    if _UNLABELLED in targets:
        model = SelfTrainingClassifier(model, threshold=0.9, max_iter=3).fit(features - centre, targets).estimator_
    else:
        model.fit(features - centre, targets)
    return Classifier(model.coef_, model.intercept_ - model.coef_ @ centre)


def _calibrated_cloud(features: Array, patients: NDArray[np.str_], axes: int) -> Cloud:
    folds = GroupKFold(5).split(features, groups=patients)
    unseen = np.concatenate([_cloud(features[seen], axes).distance(features[held]) for seen, held in folds])
    return replace(_cloud(features, axes), landmarks=np.percentile(unseen, (50, 99)))


def _cloud(features: Array, axes: int) -> Cloud:
    model = PCA(axes, random_state=0).fit(features)
    spreads = np.sqrt(np.append(model.explained_variance_, model.noise_variance_))
    return Cloud(model.mean_, model.components_, spreads, landmarks=np.array([0, 1], np.float32))
