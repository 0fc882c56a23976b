"""Whether a model serves some groups of patients worse than others."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from kitsview.analyses.audit._findings import AuditParams, Check
from kitsview.analyses.contract import Advanced, Analysis, ColumnChoice, Live
from kitsview.analyses.groups import Cut
from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context, Stretch
from kitsview.core.result import Result

if TYPE_CHECKING:
    from kitsview.analyses.audit._subject import Subject


class Params(AuditParams):
    subgroups: Annotated[list[str] | None, ColumnChoice(default="subgroups")] = Field(
        default=None,
        max_length=4,
        title="Subgroups",
        description="Columns whose groups, and pairs of groups, are compared. By default, those "
        "of sex, age, race and ethnicity.",
    )
    threshold: Annotated[float | None, Live(0, 1)] = Field(
        default=None,
        ge=0,
        le=1,
        title="Threshold",
        description="The risk from which a patient is called positive. By default, the model’s.",
    )
    priority: Annotated[Literal["calibration", "error-rates"], Live()] = Field(
        default="calibration",
        title="Priority",
        description="Groups that differ in risk cannot have both alike. Unequal sensitivity or "
        "specificity is a warning if error rates come first, and otherwise only if gross.",
    )
    cut: Annotated[Cut, Advanced()] = None


def examine(subject: "Subject", params: Params, context: Context) -> Result:
    from kitsview.analyses.audit._fairness_report import report
    from kitsview.analyses.audit._group_gaps import grouped, subgroup_names

    result = report(
        grouped(subject, params, Stretch(context, 0, 0.7)), params, Stretch(context, 0.7, 1)
    )
    result.artefacts["subject_notes"] = subject.notes
    result.artefacts["filled"] = {"subgroups": subgroup_names(subject, params)}
    return result


def restate(earlier: Result, cohort: Cohort, params: Params, context: Context) -> Result:
    from kitsview.analyses.audit._fairness_report import report

    result = report(earlier.artefacts["grouped"], params, context)
    result.artefacts = earlier.artefacts | result.artefacts
    result.notes = [*earlier.artefacts["subject_notes"], *result.notes]
    return result


CHECK = Check(examine, title="Fairness")
ANALYSIS = Analysis(
    title="Fairness across groups",
    summary="Discrimination, calibration, error rates and net benefit by group, with the gaps",
    params=Params,
    run=CHECK.run,
    restate=restate,
    test_rows="held back",
    knows_patients=True,
    preset=lambda demo: {"subgroups": ["gender"]},
)
