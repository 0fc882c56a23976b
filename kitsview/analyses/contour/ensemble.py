"""Intervals for one patient's measurements and prediction, from many plausible contours."""

from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contour import _subject
from kitsview.analyses.contour._subject import Subject, SubjectParams
from kitsview.analyses.contract import Advanced, Analysis, PresetChoice
from kitsview.analyses.modelling.model_choice import ModelParam, chosen_model
from kitsview.analyses.wording import listed, with_unit
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, Dictionary, count_of, within_a_phrase
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Bars, Figure, Line, Mark, Panel, Rule
from kitsview.core.result import Result
from kitsview.imaging.perturbing import disagreement

if TYPE_CHECKING:
    from kitsview.analyses.ensembles import Ensemble, Spread
    from kitsview.analyses.modelling.model import Model

PREDICTION = "prediction"
_BINS = 20
_COLUMNS: Dictionary = {
    "name": Column("Measurement", kind="text"),
    "column": Column("Column", kind="text"),
    "drawn": Column("As drawn"),
    "lower": Column("Lower 95%", description="The 2.5th percentile of the draws."),
    "upper": Column("Upper 95%", description="The 97.5th percentile of the draws."),
    "delta_lower": Column("Delta-method lower"),
    "delta_upper": Column("Delta-method upper"),
    "median": Column("Median"),
    "sd": Column("SD", description="Over the draws."),
    "delta_sd": Column("Delta-method SD", description="From a straight-line approximation."),
    "draw": Column("Draw"),
}


class Params(SubjectParams):
    random: float = Field(
        disagreement.RANDOM_MM,
        title="Random error (mm)",
        description="The SD of the surface's displacement. The default is that of annotators.",
        gt=0,
        le=disagreement.MAX_RANDOM_MM,
    )
    offset: float = Field(
        0.0,
        title="Offset (mm)",
        description="A bias that every draw shares: out, or in if negative.",
        ge=-disagreement.MAX_OFFSET_MM,
        le=disagreement.MAX_OFFSET_MM,
    )
    draws: int = Field(
        disagreement.DRAWS, title="Draws", description="How many contours.", ge=20, le=5000
    )
    features: Literal["shape", "radiomics"] = Field(
        "shape", title="Features", description="Radiomics adds the features of the image."
    )
    model: ModelParam = Field(
        None, description="Gives the patient's prediction an interval too. By default, the latest."
    )
    columns: Annotated[list[str] | None, Advanced()] = Field(
        None,
        title="Columns to draw",
        description="Such as tumor_sphericity. By default, volume and diameter.",
        max_length=12,
    )
    preset: Annotated[str | None, PresetChoice(), Advanced()] = Field(
        None, title="Preset", description="Of radiomics. By default the cohort's own, or CT."
    )
    correlation: _subject.Correlation = disagreement.CORRELATION_MM
    keep_out: _subject.KeepOut = None
    seed: _subject.Seed = 0


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    from kitsview.analyses.ensembles import ContourError, draw_ensemble
    from kitsview.cohort.presets import find_preset

    subject = Subject.read(cohort, params, context)
    notes, preset = list(subject.mask.notes), None
    if params.features == "radiomics" or params.preset:
        kept = None if params.preset else cohort.features.preset
        preset, imported = (kept, []) if kept else find_preset(params.preset)
        notes += imported
        if not cohort[params.case].images:
            notes.append("There is no image, so only what the mask alone gives is measured.")
    model = chosen_model(cohort, params, context) if params.model else None
    ensemble = draw_ensemble(
        cohort,
        params.case,
        context,
        names=params.columns or (),
        model=model,
        mask=subject.mask,
        label=subject.label,
        error=ContourError(params.random, params.offset, params.correlation, subject.keep_out),
        draws=params.draws,
        seed=params.seed,
        preset=preset,
    )
    shown, names = _names(ensemble, params.columns)
    spreads = {name: ensemble.spread(name) for name in names}
    entries = {name: ensemble.redrawn.column(name) for name in names}
    said = [_in_words(entries[name], spreads[name]) for name in shown[:2]]
    summary = (
        f"{subject.title}, as drawn and in 95% of {params.draws:,} plausible contours: "
        f"{listed(said)}."
    )
    figures = [_figure("spread", "Spread", {name: spreads[name] for name in shown}, entries)]
    if model:
        try:
            spread, cuts, label = ensemble.prediction(model, context)
        except InputError as error:  # the window's latest model may be of another cohort
            summary += f" The model gives no prediction. {error}"
        else:
            spreads = {PREDICTION: spread, **spreads}
            entries[PREDICTION] = Column(label, decimals=3)
            summary += f" {_of_prediction(model, entries[PREDICTION], spread, cuts)}"
            figures.append(_figure(PREDICTION, "Prediction", {PREDICTION: spread}, entries, cuts))
    rows = [
        {"name": entries[name].title, **spread.summary(), "column": name}
        for name, spread in spreads.items()
    ]
    draws = {"draw": np.arange(params.draws) + 1} | {n: own.draws for n, own in spreads.items()}
    if (used := ensemble.redrawn.features).preset:
        notes.append(f"Radiomics used the preset {used.preset.name}: {used.preset.in_words()}.")
    return Result(
        summary,
        {"intervals": pd.DataFrame(rows), "draws": pd.DataFrame(draws)},
        {**entries, **_COLUMNS},
        figures,
        [*notes, *_notes(params, ensemble)],
        {
            "probability": ensemble.probability.volume,
            "overlays": {params.case: partial(copy, ensemble.overlay())},
        },
        provenance={"radiomics": used.identity()} if used.preset else {},
    )


def _names(ensemble: "Ensemble", asked: list[str] | None) -> tuple[list[str], list[str]]:
    """The columns to draw, and then all those of the label."""
    cohort, numeric = ensemble.redrawn, ensemble.rows.select_dtypes("number").columns.tolist()
    own = ensemble.sizes
    for name in asked or ():
        if name not in numeric or name in cohort.record:
            remedy = f"Name a number that the mask gives, such as {own[0]}."
            raise InputError(f"“{name}” is not a number that changes with the contour.", remedy)
    start = f"{ensemble.key}_"
    rest = [name for name in numeric if name.startswith(start) and name not in cohort.record]
    shown = list(dict.fromkeys(asked or own))
    return shown, list(dict.fromkeys([*shown, *own, *rest]))


def _in_words(entry: Column, spread: "Spread") -> str:
    found = spread.summary()
    drawn, lower, upper = (entry.format(found[name]) for name in ("drawn", "lower", "upper"))
    return f"{within_a_phrase(entry.label)} {with_unit(drawn, entry)} ({lower} to {upper})"


def _of_prediction(model: "Model", entry: Column, spread: "Spread", cuts: np.ndarray) -> str:
    if np.ptp(spread.draws) == 0:
        return f"The prediction of {model.title}, {entry.format(spread.drawn)}, does not move."
    said = f"{model.title} gives {_in_words(entry, spread)}"
    if not len(cuts):
        return f"{said}."
    crossed = spread.share_across(cuts)
    line = "into another risk group" if model.outcome.kind == "survival" else "the threshold"
    return f"{said}; {f'{crossed:.1%}' if crossed else 'none'} of the contours cross {line}."


def _notes(params: Params, ensemble: "Ensemble") -> list[str]:
    notes = [
        f"The surface errs with an SD of {params.random:g} mm over about {params.correlation:g} mm."
        + " That is how annotators differed on five KiTS23 tumours; yours may differ more."
        * (params.random == disagreement.RANDOM_MM),
        "The intervals cover contour error alone. The value as drawn can lie outside one, since "
        "random error roughens a smooth contour and breaks off thin spurs.",
        "The delta method assumes that a value follows the contour in a straight line. Where the "
        "two intervals differ, trust the draws.",
    ]
    if gone := int((ensemble.rows[ensemble.sizes[0]] == 0).sum()):
        notes.append(
            f"The label vanished in {count_of(gone, 'draw')}, whose volume is 0 and shape blank."
        )
    return notes


def _figure(
    name: str,
    title: str,
    spreads: dict[str, "Spread"],
    entries: Dictionary,
    cuts: np.ndarray | None = None,
) -> Figure:
    panels = [
        Panel(Axis(entries[own].title), Axis("Contours"), _marks(spread, not number, cuts))
        for number, (own, spread) in enumerate(spreads.items())
    ]
    return Figure(name, title, panels, columns=min(len(panels), 2 if len(panels) < 5 else 3))


def _marks(spread: "Spread", named: bool, cuts: np.ndarray | None) -> list[Mark]:
    """A histogram of the draws, under the normal curve that the delta method expects."""
    if not len(known := spread.known):
        return []
    # Values that differ only by rounding would leave the bins no room.
    counts, edges = np.histogram(known.astype(np.float32).astype(float), _BINS)
    width, top = edges[1] - edges[0], counts.max()
    marks: list[Mark] = [Bars(edges[1:] - width / 2, counts, width, name="Monte Carlo" * named)]
    if spread.delta_sd > 0:
        z = np.linspace(-3.5, 3.5, 71)
        expected = len(known) * width * np.exp(-(z**2) / 2) / (spread.delta_sd * (2 * np.pi) ** 0.5)
        x, y = spread.delta_centre + z * spread.delta_sd, np.minimum(expected, 2 * top)
        marks.append(Line(x, y, name="Delta method" * named, series=1))
    if np.isfinite(spread.drawn):  # taller than the bars, which leaves the legend room
        at = [spread.drawn] * 2
        marks.append(Line(at, [0, 1.3 * top], style="dashed", name="As drawn" * named, series=None))
    crossed = [] if cuts is None else cuts[(edges[0] <= cuts) & (cuts <= edges[-1])]
    return [*marks, *(Rule(x=float(cut), name="Cut-off", series=2) for cut in crossed)]


ANALYSIS = Analysis(
    title="Contour error in one patient",
    summary="Intervals for one patient's measurements and prediction, from plausible contours",
    params=Params,
    run=run,
    reads_images=True,
    preset=lambda demo: {"draws": 20},
)
