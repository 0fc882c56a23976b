"""A codebook's errors in its reference and in its target, as tables and figures."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from kitsview.analyses.imaging._codebook_regions import Voxels
from kitsview.core.columns import Column, Dictionary, count_of
from kitsview.core.figures import Axis, Band, Bars, Figure, Line, Mark, Panel, Rule
from kitsview.core.result import Result
from kitsview.stats.codebook import Histogram, Residuals

_BARS = 40
_CAUTION = (
    "This is no anomaly detector. It measures how well one set of intensities describes another. "
    "Contrast timing, noise, the scanner and the background all change that, so a larger error is "
    "no sign of disease."
)


def reported(
    parts: Mapping[str, Voxels],
    histograms: Mapping[str, Histogram],
    residuals: Mapping[str, Residuals],
    centres: np.ndarray,
    unit: str,
) -> Result:
    """Each mapping holds the “reference” and then the “target”."""
    errors = pd.DataFrame(
        {
            "role": role,
            "source": parts[role].owner,
            "region": parts[role].name,
            "voxels": own.total,
            **{name: getattr(own, name) for name in ("mae", "mse", "rmse", "wcss")},
            "median_residual": own.quantile(0.5),
            "p90_residual": own.quantile(0.9),
            "beyond_percent": 100 * own.beyond,
        }
        for role, own in residuals.items()
    )
    shares = {f"{role}_percent": 100 * own.shares for role, own in residuals.items()}
    table = pd.DataFrame({"code": np.arange(len(centres)) + 1, "centre": centres, **shares})
    names = [f"{role.capitalize()}: {part.title}" for role, part in parts.items()]
    is_whole = all((own.values % 1 == 0).all() for own in histograms.values())
    sizes = [Histogram(own.sizes, own.counts) for own in residuals.values()]
    edges, heights = _binned(sizes, is_whole, from_zero=True)
    largest = max(edges[-1], *(own.values[-1] for own in sizes))
    binned = {"residual_from": edges[:-1], "residual_to": np.r_[edges[1:-1], largest]}
    binned |= {f"{role}_percent": own for role, own in zip(parts, heights, strict=True)}
    residual = _panel(edges, heights, names, f"Absolute residual ({unit})")
    rules = [
        Rule(x=float(own), series=None, name="" if place else "Centres")
        for place, own in enumerate(centres)
    ]
    spread = _binned(list(histograms.values()), is_whole, from_zero=False)
    intensity = _panel(*spread, names, f"Intensity ({unit})", *rules)
    figures = [
        Figure("residuals", "Distance from each voxel to its centre", [residual]),
        Figure("intensities", "Intensities, and the reference’s centres", [intensity]),
        Figure("codes", "The voxels that each centre takes", [_codes(table, names, unit)]),
    ]
    fitted, carried = residuals.values()
    reference, target = parts.values()
    found = (
        f" there and {carried.rmse:.3g} in the {target.title}, of which {carried.beyond:.0%} lies "
        f"beyond their range ({fitted.beyond:.0%} in the reference)."
    )
    if (reference.image, reference.name) == (target.image, target.name):
        found = ". Choose another reference or target to carry them over."
    return Result(
        f"With {count_of(len(centres), 'centre')} fitted on the {reference.title}, the RMSE is "
        f"{fitted.rmse:.3g} {unit}{found} This is no anomaly detector.",
        {"errors": errors, "centres": table, "residual_histogram": pd.DataFrame(binned)},
        _columns(unit),
        figures,
        [*_input_notes(parts, histograms), _CAUTION, "WCSS grows with the number of voxels."],
    )


def _input_notes(parts: Mapping[str, Voxels], histograms: Mapping[str, Histogram]) -> list[str]:
    notes = [f"{part.owner}: {note}" for part in parts.values() for note in part.notes]
    for role, part in parts.items():
        if gaps := part.size - histograms[role].total:
            notes.append(f"Left out {count_of(gaps, 'voxel')} of the {part.title}, with no value.")
    if len({part.is_ct for part in parts.values()}) > 1:
        notes.append("Only one of the images seems to be in HU, so their scales may differ.")
    return notes


def _binned(
    histograms: list[Histogram], is_whole: bool, from_zero: bool
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Common edges, and each one's per cent. The end bins also take the outer 0.1%, or metal would
    squeeze the rest into one bin."""
    ends = [
        np.quantile(own.values, (0.001, 0.999), weights=own.counts, method="inverted_cdf")
        for own in histograms
    ]
    low, high = 0.0 if from_zero else np.min(ends), np.max(ends)
    width = (high - low) / _BARS or 1.0
    if is_whole:  # other widths would comb the bars
        width, low = np.ceil(width), low - 0.5 * (not from_zero)
    edges = low + width * np.arange(int((high - low) / width) + 2)
    return edges, [
        100 * np.histogram(own.values.clip(low, high), edges, weights=own.counts)[0] / own.total
        for own in histograms
    ]


def _panel(
    edges: np.ndarray, heights: list[np.ndarray], names: list[str], axis: str, *rules: Mark
) -> Panel:
    marks: list[Mark] = []
    for series, (name, own) in enumerate(zip(names, heights, strict=True)):
        tops = np.append(own, own[-1])
        marks.append(Band(edges, 0 * tops, tops, steps=True, series=series))
        marks.append(Line(edges, tops, steps=True, name=name, series=series))
    return Panel(Axis(axis), Axis("Share of the voxels (%)"), [*marks, *rules])


def _codes(table: pd.DataFrame, names: list[str], unit: str) -> Panel:
    places, shares = table["code"].to_numpy(), table[["reference_percent", "target_percent"]]
    bars = [
        Bars(places + 0.4 * series - 0.2, own, 0.4, name=name, series=series)
        for series, (name, own) in enumerate(zip(names, shares.to_numpy().T, strict=True))
    ]
    ticks = {float(code): f"{own:z.4g}" for code, own in zip(places, table["centre"], strict=True)}
    return Panel(Axis(f"Centre ({unit})", ticks=ticks), Axis("Share of the voxels (%)"), bars)


def _columns(unit: str) -> Dictionary:
    roles = {"reference": "Reference", "target": "Target"}
    return {
        "role": Column("Role", kind="category", levels=roles),
        "source": Column("Source", kind="text"),
        "region": Column("Region", kind="text"),
        "voxels": Column("Voxels"),
        "mae": Column("MAE", unit),
        "mse": Column("MSE", f"{unit}²"),
        "rmse": Column("RMSE", unit),
        "wcss": Column("WCSS", f"{unit}²", description="The sum of the squared residuals."),
        "median_residual": Column("Median residual", unit),
        "p90_residual": Column("90th percentile", unit),
        "beyond_percent": Column("Beyond the centres", "%", decimals=1),
        "code": Column("Code"),
        "centre": Column("Centre", unit),
        "residual_from": Column("Residual from", unit),
        "residual_to": Column("Residual to", unit),
        **{f"{role}_percent": Column(name, "%", decimals=1) for role, name in roles.items()},
    }
