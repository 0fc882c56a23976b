"""Whether a classifier can tell, from held-out rows, which cohort or batch a patient is from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kitsview.analyses.audit._refitting import Trial
from kitsview.analyses.modelling.coding import UNSEEN
from kitsview.analyses.modelling.task import Input, Method
from kitsview.core.context import Context
from kitsview.stats.evaluation.gaps import Score
from kitsview.stats.evaluation.metrics import metrics_for, rarest_class
from kitsview.stats.evaluation.resampling import resamples
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.learning.validation import repeated_folds

PLAINLY_APART = 0.7
"""The AUC from which a difference is a warning."""
_FOLDS = 5


@dataclass(frozen=True)
class Telling:
    held_out: HeldOut
    auc: Score

    @property
    def p(self) -> float:
        """Of an AUC above chance."""
        return float(np.nan_to_num(self.auc.p(0.5), nan=1)) if self.auc.bounds[0] > 0.5 else 1.0


def tell_apart(
    inputs: Sequence[Input],
    x: np.ndarray,
    sources: np.ndarray,
    patients: np.ndarray,
    flexible: bool,
    seed: int,
    context: Context,
) -> Telling:
    """If `flexible`, each fold may take a forest, which also sees spreads and correlations."""
    x, patients = x.copy(), pd.factorize(patients)[0]
    for own, values in zip(inputs, x.T, strict=True):
        if own.column.kind != "number" and own.block != "batch":
            values[values == UNSEEN] = len(own.column.levels)
    known, sources = np.unique(sources, return_inverse=True)
    target = Target("classes", sources, len(known))
    folds = repeated_folds(target, patients, _FOLDS, 1, seed)
    method = Method(("logistic", "random-forest") if flexible else ("logistic",), seed=seed)
    trial = Trial(x, tuple(inputs), target, patients, folds, method)
    return scored(trial.held_out(context, bare=trial.is_plain), seed)


def scored(held_out: HeldOut, seed: int) -> Telling:
    auc = metrics_for(held_out.target)["auc"]
    bounds = auc.interval(held_out, resamples(held_out.patients, seed, 600))
    return Telling(held_out, Score(bounds, rarest_class(held_out)))
