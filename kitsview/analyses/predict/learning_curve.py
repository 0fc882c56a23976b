"""Held-out performance against the number of training patients, and how many are needed."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from kitsview.analyses.contract import (
    Advanced,
    Analysis,
    BaseParams,
    ColumnChoice,
    LevelChoice,
    Live,
)
from kitsview.analyses.modelling.params import Folds, LesionOptions, Positive, RecipeParams, Repeats
from kitsview.analyses.modelling.reports.options import Family
from kitsview.analyses.time_to_event.follow_up import Entry
from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context
from kitsview.core.result import Result

if TYPE_CHECKING:
    from kitsview.analyses.predict._learning import Curve


class _Outcome(BaseParams):
    outcome: Annotated[str, ColumnChoice(default="outcome")] = Field(
        title="Outcome", description="A column of classes or of numbers, or the time to “Event”."
    )
    positive: Positive = None
    event: Annotated[str | None, ColumnChoice()] = Field(
        default=None,
        title="Event",
        description="For survival: the column that says whether the event happened.",
    )
    event_value: Annotated[str | None, LevelChoice(of="event"), Advanced()] = Field(
        default=None, title="Event value", description="The value that marks an event, if unclear."
    )
    entry: Entry = None


class Params(LesionOptions, RecipeParams, _Outcome):
    learner: Literal[
        "logistic", "linear", Family, "bsgc", "cox", "penalised-cox", "survival-forest"
    ] = Field(default="elastic-net", title="Model", description="It is tuned anew at every size.")
    expected: Annotated[float | None, Live(0.05, 0.99)] = Field(
        default=None,
        ge=0.01,
        le=0.99,
        title="Expected score",
        description="The AUC, R² or concordance that the sample size is planned for. By "
        "default the held-out one.",
    )
    width: Annotated[float, Live(0.02, 0.4), Advanced()] = Field(
        default=0.1,
        ge=0.01,
        le=0.5,
        title="Width of the AUC’s interval",
        description="How wide the 95% interval from a test set may be.",
    )
    steps: Annotated[int, Advanced()] = Field(
        default=6, ge=2, le=20, title="Sizes", description="How many training sizes to try."
    )
    folds: Folds = 5
    repeats: Repeats = 3


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    from kitsview.analyses.predict._learning import trace_curve

    return _stated(trace_curve(cohort, params, context), params)


def restate(earlier: Result, cohort: Cohort, params: Params, context: Context) -> Result:
    return _stated(earlier.artefacts["curve"], params)


def _stated(curve: "Curve", params: Params) -> Result:
    from kitsview.analyses.predict._sample_size import with_sample_size

    return with_sample_size(curve, params.expected, params.width)


ANALYSIS = Analysis(
    title="Learning curve",
    summary="Shows whether more patients would help, and how many a model needs",
    params=Params,
    run=run,
    restate=restate,
    test_rows="held back",
    knows_patients=True,
    preset=lambda demo: {"learner": "logistic", "steps": 3, "folds": 3, "repeats": 1},
)
