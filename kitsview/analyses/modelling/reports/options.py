"""The parameters of a report. Changing one restates it, and fits nothing."""

from typing import Annotated, Literal

from pydantic import Field

from kitsview.analyses.contract import Advanced, BaseParams, ColumnChoice, Live, Offered
from kitsview.analyses.groups import Cut

Family = Literal[
    "elastic-net", "knn", "tree", "random-forest", "gradient-boosting", "svm", "neural-network"
]
"""The models that predict both classes and numbers."""
Show = Annotated[
    str | None,
    Live(),
    Offered(),
    Field(
        title="Show model",
        description="The model to draw and to save. By default, the first in the table.",
    ),
]


class SubgroupOptions(BaseParams):
    subgroups: Annotated[list[str] | None, ColumnChoice(default="subgroups"), Live()] = Field(
        default=None,
        max_length=4,
        title="Subgroups",
        description="Columns whose groups, and pairs of groups, are scored apart.",
    )
    cut: Annotated[Cut, Live(), Advanced()] = None


class _Coverage(BaseParams):
    coverage: Annotated[float, Live(0.5, 0.99)] = Field(
        default=0.9,
        ge=0.5,
        le=0.99,
        title="Coverage",
        description="How often a conformal set or interval should hold the truth.",
    )


class ReportOptions(SubgroupOptions, _Coverage):
    """For classes and numbers alike."""


class ThresholdOptions(BaseParams):
    """They apply to two classes."""

    threshold: Annotated[float | None, Live(0, 1)] = Field(
        default=None,
        ge=0,
        le=1,
        title="Threshold",
        description="The probability from which a patient is called positive. By default it "
        "follows from the cost of a miss, or else each training fold takes Youden’s.",
    )
    miss_cost: Annotated[float | None, Live(0.01, 100, log=True)] = Field(
        default=None,
        gt=0,
        le=1e6,
        title="Cost of a miss",
        description="How many false positives are as bad as one false negative.",
    )
    prevalence: Annotated[float | None, Live(0.001, 0.999)] = Field(
        default=None,
        gt=0,
        lt=1,
        title="Other prevalence",
        description="The share of positives where the model would be used, for PPV, NPV and cost.",
    )


class ClassOptions(ReportOptions, ThresholdOptions):
    """Every option. A report of numbers, or of more than two classes, has no threshold."""
