"""Change one label's contour, and score it against the original."""

from typing import Annotated

from pydantic import Field

from kitsview.analyses import scoring
from kitsview.analyses.contract import Advanced, Analysis, BaseParams, CaseChoice
from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.result import Result
from kitsview.imaging.mask import Mask

Size = Annotated[float, Field(ge=0, le=100)]
Shift = Annotated[float, Field(ge=-1000, le=1000)]

DEFAULT_DILATION_MM = 2.0


class Params(BaseParams):
    case: Annotated[str, CaseChoice()] = Field(title="Case", description="Whose mask to change.")
    label: int | None = Field(
        None, title="Label", description="By default the tumour, or the only label.", ge=1
    )
    dilate: Size | None = Field(
        None, title="Dilate (mm)", description="Add the voxels this close to the label."
    )
    erode: Size | None = Field(
        None, title="Erode (mm)", description="Remove the voxels this close to the background."
    )
    noise: Size | None = Field(
        None, title="Roughen (mm)", description="Warp the surface at random by up to this much."
    )
    shift: tuple[Shift, Shift, Shift] | None = Field(
        None, title="Shift (mm)", description="Towards the patient's right, anterior and superior."
    )
    seed: Annotated[int, Advanced()] = Field(
        0, title="Seed", description="Picks the pattern of the roughening.", ge=0
    )
    tolerance: scoring.Tolerance = 1.0
    metrics: scoring.Metrics = Field(default_factory=lambda: list(scoring.METRICS))


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    from kitsview.imaging.agreement import Agreement
    from kitsview.imaging.perturbation import Perturbation

    mask = cohort[params.case].read_mask(progress=context.report)
    label = choose_label(mask, params.label)
    notes = list(mask.notes)
    sizes = params.model_dump(include={"dilate", "erode", "noise", "shift"}, exclude_none=True)
    if not sizes:
        sizes = {"dilate": DEFAULT_DILATION_MM}
        notes.append(
            f"No change was named, so the label was dilated by {DEFAULT_DILATION_MM:g} mm."
        )
    changed, grid_notes = Perturbation(**sizes, seed=params.seed).apply(mask.regions[label])
    context.report(1.0, "Scoring")
    agreement = Agreement(mask.regions[label], changed, params.tolerance)
    name = mask.labels[label]
    row = {"case": params.case, "label": label, "region": name.name}
    row |= scoring.scores(agreement, params.metrics)
    return Result(
        f"{name.title} of {params.case}, changed against original: {scoring.headline(row)}.",
        {"agreement": scoring.agreement_table([row])},
        scoring.agreement_columns(),
        notes=notes + grid_notes,
        artefacts={"mask": mask.with_region(label, changed)},
    )


def choose_label(mask: Mask, wanted: int | None) -> int:
    present = [str(label) for label in mask.regions]
    if not present:
        raise InputError("The mask is empty.", "Choose one that has a label.", mask.path)
    if wanted is not None and wanted not in mask.regions:
        remedy = f"Its labels are: {', '.join(present)}."
        raise InputError(f"The mask has no label {wanted}.", remedy, mask.path)
    label = wanted or (int(present[0]) if len(present) == 1 else mask.labels.find("tumor"))
    if label is None or label not in mask.regions:
        raise ChoiceNeededError("The mask has several labels.", "label", present)
    return label


ANALYSIS = Analysis(
    title="Perturb a contour",
    summary="Dilate, erode, roughen or shift a label, and score it against the original",
    params=Params,
    run=run,
    reads_images=True,
    preset=lambda demo: {"noise": 3.0},
)
