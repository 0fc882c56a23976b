"""A slice under each scanner's noise, and how well tumour still stands out from kidney."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from kitsview.analyses.contract import Advanced, Analysis, Live
from kitsview.analyses.imaging._slices import (
    COLORS,
    KIDNEY,
    TUMOUR,
    Picture,
    SliceParams,
    picture_panel,
    read_picture,
)
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column
from kitsview.core.context import Context
from kitsview.core.figures import Axis, Figure, Line, Mark, Panel, Points, Rule
from kitsview.core.result import Result
from kitsview.imaging.noise import Model, Noise, cnr, snr

Regions = Mapping[str, NDArray[np.bool_]]

_MODELS: dict[Model, str] = {
    "gaussian": "CT (Gaussian)",
    "poisson": "Counts (Poisson)",
    "rician": "MR (Rician)",
    "speckle": "Ultrasound (speckle)",
}
_REGIONS = {"tumor": "Tumour", "kidney": "Kidney", "view": "Whole view"}
_LABELS = {"tumor": TUMOUR, "kidney": KIDNEY}
_FEWEST_PIXELS = 5
_MOST_SIGMA, _MOST_LOOKS = 100, 16


class Params(SliceParams):
    model: Annotated[Model, Live()] = Field(
        "gaussian",
        title="Noise",
        description="Gaussian for CT, Poisson for counts, Rician for MR, speckle for ultrasound.",
    )
    sigma: Annotated[float, Live(0, _MOST_SIGMA)] = Field(
        25,
        title="Added SD",
        description="In the image's unit. For Poisson, at a value of 100. Speckle ignores it.",
        ge=0,
        le=1e6,
    )
    looks: Annotated[int, Live(1, _MOST_LOOKS)] = Field(
        2, title="Speckle looks", description="How many patterns are averaged.", ge=1, le=64
    )
    grain_mm: Annotated[float, Live(0, 3)] = Field(
        0,
        title="Grain (mm)",
        description="Makes neighbours' noise alike, as reconstruction does. Not for Poisson.",
        ge=0,
        le=20,
    )
    seed: Annotated[int, Live(), Advanced()] = Field(
        0, title="Seed", description="Picks the random pattern.", ge=0
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    return restate(None, cohort, params, context)


def restate(earlier: Result | None, cohort: Cohort, params: Params, context: Context) -> Result:
    whole = read_picture(cohort, params, context, earlier)
    picture = whole.cut(params.view_mm)
    regions = {name: picture.labels == label for name, label in _LABELS.items()}
    regions = {name: own for name, own in regions.items() if own.sum() >= _FEWEST_PIXELS}
    paired = len(regions) == len(_LABELS)
    regions = regions or {"view": np.ones(picture.labels.shape, bool)}
    grain, clean = params.grain_mm / picture.pixel_mm, picture.values
    noises = {"none": Noise("gaussian", 0)} | {
        model: Noise(model, params.sigma, params.looks) for model in _MODELS
    }
    noisy = {
        n: own.add(clean, np.random.default_rng(params.seed), grain) for n, own in noises.items()
    }
    rows, contrasts = [], list[dict[str, Any]]()
    for name, noise in noises.items():
        found = [(noisy[name][own].mean(), noisy[name][own].var()) for own in regions.values()]
        expected = [noise.moments(clean[own]) for own in regions.values()]
        for region, (mean, variance), formula in zip(regions, found, expected, strict=True):
            ratios = {"snr": snr(mean, variance), "expected_snr": snr(*formula)}
            sizes = {"mean": mean, "sd": variance**0.5, "pixels": regions[region].sum()}
            rows.append({"model": name, "region": region, **ratios, **sizes})
        if paired:
            contrasts.append({"model": name, "cnr": cnr(*found), "expected_cnr": cnr(*expected)})
    tables = {
        "contrast": pd.DataFrame(contrasts, columns=["model", "cnr", "expected_cnr"]),
        "regions": pd.DataFrame(rows),
    }
    title, shown = _MODELS[params.model], noisy[params.model]
    panels = [
        picture_panel(f"As scanned, {picture.width}", [picture.image(), *picture.borders()]),
        picture_panel(title, [picture.image(shown)]),
    ]
    figures = [Figure("noise", "The slice with noise", panels, 2)]
    figures.append(_histograms(picture, shown, regions, title))
    notes = [
        *whole.notes,
        "The SD is that of a region’s pixels, so it holds the tissue’s texture and the scan’s own "
        "noise too. CNR divides by the root of the two regions’ mean variance.",
        "Only the noise is simulated: the contrast stays this scan’s. Poisson, Rician and speckle "
        "noise see negative values as 0.",
    ]
    if paired:
        measured = {row["model"]: row["cnr"] for row in contrasts}[params.model]
        figures.append(_decline(noises[params.model], clean, regions, measured))
    else:
        notes.append("CNR needs both a tumour and a kidney label within the view.")
    if any(clean[own].mean() < 0 for own in regions.values()):
        notes.append("A mean is below 0, as fat’s and air’s are in HU, so its SNR says little.")
    columns = _columns(picture.shading.unit)
    summary = _summary(tables, columns, params.model, whole.title)
    return Result(summary, tables, columns, figures, notes, {"picture": whole, "noisy": shown})


def _columns(unit: str) -> dict[str, Column]:
    levels = {"none": "As scanned", **{str(model): title for model, title in _MODELS.items()}}
    return {
        "model": Column("Noise", kind="category", levels=levels),
        "region": Column("Region", kind="category", levels=_REGIONS),
        "cnr": Column("CNR", decimals=2),
        "expected_cnr": Column("CNR by formula", decimals=2),
        "snr": Column("SNR", decimals=2),
        "expected_snr": Column("SNR by formula", decimals=2),
        "mean": Column("Mean", unit, decimals=1),
        "sd": Column("SD", unit, decimals=1),
        "pixels": Column("Pixels"),
    }


def _summary(
    tables: Mapping[str, pd.DataFrame], columns: Mapping[str, Column], model: Model, where: str
) -> str:
    def change(table: pd.DataFrame, field: str) -> str:
        values = table.groupby("model")[field].first()
        return " to ".join(columns[field].format(values[name]) for name in ("none", model))

    region = _REGIONS[tables["regions"]["region"].iloc[0]].lower()
    words = f"the {region}’s SNR from {change(tables['regions'], 'snr')}"
    if len(tables["contrast"]):
        words += f", and its CNR against kidney from {change(tables['contrast'], 'cnr')}"
    return f"On {where}, {_MODELS[model]} noise takes {words}."


def _histograms(picture: Picture, noisy: NDArray[Any], regions: Regions, title: str) -> Figure:
    pooled = np.concatenate([own[r] for own in (picture.values, noisy) for r in regions.values()])
    edges = np.histogram_bin_edges(pooled, 36)
    x = Axis(Column("Value", picture.shading.unit).title)
    panels = []
    for heading, values in (("As scanned", picture.values), (title, noisy)):
        marks = []
        for name, region in regions.items():
            shares = 100 * np.histogram(values[region], edges)[0] / region.sum()
            color = COLORS.get(_LABELS.get(name, 0), "")
            marks.append(Line(edges, np.append(shares, 0), True, name=_REGIONS[name], color=color))
        panels.append(Panel(x, Axis("Pixels (%)"), marks, heading))
    return Figure("values", "Values in each region", panels, 2)


def _decline(noise: Noise, clean: NDArray[Any], regions: Regions, measured: float) -> Figure:
    speckle = noise.model == "speckle"
    field, label = ("looks", "Speckle looks") if speckle else ("sigma", "Added SD")
    at = getattr(noise, field)
    levels = (
        np.arange(1, max(at, _MOST_LOOKS) + 1)
        if speckle
        else np.linspace(0, max(at, _MOST_SIGMA), 26)
    )
    pixels = [clean[own] for own in regions.values()]
    curve = [cnr(*map(replace(noise, **{field: level}).moments, pixels)) for level in levels]
    marks: list[Mark] = [
        Line(levels, curve, name="By formula"),
        Points([at], [measured], name="Measured", series=1),
        Rule(x=at, sets=field, series=None),
    ]
    panel = Panel(Axis(label), Axis("CNR of tumour against kidney"), marks, _MODELS[noise.model])
    return Figure("cnr", "CNR as the noise changes", [panel])


ANALYSIS = Analysis(
    title="Noise, SNR and CNR",
    summary="A slice under the noise of CT, counting, MR or ultrasound, with its SNR and CNR",
    params=Params,
    run=run,
    reads_images=True,
    restate=restate,
)
