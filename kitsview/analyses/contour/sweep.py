"""Every agreement metric against the size of one perturbation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses import scoring
from kitsview.analyses.contour import _subject
from kitsview.analyses.contour._subject import Subject, SubjectParams
from kitsview.analyses.contract import Advanced, Analysis
from kitsview.analyses.wording import with_unit
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, Dictionary, shipped_dictionary
from kitsview.core.context import Context, no_progress
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Band, Figure, Line, Mark, Panel, Rule
from kitsview.core.result import Result
from kitsview.imaging.perturbing.catalogue import STEPS, Name, Step, as_fields
from kitsview.imaging.perturbing.disagreement import CORRELATION_MM

GOOD_DICE = 0.9
_POINTS, _SEEDED_POINTS = 41, 11
_MOST_NOTES = 3
_CHANGE = "volume_change_percent"
_OVERLAPS = ("dice", "jaccard", "surface_dice")
_AGREEMENT = Axis("Agreement", limits=(0, 1.25), ticks={n / 5: f"{n / 5:g}" for n in range(6)})
"""With room above for the legend."""
_DISTANCES = ("hausdorff_mm", "hd95_mm", "hd95_pooled_mm", "assd_mm")


class Params(SubjectParams):
    perturbation: Name = Field("offset", title="Perturbation", description="The one that grows.")
    range: tuple[float, float] | None = Field(
        None, title="Range", description="LOW HIGH, in its own unit. By default, its slider's."
    )
    sizes: Annotated[list[float] | None, Advanced()] = Field(
        None, title="Sizes", description="Exactly these, in place of a range.", max_length=500
    )
    plane: _subject.OnPlane = None
    slice: _subject.OnSlice = None
    repeats: Annotated[int, Advanced()] = Field(
        10, title="Repeats", description="Of a random perturbation, at each size.", ge=1, le=500
    )
    correlation: _subject.Correlation = CORRELATION_MM
    end: _subject.WhichEnd = "superior"
    keep_out: _subject.KeepOut = None
    seed: _subject.Seed = 0
    tolerance: scoring.Tolerance = 1.0
    metrics: scoring.Metrics = Field(default_factory=lambda: list(scoring.METRICS))


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    step, metrics = STEPS[params.perturbation], list(dict.fromkeys(params.metrics))
    sizes = _sizes(params, step)
    subject = Subject.read(cohort, params, context)
    repeats = params.repeats if step.seeded else 1
    draws, notes = _draws(subject, params, sizes, repeats, context)
    means = draws.groupby("size", as_index=False)[metrics].mean()
    columns = {
        **shipped_dictionary("agreement"),
        "size": Column(step.title, step.unit, description=step.about),
        "seed": Column("Seed", description="With it, `perturb` makes the same contour."),
    }
    if subject.on:
        columns[_CHANGE] = replace(columns[_CHANGE], label="Area change")
    tables = {"sweep": means} | ({"draws": draws} if repeats > 1 else {})
    if repeats > 1:
        notes.append(f"Lines are the means of {repeats} repeats, and bands their range.")
    curves = _Curves(draws, columns, metrics)
    figures = [
        Figure(name, title, panels, columns=len(panels))
        for name, title, panels in (
            (
                "overlap",
                "Overlap and size",
                curves.panel(_OVERLAPS, _AGREEMENT)
                + curves.panel([_CHANGE], Axis(columns[_CHANGE].title), Rule(y=0, series=None)),
            ),
            ("distance", "Distances", curves.panel(_DISTANCES, Axis("Distance (mm)"))),
        )
        if panels
    ]
    summary = _summary(subject, means, columns)
    return Result(summary, tables, columns, figures, [*subject.mask.notes, *notes])


def _sizes(params: Params, step: Step) -> list[float]:
    if params.sizes and params.range:
        raise InputError("Both a range and sizes were given.", "Leave one out.")
    asked = params.sizes or params.range or step.usual
    low, high = step.limits
    if not all(low <= size <= high and (step.decimals or size % 1 == 0) for size in asked):
        kind = "sizes" if step.decimals else "whole numbers"
        remedy = f"Give {kind} from {low:g} to {f'{high:g} {step.unit}'.strip()}."
        raise InputError(f"“{step.title}” cannot take every size that was given.", remedy)
    if params.sizes:
        return sorted(set(params.sizes))
    even = np.linspace(min(asked), max(asked), _SEEDED_POINTS if step.seeded else _POINTS)
    return np.unique(even.round(6 if step.decimals else 0) + 0.0).tolist()


def _draws(
    subject: Subject, params: Params, sizes: list[float], repeats: int, context: Context
) -> tuple[pd.DataFrame, list[str]]:
    """A seed keeps its pattern at every size, so each repeat is a smooth curve."""
    from kitsview.imaging.perturbation import Perturbation

    fixed = params.model_dump(include={"correlation", "end"})

    def score(draw: tuple[float, int]) -> tuple[dict[str, Any], list[str]]:
        size, seed = draw
        change = Perturbation(**as_fields({params.perturbation: size}), **fixed, seed=seed)
        changed, notes = subject.changed(change, no_progress)
        scores = scoring.scores(subject.agreement(changed, params.tolerance), params.metrics)
        return {"size": size, "seed": seed, **scores}, notes

    widest_first = sorted(sizes, key=abs, reverse=True)  # so the surface is prepared only once
    draws = [(size, params.seed + n) for size in widest_first for n in range(repeats)]
    outcomes = context.map(score, draws, "Changing the contour")
    table = pd.DataFrame([row for row, _ in outcomes])
    notes = list(dict.fromkeys(note for _, own in reversed(outcomes) for note in own))
    empty = [note for note in notes if note.startswith("Nothing is left")]
    notes = list(dict.fromkeys([*empty, *notes]))[:_MOST_NOTES]
    table = table.sort_values(["size", "seed"], ignore_index=True)
    return table, [f"At some sizes: {note}" for note in notes]


class _Curves:
    def __init__(self, draws: pd.DataFrame, columns: Dictionary, metrics: Sequence[str]) -> None:
        self._by_size, self._columns, self._metrics = draws.groupby("size"), columns, metrics

    def panel(self, names: Sequence[str], y_axis: Axis, *more: Mark) -> list[Panel]:
        """One, or none if none of its metrics was asked for."""
        marks: list[Mark] = []
        for series, name in enumerate(names):
            if name in self._metrics:
                curve = self._by_size[name].agg(["mean", "min", "max"])
                x = curve.index.to_numpy()
                if (curve["max"] > curve["min"]).any():
                    marks.append(Band(x, *curve[["min", "max"]].to_numpy().T, series=series))
                title = self._columns[name].label * (len(names) > 1)
                marks.append(Line(x, curve["mean"].to_numpy(), name=title, series=series))
        x_axis = Axis(self._columns["size"].title)
        return [Panel(x_axis, y_axis, [*more, *marks])] if marks else []


def _summary(subject: Subject, means: pd.DataFrame, columns: Dictionary) -> str:
    size = columns["size"]

    def span(values: pd.Series, column: Column) -> str:
        low, high = (f"{value:z.3g}" for value in (values.min(), values.max()))
        return with_unit(low if low == high else f"{low} to {high}", column)

    summary = f"{subject.title}, with “{size.label}” at {span(means['size'], size)}"
    if {"dice", _CHANGE} <= set(means) and (good := means["dice"] >= GOOD_DICE).any():
        change = columns[_CHANGE]
        return (
            f"{summary}. Dice is {GOOD_DICE:g} or more at {span(means['size'][good], size)}, "
            f"where the {change.label.lower()} is {span(means[_CHANGE][good], change)}."
        )
    first = columns[name := means.columns[1]]
    found = span(means[name], first) if means[name].notna().any() else "blank"
    return f"{summary}: {first.label} is {found}."


ANALYSIS = Analysis(
    title="Sweep a perturbation",
    summary="Curves of every agreement metric against the size of one perturbation",
    params=Params,
    run=run,
    reads_images=True,
    preset=lambda demo: {"sizes": [-1, 0, 0.5, 1]},
)
