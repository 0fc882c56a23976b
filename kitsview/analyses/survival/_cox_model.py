"""The options of a Cox regression, and the model that they lead to."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from kitsview.analyses.contract import Advanced, ColumnChoice
from kitsview.analyses.design import KNOTS, Design, Knots, Splines, build_design
from kitsview.analyses.survival._periods import Periods
from kitsview.analyses.survival._strata import Strata, StrataColumns
from kitsview.analyses.time_to_event.follow_up import (
    AxisUnit,
    Entry,
    FollowUp,
    FollowUpParams,
    Patient,
    TimeUnit,
    refuse_outcomes,
)
from kitsview.analyses.time_to_event.patient_rows import read_patients
from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.stats.few_clusters import Reference
from kitsview.stats.survival.cox import CoxFit, CoxProblem
from kitsview.stats.survival.firth import Firth, resampled_estimate
from kitsview.stats.survival.partial_likelihood import Ties
from kitsview.stats.survival.risk_sets import RiskSets
from kitsview.stats.survival.shrinkage import Shrinkage
from kitsview.stats.survival.validation import Refit, patient_folds, plain_refit

TUNING_FOLDS = 10


class Params(FollowUpParams):
    predictors: Annotated[list[str], ColumnChoice(default="predictors")] = Field(
        title="Predictors", description="The columns whose effects are estimated.", min_length=1
    )
    splines: Splines = None
    strata: StrataColumns = Field(
        default=None,
        title="Strata",
        description="Columns whose values each get their own baseline hazard, and no ratio.",
    )
    penalty: Literal["none", "ridge", "lasso", "firth"] = Field(
        default="none",
        title="Penalty",
        description="Ridge shrinks the effects, lasso also drops some, and Firth’s removes the "
        "bias of few events.",
    )
    curves_by: Annotated[str | None, ColumnChoice()] = Field(
        default=None,
        title="Adjusted curves by",
        description="The predictor or stratum whose values get a curve; by default, the first.",
    )
    bootstrap: int = Field(
        default=0,
        title="Bootstrap resamples",
        description="For a concordance corrected for optimism, and intervals. 200 is usual.",
        ge=0,
        le=10_000,
    )
    axis: AxisUnit = None
    folds: Annotated[int, Advanced()] = Field(
        default=0,
        title="Folds",
        description="For a cross-validated concordance; 0 for none.",
        ge=0,
        le=100,
    )
    entry: Entry = None
    patient: Patient = None
    varying: Annotated[list[str] | None, ColumnChoice(), Advanced()] = Field(
        default=None,
        title="Effects that vary",
        description="Predictors that get a hazard ratio for each period of the follow-up.",
    )
    periods: Annotated[list[NonNegativeFloat] | None, Advanced()] = Field(
        default=None,
        title="Periods end at",
        description="In the time column’s unit. By default, near the median time of the events.",
        max_length=9,
    )
    strength: Annotated[float | None, Advanced()] = Field(
        default=None,
        title="Penalty strength",
        description="Of a ridge or lasso, as glmnet’s lambda. By default it is cross-validated.",
        ge=1e-8,
        le=1e8,
    )
    ties: Annotated[Ties, Advanced()] = Field(
        default="efron",
        title="Ties",
        description="The method for events at one time. R uses Efron’s; SPSS and Stata, Breslow’s.",
    )
    errors: Annotated[Literal["auto", "model", "robust"], Advanced()] = Field(
        default="auto",
        title="Standard errors",
        description="Auto makes them robust if a patient has several rows.",
    )
    knots: Knots = KNOTS
    time_unit: TimeUnit = None
    seed: Annotated[int, Advanced()] = Field(
        default=0, title="Seed", description="Decides the resamples and the folds.", ge=0
    )


@dataclass(frozen=True)
class Model:
    params: Params
    follow_up: FollowUp
    by_row: Design
    """Before any term was split by period."""
    periods: Periods
    strata: Strata
    problem: CoxProblem
    fit: CoxFit
    firth: Firth | None
    """If it was asked for, or some term has no ordinary estimate."""
    shrinkage: Shrinkage | None
    strength: float
    method: str
    covariance: np.ndarray
    clusters: np.ndarray | None
    """`patients`, if a patient's rows are not independent and that is to be allowed for."""

    @property
    def design(self) -> Design:
        return self.periods.design

    @property
    def reference(self) -> Reference:
        return Reference.of(self.follow_up.patients if self.method == "robust" else None)

    @property
    def patients(self) -> np.ndarray:
        """For each row of the problem."""
        return self.follow_up.patients[self.periods.row]

    def refit(self) -> Refit:
        """Repeats on a resample all that was learnt from the events, the penalty's strength too."""
        shrinkage, params, data = self.shrinkage, self.params, self.problem.data
        if params.penalty == "none":
            return plain_refit(self.problem, self.fit)
        folds = _tuning_folds(self.periods, self.patients, self.problem, params.seed)

        def one(count: np.ndarray) -> np.ndarray:
            if shrinkage is None:
                return resampled_estimate(data, count)
            strength = params.strength or shrinkage.choose(count, folds)
            return shrinkage.solve(count[None], strength)[0]

        def refit(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            points = np.array([one(count) for count in counts])
            return points, np.ones(points.shape, bool)

        return refit


def fit_model(cohort: Cohort, params: Params, context: Context) -> Model:
    varying, splines = params.varying or [], params.splines or []
    # A default predictor that is then chosen as a stratum is meant as a stratum.
    named = dict.fromkeys([*params.predictors, *varying, *filter(None, [params.curves_by])])
    predictors = [name for name in named if name not in (params.strata or ())]
    _check(cohort, params, [*predictors, *splines])
    follow_up = read_patients(cohort, params, context)
    follow_up.require_events()
    by_row = build_design(follow_up.rows, predictors, follow_up.event, splines, params.knots)
    periods = Periods.of(follow_up, by_row, varying, params.periods or [])
    strata, patients = Strata.of(follow_up.rows, params.strata), follow_up.patients[periods.row]
    sets = RiskSets(periods.time, periods.event, periods.entry, strata.numbers[periods.row])
    shrunk = params.penalty in ("ridge", "lasso")
    problem = CoxProblem.of(sets, periods.design.matrix, ties=params.ties, penalised=shrunk)
    if problem.constant.all():
        raise InputError(
            f"There is no variation in {by_row.named(np.ones(len(by_row.terms), bool))} among the "
            "patients at risk.",
            "Choose other predictors, or select more patients.",
        )

    clusters = patients if follow_up.is_clustered and params.errors != "model" else None
    firth, shrinkage, strength, method = None, None, np.nan, str(params.penalty)
    if params.penalty == "ridge" or params.penalty == "lasso":
        shrinkage = Shrinkage(problem, params.penalty)
        folds = _tuning_folds(periods, patients, problem, params.seed)
        strength = params.strength or shrinkage.choose(problem.data.once[0], folds, context.report)
        fit = shrinkage.fit(strength, context.report)
    elif params.penalty == "firth":
        firth = Firth(problem, context.report, clusters)
        fit = firth.fit
    else:
        fit = problem.fit(progress=context.report)
        firth = Firth(problem, context.report, clusters) if fit.separating.any() else None
        several = params.errors == "auto" and follow_up.clusters is not None
        method = "robust" if several or params.errors == "robust" else "wald"
    if firth and not firth.converged:
        pull = np.abs(fit.slopes) * problem.matrix.std(axis=0)
        culprit = periods.design.named(pull == pull.max())
        raise InputError(
            f"The order of the events follows perfectly from {culprit}, so no hazard ratio fits.",
            "Remove any predictor that was worked out from the time or the event.",
        )
    covariance = (
        fit.covariance(patients) if method == "robust" else fit.widened_covariance(clusters)
    )
    parts = follow_up, by_row, periods, strata, problem, fit, firth, shrinkage
    return Model(params, *parts, strength, method, covariance, clusters)


def _tuning_folds(
    periods: Periods, patients: np.ndarray, problem: CoxProblem, seed: int
) -> np.ndarray:
    return patient_folds(periods.event, patients, TUNING_FOLDS, seed)[problem.data.sets.order]


def _check(cohort: Cohort, params: Params, predictors: list[str]) -> None:
    refuse_outcomes(cohort, params, [*predictors, *(params.strata or ())])
    if not predictors:
        raise InputError("Every predictor is also a stratum.", "Choose another predictor.")
    if both := [name for name in params.varying or () if name in (params.splines or ())]:
        cause = f"“{cohort.column(both[0]).label}” cannot both be curved and vary with time."
        raise InputError(cause, "Choose one of the two.")
    if params.strength and params.penalty not in ("ridge", "lasso"):
        raise InputError("A strength needs a ridge or lasso penalty.", "Choose one, or drop it.")
    if params.errors == "robust" and params.penalty != "none":
        raise InputError("A penalised model has no robust errors.", "Drop one of the two.")
    if params.folds == 1:
        raise InputError("One fold leaves nobody to train on.", "Choose 2 or more, or 0 for none.")
