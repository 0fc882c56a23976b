"""A convolutional network that classifies tumours from their CT, scored on unseen patients."""

from typing import Annotated

from pydantic import Field

from kitsview.analyses.contract import Advanced, Analysis, BaseParams, ColumnChoice
from kitsview.analyses.imaging import _network_options as options
from kitsview.analyses.modelling.params import Folds, Positive
from kitsview.analyses.modelling.reports.options import ClassOptions
from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context
from kitsview.core.result import Result
from kitsview.networks.design import ABDOMEN_HU, Margin
from kitsview.networks.installed import require_torch


class _Outcome(BaseParams):
    outcome: Annotated[str | None, ColumnChoice(default="outcome")] = Field(
        default=None,
        title="Outcome",
        description="The column that holds each patient’s class. A checkpoint knows its own.",
    )
    positive: Positive = None


class _Network(options.NetworkParams, _Outcome):
    slices: options.Slices = 1
    margin: Annotated[Margin, Advanced()] = Field(
        default=2.0,
        title="Margin (mm)",
        description="The tissue that is shown around the tumour. The rest of a patch is blank.",
    )
    width: options.Width = 16
    depth: options.Depth = 3
    pixel: options.Pixel = 1.0
    patch: options.Side = 128
    window: options.Window = ABDOMEN_HU
    steps: options.Steps = 20
    learning_rate: options.LearningRate = 0.001
    folds: Folds = 5


class Params(ClassOptions, _Network):
    pass


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    from kitsview.analyses.imaging._cnn_report import classify_cohort

    return classify_cohort(cohort, params, context).result(cohort, params, context)


def restate(earlier: Result, cohort: Cohort, params: Params, context: Context) -> Result:
    return earlier.artefacts["classification"].result(cohort, params, context)


ANALYSIS = Analysis(
    title="CNN classifier",
    summary="Trains a network to classify tumours from their CT, with saliency maps",
    params=Params,
    run=run,
    restate=restate,
    reads_images=True,
    test_rows="held back",
    knows_patients=True,
    lengthy=True,
    requires=require_torch,
    preset=lambda demo: (
        {"outcome": "gender", "positive": "male", "folds": 2, "epochs": 2, "steps": 2}
        | {"width": 4, "pixel": 3, "patch": 32}
    ),
)
