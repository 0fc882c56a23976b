"""The size and shape of every label and lesion."""

from typing import Literal

from pydantic import Field

from kitsview.analyses.contract import Analysis, BaseParams
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.measuring import failure_table
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result


class Params(BaseParams):
    features: Literal["shape"] = Field(
        "shape", title="Features", description="Shape needs only the mask."
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    measured = cohort.measure(context)
    if not measured.by_case:
        none = InputError(f"{cohort.name} has no masks.", "Give a mask, or a folder that has some.")
        raise next(iter(measured.failures.values()), none)
    tables = {"measurements": measured.labels, "lesions": measured.lesions, "cases": measured.cases}
    summary = f"Measured {count_of(len(measured.by_case), 'mask')}."
    if measured.failures:
        tables["failures"] = failure_table(measured.failures)
        summary += f" {len(measured.failures)} could not be read."
    notes = [
        *measured.notes,
        "A label's maximum diameter is that of its largest lesion. The cases table describes "
        "kidneys whole and any other label by its largest lesion, with totals beside it.",
    ]
    return Result(summary, tables, measured.dictionary, notes=notes)


ANALYSIS = Analysis(
    title="Measure masks",
    summary="Volume, surface, diameter and shape of each label and lesion",
    params=Params,
    run=run,
    reads_images=True,
)
