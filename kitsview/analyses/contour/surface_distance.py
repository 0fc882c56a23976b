"""Where a contour and another of the same label part, and by how much."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses import scoring
from kitsview.analyses.contour._matching import TEST_MASKS, MaskSource, pair_cases, read_against
from kitsview.analyses.contract import Advanced, Analysis, BaseParams, CaseChoice, CohortChoice
from kitsview.analyses.label_choice import choose_label
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.others import open_other
from kitsview.core.columns import Column
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Bars, Figure, Panel, Rule
from kitsview.core.result import Result
from kitsview.imaging.mask import Mask
from kitsview.imaging.perturbing.disagreement import RANDOM_MM

if TYPE_CHECKING:
    from kitsview.imaging.agreement import Agreement

_MOST_BARS = 41
_DISTANCE = Column("Surface distance", "mm", decimals=2)
_SHARE = Column("Share of the border", "%", decimals=1)


class Params(BaseParams):
    case: Annotated[str, CaseChoice()] = Field(title="Case", description="Whose contour to paint.")
    test: Annotated[MaskSource | None, CohortChoice(masks=True), TEST_MASKS] = Field(
        None,
        title="Test mask",
        description="A mask, or a folder of masks named by case. "
        "By default, the contour as another reader might draw it.",
    )
    label: int | None = Field(
        None, title="Label", description="By default the tumour, or the only label.", ge=1
    )
    seed: Annotated[int, Advanced()] = Field(
        0, title="Seed", description="Picks the other reader’s contour.", ge=0
    )
    tolerance: scoring.Tolerance = 1.0


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    from kitsview.imaging.agreement import Agreement
    from kitsview.imaging.error_maps import distance_map

    own = cohort[params.case].read_mask(progress=context.report)
    label = choose_label(own, params.label)
    if params.test is None:
        reference, test, notes = own, _redrawn(own, label, params.seed), [*own.notes]
        notes.append(f"With no test mask, the surface was moved at random (SD {RANDOM_MM:g} mm).")
    else:
        masks = open_other(cohort, params.test, masks=True)
        pairs, pairing = pair_cases(Cohort.of_cases([cohort[params.case]], cohort.name), masks)
        reference, test, notes, error = read_against(own, pairs[0][1])
        if error:
            raise error
        notes += pairing if len(masks.cases) == 1 else []  # a folder's other masks are no news
    name = reference.labels[label]
    if label not in test.regions:
        cause = f"The test mask has no “{name.title}”, so there is no distance to it."
        raise InputError(cause, "Choose another label or mask.", test.path)
    context.report(1.0, "Measuring distances")
    agreement = Agreement(reference.regions[label], test.regions[label], params.tolerance)
    row = {"case": params.case, "label": label, "region": name.name}
    row |= scoring.scores(agreement, scoring.METRICS)
    histogram, width = _histogram(agreement)
    distances = agreement.signed_distances()[1]
    bars = Bars(histogram["distance_mm"].to_numpy(), histogram["percent"].to_numpy(), 0.9 * width)
    across = Axis("Surface distance (mm): the test lies outside where it is positive")
    return Result(
        f"{name.title} of {params.case}: {scoring.headline(row)}. The test lies outside on "
        f"{(distances > 0).mean():.0%} of the border, and inside on {(distances < 0).mean():.0%}.",
        {"agreement": scoring.agreement_table([row]), "histogram": histogram},
        {**scoring.agreement_columns(), "distance_mm": _DISTANCE, "percent": _SHARE},
        [
            Figure(
                "distances",
                "From each border voxel to the test’s border",
                [Panel(across, Axis(_SHARE.title), [bars, Rule(x=0, series=None)])],
            )
        ],
        [*notes, "The viewer paints these distances on the outline and on the 3D surface."],
        {"overlays": {params.case: partial(distance_map, agreement)}},
    )


def _redrawn(mask: Mask, label: int, seed: int) -> Mask:
    from kitsview.imaging.perturbing.masks import perturbed_mask

    return perturbed_mask(mask, label, seed=seed)


def _histogram(agreement: "Agreement") -> tuple[pd.DataFrame, float]:
    """No bar is narrower than a voxel, or the steps of the grid would comb it."""
    distances = agreement.signed_distances()[1]
    voxel = min(agreement.reference.grid.spacing)
    width = voxel * max(np.ceil(np.ptp(distances) / voxel / _MOST_BARS), 1)
    bins, counts = np.unique(np.rint(distances / width), return_counts=True)
    table = pd.DataFrame(
        {"distance_mm": bins * width + 0.0, "percent": 100 * counts / counts.sum()}
    )
    return table, width


ANALYSIS = Analysis(
    title="Map the surface distance",
    summary="The distance to another contour, painted on the outline and in 3D, with its histogram",
    params=Params,
    run=run,
    reads_images=True,
)
