"""How far a region's features follow the voxel size, the interpolator and anti-aliasing."""

import itertools
from typing import Annotated, Literal

from pydantic import Field

from kitsview.analyses.contract import Analysis
from kitsview.analyses.imaging._variation import RegionParams, Variation, vary
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column
from kitsview.core.context import Context
from kitsview.core.figures import Axis, Figure, Line, Mark, Panel, Points
from kitsview.core.result import Result

_INTERPOLATORS = {"nearest": "Nearest", "linear": "Linear", "cubic": "Cubic spline"}
_FACTORS = {
    "resample_mm": Column("Voxel size", "mm"),
    "interpolator": Column("Interpolator", kind="category", levels=_INTERPOLATORS),
    "anti_aliasing": Column("Anti-aliasing", kind="boolean"),
}
_FAMILIES = ("morphology", "intensity", "histogram", "texture")


class Params(RegionParams):
    sizes: list[Annotated[float, Field(gt=0)]] = Field(
        [1, 1.5, 2, 3, 4],
        title="Voxel sizes (mm)",
        description="The sides of the new voxels.",
        min_length=1,
        max_length=12,
    )
    interpolators: list[Literal["nearest", "linear", "cubic"]] = Field(
        ["nearest", "linear", "cubic"],
        title="Interpolators",
        description="For the image. Each is run with and without anti-aliasing.",
        min_length=1,
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    choices = (sorted(set(params.sizes)), dict.fromkeys(params.interpolators), (False, True))
    variants = [dict(zip(_FACTORS, own, strict=True)) for own in itertools.product(*choices)]
    variation = vary(cohort, params, [(own, own) for own in variants], _FAMILIES, context)
    spreads, columns = {}, dict(_FACTORS)
    for factor, entry in _FACTORS.items():
        name = f"{factor.removesuffix('_mm')}_spread_percent"
        spreads[name] = variation.spread(*(other for other in _FACTORS if other != factor))
        columns[name] = Column(
            f"By {entry.label.lower()}",
            "%",
            decimals=1,
            description="The median spread when this alone changes.",
        )
    figures = [_figure(variation, tag) for tag in variation.drawn]
    result = variation.result("ways of resampling", columns, spreads, figures)
    medians = [
        f"{own.median():.1f}% {columns[name].label.lower()}" for name, own in spreads.items()
    ]
    result.summary += f" Alone, the spread is {', '.join(medians)}."
    result.notes.append("Anti-aliasing smooths only along axes where the new voxels are larger.")
    return result


def _figure(variation: Variation, tag: str) -> Figure:
    marks: list[Mark] = []
    groups = variation.values.groupby(["interpolator", "anti_aliasing"], sort=False)
    for series, ((interpolator, smoothed), rows) in enumerate(groups):
        x, y = rows["resample_mm"].to_numpy(), rows[tag].to_numpy()
        name = _INTERPOLATORS[str(interpolator)] + (", anti-aliased" if smoothed else "")
        marks += [Line(x, y, name=name, series=series), Points(x, y, series=series)]
    feature = variation.features[tag]
    low, high = variation.values[tag].agg(["min", "max"])
    limits = (low, high + 0.1 * len(groups) * (high - low)) if high > low else None  # legend room
    panel = Panel(Axis(_FACTORS["resample_mm"].title), Axis(feature.title, limits=limits), marks)
    return Figure(tag, feature.label, [panel])


ANALYSIS = Analysis(
    title="Effect of resampling",
    summary="How one region's features change with voxel size, interpolator and anti-aliasing",
    params=Params,
    run=run,
    reads_images=True,
    preset=lambda demo: {"sizes": [2, 3], "interpolators": ["linear"]},
)
