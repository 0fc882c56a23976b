"""The model families, each imported only when it is asked for."""

from importlib import import_module

import numpy as np

from kitsview.core.errors import InputError
from kitsview.stats.learning.contract import Learner, Target, TargetKind

_HERE = "kitsview.stats.learning.learners."
_CLASSES_OR_NUMBER: tuple[TargetKind, ...] = ("classes", "number")

# A name, the targets that it serves, its module, and the Learner's name there.
_FAMILIES: tuple[tuple[str, tuple[TargetKind, ...], str, str], ...] = (
    ("baseline", _CLASSES_OR_NUMBER, _HERE + "linear", "BASELINE"),
    ("logistic", ("classes",), _HERE + "linear", "LOGISTIC"),
    ("linear", ("number",), _HERE + "linear", "LINEAR"),
    ("tobit", ("number",), _HERE + "tobit", "TOBIT"),
    ("elastic-net", _CLASSES_OR_NUMBER, _HERE + "elastic_net", "ELASTIC_NET"),
    ("knn", _CLASSES_OR_NUMBER, _HERE + "neighbours", "KNN"),
    ("tree", _CLASSES_OR_NUMBER, _HERE + "forest", "TREE"),
    ("random-forest", _CLASSES_OR_NUMBER, _HERE + "forest", "RANDOM_FOREST"),
    ("gradient-boosting", _CLASSES_OR_NUMBER, _HERE + "boosting", "GRADIENT_BOOSTING"),
    ("svm", _CLASSES_OR_NUMBER, _HERE + "svm", "SVM"),
    ("neural-network", _CLASSES_OR_NUMBER, _HERE + "network", "NEURAL_NETWORK"),
    ("baseline", ("survival",), _HERE + "hazards", "KAPLAN_MEIER"),
    ("cox", ("survival",), _HERE + "hazards", "COX"),
    ("penalised-cox", ("survival",), _HERE + "hazards", "PENALISED_COX"),
    ("survival-forest", ("survival",), _HERE + "survival_forest", "SURVIVAL_FOREST"),
)


def learner_names(kind: TargetKind) -> list[str]:
    return [name for name, kinds, _, _ in _FAMILIES if kind in kinds]


def find_learner(name: str, kind: TargetKind) -> Learner:
    for known, kinds, module, attribute in _FAMILIES:
        if known == name and kind in kinds:
            learner: Learner = getattr(import_module(module), attribute)
            return learner
    raise InputError(
        f"There is no model '{name}' for this outcome.",
        f"Choose from {', '.join(learner_names(kind))}.",
    )


def warm_up() -> None:
    """Compile the kernels, or load them from their cache, by using each once."""
    x = np.sin(np.arange(60.0)).reshape(20, 3)
    target = Target("classes", np.arange(20) % 2, 2)
    for name in learner_names("classes"):
        learner = find_learner(name, "classes")
        learner.fit(x, target, learner.grid(*x.shape)[0], 0).predict(x)
