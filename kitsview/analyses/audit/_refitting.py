"""A model's method in its own folds, with other rows, predictors or targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.outcomes import LEAST_IN_A_CLASS
from kitsview.analyses.modelling.params import BSGC
from kitsview.analyses.modelling.recipes import recipe_of
from kitsview.analyses.modelling.task import Input, Method
from kitsview.analyses.modelling.texture import levels_of, matrix_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.properties import cached_property
from kitsview.stats.bsgc.pairs import PixelPairs
from kitsview.stats.learning.contract import Matrix, Target
from kitsview.stats.learning.folds import strata_of
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.learning.learners import learner_names
from kitsview.stats.learning.pipeline import Recipe
from kitsview.stats.learning.scoring import youden_cut
from kitsview.stats.learning.validation import (
    Pipelines,
    as_held_out,
    best_of,
    cross_validate,
    repeated_folds,
)

_PLAIN = {"classes": "logistic", "number": "linear", "survival": "cox"}


@dataclass(frozen=True)
class Trial:
    """Any field can be changed with `dataclasses.replace`. Nothing is fitted until it is asked."""

    x: np.ndarray
    inputs: tuple[Input, ...]
    target: Target
    patients: np.ndarray
    folds: np.ndarray
    """Repeats × rows. Fewer repeats are quicker."""
    method: Method
    regions: Sequence[PixelPairs] | None = None
    """The pixels behind BSGC's cells, which each fold counts again at its own grey levels."""

    @cached_property
    def matrix(self) -> Matrix:
        return matrix_of(self.x, self.inputs, self.regions)

    def only(self, rows: np.ndarray) -> "Trial":
        folds = np.stack([np.unique(own, return_inverse=True)[1] for own in self.folds[:, rows]])
        patients = pd.factorize(self.patients[rows])[0]
        own = replace(
            self, x=self.x[rows], target=self.target[rows], patients=patients, folds=folds
        )
        return replace(own, regions=self.regions and list(compress(self.regions, rows)))

    def with_inputs(self, inputs: Sequence[Input], x: np.ndarray) -> "Trial":
        """In place of its own. One of the block "batch" comes last, and is harmonised by."""
        fused = {"clinical", "imaging"} <= {own.block for own in inputs}
        method = self.method if fused else replace(self.method, block="both")
        regions = self.regions if levels_of(inputs) else None
        return replace(self, inputs=tuple(inputs), x=x, method=method, regions=regions)

    def with_learner(self, name: str) -> "Trial":
        return replace(self, method=replace(self.method, learners=(name,)))

    def with_target(self, target: Target) -> "Trial":
        """In folds that are dealt for it, and by a penalised model if its learners do not suit."""
        count, seed = int(self.folds.max()) + 1, self.method.seed
        folds = repeated_folds(target, self.patients, max(count, 2), len(self.folds), seed)
        trial = replace(self, target=target, folds=folds)
        if set(self.method.learners) <= {
            *learner_names(target.kind),
            *[BSGC] * (target.classes > 0),
        }:
            return trial
        return trial.with_learner("penalised-cox" if target.kind == "survival" else "elastic-net")

    def plain(self) -> "Trial":
        """By logistic, linear or Cox regression, with no selection or recalibration."""
        return replace(self, method=Method((_PLAIN[self.target.kind],), seed=self.method.seed))

    @property
    def is_plain(self) -> bool:
        """One regression on terms too few to need tuning, which is quick to fit."""
        is_narrow = 10 * (self.method.keep or len(self.inputs)) < len(self.x)
        return is_narrow and self.method.learners == (_PLAIN[self.target.kind],)

    def recipes(self, bare: bool = False) -> list[Recipe]:
        method, kind = self.method, self.target.kind
        cuts = _median_risk if kind == "survival" else youden_cut
        recipes = [
            recipe_of(self.inputs, kind, name, method.block, method, cuts)
            for name in method.learners
        ]
        is_direct = recipes[0].learner.calibrated and not method.calibration
        only_to_tune = len(recipes) < 2 and (kind == "survival" or (bare and is_direct))
        return [replace(own, only_to_tune=only_to_tune) for own in recipes]

    def fit(self, context: Context, bare: bool = False) -> Pipelines:
        """Bare pipelines predict the same, often much sooner, but may lack cuts and margins."""
        self.require_enough()
        jobs = [(self.matrix, recipe) for recipe in self.recipes(bare)]
        seed = self.method.seed
        return best_of(cross_validate(jobs, self.target, self.patients, self.folds, seed, context))

    def held_out(self, context: Context, bare: bool = False) -> HeldOut:
        """Unaltered, on the training set, these are the model's own held-out predictions."""
        pipelines, x = self.fit(context, bare), as_held_out(self.matrix, self.folds)
        if not bare:
            return pipelines.held_out(x, self.target, self.patients, self.folds)
        predictions, none = pipelines.predictions(x, self.folds), self.folds[..., None][..., :0]
        return HeldOut(self.target, self.patients, predictions, self.folds, none, none)

    def require_enough(self) -> None:
        target, strata = self.target, strata_of(self.target)
        needed = {"classes": range(target.classes), "survival": [1], "number": []}[target.kind]
        counts = [len(np.unique(self.patients[strata == own])) for own in needed]
        # No fold may hold all of a class, or every event, as it would then train on none.
        spread = [len(set(folds[strata == own])) for folds in self.folds for own in needed]
        spread += [len(set(folds)) for folds in self.folds]
        if min(counts, default=len(target)) < LEAST_IN_A_CLASS or min(spread) < 2:
            raise InputError(
                f"Fitting again takes {LEAST_IN_A_CLASS} patients in each class, or with an event.",
                "Loosen the filter.",
            )


def _median_risk(predictions: np.ndarray, target: Target) -> np.ndarray:
    """By the last time, where the model's own risk groups are cut at its horizon."""
    return np.median(1 - predictions[:, -1:], axis=0)
