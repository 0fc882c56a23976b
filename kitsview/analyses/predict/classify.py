"""Models of a class, scored on patients whom they have not seen."""

from typing import Literal

from pydantic import Field

from kitsview.analyses.contract import Analysis, BaseParams
from kitsview.analyses.modelling.params import ClassOutcome, PredictionParams
from kitsview.analyses.modelling.reports.cross_validated import fit_and_report, restate
from kitsview.analyses.modelling.reports.options import ClassOptions, Family, Show
from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context
from kitsview.core.result import Result


class _Models(BaseParams):
    models: list[Literal["logistic", Family]] = Field(
        default=["elastic-net"],
        min_length=1,
        title="Models",
        description="Several are compared in pairs. Each is tuned inside the folds, and set "
        "against a baseline.",
    )
    show: Show = None


class Params(ClassOptions, PredictionParams, _Models, ClassOutcome):
    pass


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    from kitsview.analyses.modelling.reading import read_task

    task = read_task(cohort, params, context)
    return fit_and_report(cohort, task, params.models, params, context)


ANALYSIS = Analysis(
    title="Classify",
    summary="Predicts a class, with ROC, threshold, calibration and decision curves.",
    params=Params,
    run=run,
    restate=restate,
    test_rows="held back",
    knows_patients=True,
    preset=lambda demo: {"models": ["logistic"], "repeats": 2, "folds": 3},
)
