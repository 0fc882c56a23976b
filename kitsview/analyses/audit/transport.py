"""A frozen model on another cohort or stratum, and what kind of shift it meets there."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from kitsview.analyses.audit._findings import AuditParams, Check
from kitsview.analyses.contract import Advanced, Analysis, CohortChoice, ColumnChoice, OpenedCohort
from kitsview.analyses.groups import Cut
from kitsview.core.context import Context, Stretch
from kitsview.core.result import Result

if TYPE_CHECKING:
    from kitsview.analyses.audit._subject import Subject


class Params(AuditParams):
    other: Annotated[Path | OpenedCohort | None, CohortChoice()] = Field(
        default=None,
        title="Other cohort",
        description="A folder or table: the new cohort or, if that is open, the training one. By "
        "default, this cohort’s training patients are set against its new ones.",
    )
    by: Annotated[str | None, ColumnChoice()] = Field(
        default=None,
        title="Group by",
        description="Test one stratum of this column, such as a site, against the rest. By "
        "default, where no patient is new, the site, the scanner or the slice spacing.",
    )
    stratum: str | None = Field(
        default=None,
        title="Stratum",
        description="The level to test, or a span such as >60. By default, the smallest that has "
        "30 patients.",
    )
    cut: Annotated[Cut, Advanced()] = None
    linear: Annotated[bool, Advanced()] = Field(
        default=False,
        title="Linear classifier only",
        description="Quicker, but blind to a change in the inputs’ spread or correlations.",
    )


def examine(subject: "Subject", params: Params, context: Context) -> Result:
    from kitsview.analyses.audit._populations import journey_of
    from kitsview.analyses.audit._shifts import transported
    from kitsview.analyses.audit._transport_report import report

    journey = journey_of(subject, params, Stretch(context, 0, 0.4))
    model, seed = subject.model, params.seed
    found = transported(model, journey, not params.linear, seed, Stretch(context, 0.4, 1))
    result = report(model, journey, found, seed)
    result.artefacts["filled"] = {"by": journey.by}
    return result


CHECK = Check(examine, {"linear": True}, batch="by", title="Transport")
ANALYSIS = Analysis(
    title="Transport to another cohort",
    summary="How a frozen model fares on another cohort or stratum, and what shift it meets",
    params=Params,
    run=CHECK.run,
    test_rows="held back",
    knows_patients=True,
    preset=lambda demo: {"by": "z_spacing", "linear": True},
)
