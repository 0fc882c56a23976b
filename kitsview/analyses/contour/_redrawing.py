"""What `robustness` and `propagate` share: their options, and their notes on the redrawing."""

from typing import Annotated

from pydantic import Field

from kitsview.cohort.measuring import name_cases, notes_by_case
from kitsview.cohort.perturbed import DICE, Perturbed
from kitsview.imaging.perturbing.disagreement import MAX_RANDOM_MM, RANDOM_MM

RandomError = Annotated[
    float,
    Field(
        title="Random error (mm)",
        description="The SD of the surface’s displacement. The default is that of annotators.",
        gt=0,
        le=MAX_RANDOM_MM,
    ),
]
ChangedLabel = Annotated[
    int | None, Field(title="Label", description="By default the tumour, or the only label.", ge=1)
]


def redrawing_notes(perturbed: Perturbed, random_mm: float) -> list[str]:
    failures = {case: [f"Not redrawn. {error}"] for case, error in perturbed.failures.items()}
    notes = notes_by_case(failures)
    if gone := perturbed.cases[(perturbed.column(DICE) == 0).any(axis=0)].tolist():
        notes.append(
            f"In some runs nothing is left of the label in {name_cases(gone)}. "
            "Its volume is then 0, and its shape is missing."
        )
    if random_mm == RANDOM_MM:
        notes.append(
            "The random error is sized to how annotators differed on five KiTS23 tumours. "
            "Your readers, or a segmentation model, may differ more."
        )
    return notes
