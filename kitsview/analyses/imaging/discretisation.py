"""How far a region's features follow the choice of bins."""

from typing import Annotated

from pydantic import Field

from kitsview.analyses.contract import Analysis
from kitsview.analyses.imaging._variation import RegionParams, Variation, vary
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Figure, Line, Mark, Panel, Points, Rule
from kitsview.core.result import Result

_SCHEMES = {"bin_count": "Fixed count", "bin_width": "Fixed width"}
_COLUMNS = {
    "scheme": Column("Bins", kind="category", levels=_SCHEMES),
    "bin_count": Column("Bin count"),
    "bin_width": Column("Bin width"),
}


class Params(RegionParams):
    widths: list[Annotated[float, Field(gt=0)]] = Field(
        [5, 10, 25, 50], title="Bin widths", description="In HU, for CT.", max_length=20
    )
    counts: list[Annotated[int, Field(ge=1)]] = Field(
        [8, 16, 32, 64, 128], title="Bin counts", description="Over the region.", max_length=20
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    variants = [
        ({"scheme": scheme, "bin_count": None, "bin_width": None, scheme: size}, {scheme: size})
        for scheme in _SCHEMES
        for size in sorted({*(params.counts if scheme == "bin_count" else params.widths)})
    ]
    if len(variants) < 2:
        raise InputError("There is nothing to compare.", "Give at least two widths or counts.")
    variation = vary(cohort, params, variants, ("histogram", "texture"), context)
    schemes = variation.values["scheme"].unique()
    figures = [_figure(variation, scheme) for scheme in schemes]
    result = variation.result("bin settings", _COLUMNS, {}, figures)
    result.notes.append("Shape and intensity statistics use no bins, so they are left out.")
    return result


def _figure(variation: Variation, scheme: str) -> Figure:
    rows = variation.values[variation.values["scheme"] == scheme]
    x = rows[scheme].to_numpy(float)
    middle = (len(rows) - 1) // 2
    ratios = rows[variation.drawn] / rows[variation.drawn].iloc[middle].replace(0, float("nan"))
    marks: list[Mark] = [Rule(y=1, series=None)]
    for series, tag in enumerate(variation.drawn):
        y, name = ratios[tag].to_numpy(), variation.features[tag].label
        marks += [Line(x, y, name=name, series=series), Points(x, y, series=series)]
    unit = " (HU)" if scheme == "bin_width" and not variation.presets[0].settings.filter else ""
    panel = Panel(
        Axis(_COLUMNS[scheme].label + unit, log=True, ticks={size: f"{size:g}" for size in x}),
        Axis(f"Value, relative to that at {x[middle]:g}", log=bool((ratios > 0).all(axis=None))),
        marks,
    )
    return Figure(scheme, f"Features by {_COLUMNS[scheme].label.lower()}", [panel])


ANALYSIS = Analysis(
    title="Effect of discretisation",
    summary="How one region's features change with the width or number of bins",
    params=Params,
    run=run,
    reads_images=True,
    preset=lambda demo: {"widths": [10, 25], "counts": [8, 16]},
)
