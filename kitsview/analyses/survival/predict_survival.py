"""Models of survival, scored on patients whom they have not seen."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from kitsview.analyses.contract import Advanced, Analysis, BaseParams
from kitsview.analyses.modelling.params import PredictionParams
from kitsview.analyses.modelling.reports.cross_validated import restate
from kitsview.analyses.modelling.reports.options import Show
from kitsview.analyses.modelling.reports.survival_options import SurvivalOptions
from kitsview.analyses.modelling.survival_task import SurvivalOutcome, read_survival_task
from kitsview.analyses.modelling.task import Task
from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.stats.learning.contract import Target
from kitsview.stats.survival.risk_groups import CutMethod, RiskGroups


class _Models(BaseParams):
    models: list[Literal["cox", "penalised-cox", "survival-forest"]] = Field(
        default=["penalised-cox"],
        min_length=1,
        title="Models",
        description="Each is tuned inside the folds, and set against Kaplan–Meier.",
    )
    horizon: float | None = Field(
        default=None,
        gt=0,
        title="Horizon",
        description="The time by which a risk is stated, in the column’s unit. By default, the "
        "last round time that a fifth of the patients outlast.",
    )
    risk_groups: CutMethod = Field(
        default="median",
        title="Risk groups",
        description="Each training fold cuts its risks at their median, at fixed quantiles, or "
        "where the log-rank statistic is highest.",
    )
    quantiles: Annotated[list[Annotated[float, Field(gt=0, lt=1)]] | None, Advanced()] = Field(
        default=None,
        max_length=5,
        title="Quantiles",
        description="Fixed quantiles of the risk, such as 0.25 0.75. By default, thirds.",
    )
    show: Show = None


class Params(SurvivalOptions, _Models, PredictionParams, SurvivalOutcome):
    pass


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    from kitsview.analyses.modelling.fitting import fit_models
    from kitsview.analyses.modelling.reports.survival import SurvivalEvaluation

    task = read_survival_task(cohort, params, context, params, params.horizon)
    fitted = fit_models(task, params.models, params, context, risk_cuts(task, params))
    notes = [*task.notes, *(note for own in fitted for note in own.notes)]
    models = [(own.model, own.held_out) for own in fitted]
    cases = task.cases[fitted[0].rows]
    evaluation = SurvivalEvaluation(models, cases, notes, params.seed, context)
    return evaluation.result(cohort, params, context, params.show)


def risk_cuts(task: Task, params: Params) -> Callable[[np.ndarray, Target], np.ndarray]:
    """What each training fold calls to part its own risks into groups."""
    groups = RiskGroups(params.risk_groups)
    if params.quantiles:
        if params.risk_groups == "optimised":
            raise InputError("An optimised cut takes no “Quantiles”.", "Choose one or the other.")
        groups = RiskGroups("fixed", tuple(sorted(set(params.quantiles))))

    def cuts(predictions: np.ndarray, target: Target) -> np.ndarray:
        assert target.exact is not None
        return groups.cuts(
            task.outcome.score(predictions), target.values, target.exact, target.entry
        )

    return cuts


ANALYSIS = Analysis(
    title="Predict survival",
    summary="Predicts survival, with risk groups, calibration and decision curves",
    params=Params,
    run=run,
    restate=restate,
    test_rows="held back",
    knows_patients=True,
    preset=lambda demo: {"models": ["cox"], "repeats": 2, "folds": 3},
)
