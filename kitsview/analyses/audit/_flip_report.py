"""One patient's counterfactuals, beside those of a sample of patients."""

import numpy as np
import pandas as pd

from kitsview.analyses.audit._findings import Finding
from kitsview.analyses.audit._flips import USUAL_PERCENTILE, Flips
from kitsview.analyses.feature_choice import some_of
from kitsview.analyses.modelling.values import in_words
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.core.columns import Column, count_of
from kitsview.core.figures import Axis, Figure, Line, Mark, Panel, Points, Rule
from kitsview.core.result import Result

_CHECK = "Counterfactuals"
_CAVEAT = "This is what the model associates, not what a change would do to the patient."
_CURVES, _POINTS = ("change", "second-change"), 81


def flips_result(flips: Flips, row: int, sampled: list[int]) -> Result:
    start, inputs, found = flips.sample.x[row], flips.model.inputs, flips.changes(row)
    rows = np.array([start, *found])
    options = {
        "change": ["As recorded", *(flips.in_words(row, own) for own in found)],
        "size": flips.space.steps(rows, start).sum(axis=1),
        "prediction": flips.scores(row, rows),
        "call": [flips.call(row, own) for own in rows],
        "novelty": flips.novelty(row, rows),
    }
    steps = [
        (inputs[n].column.label, *(in_words(inputs[n].column, own[n]) for own in (start, best)))
        for best in found[:1]
        for n in flips.moved(row, best)
    ]
    patients = pd.DataFrame([_patient(flips, own) for own in sampled])
    tables = {
        "changes": pd.DataFrame(options),
        "steps": pd.DataFrame(steps, columns=["input", "recorded", "changed"]),
        "patients": patients.sort_values("size", kind="stable", ignore_index=True),
    }
    columns = {
        **COMMON_COLUMNS,
        "change": Column("Change"),
        "size": Column("Size", "SD", decimals=2),
        "prediction": Column(flips.score_label(row)),
        "call": Column("Call"),
        "novelty": Column("Novelty", "percentile", decimals=0),
        "input": Column("Input"),
        "recorded": Column("Recorded"),
        "changed": Column("Changed"),
    }
    held = [own.column for own, free in zip(inputs, flips.space.free, strict=True) if not free]
    gaps = [own.column for own, value in zip(inputs, start, strict=True) if np.isnan(value)]
    notes = [
        *([f"Left alone: {some_of(held)}."] if held else []),
        *([f"Missing for this patient, and left so: {some_of(gaps)}."] if gaps else []),
        "A changed value stays within the training range. The changed patient is no more novel "
        f"than {USUAL_PERCENTILE}% of training patients, or than they were.",
    ]
    figures = [*_curves(flips, row), *_sizes(patients)]
    findings = [_finding(patients, held)]
    return Result(_summary(flips, row), tables, columns, figures, notes, {"findings": findings})


def _patient(flips: Flips, row: int) -> dict[str, object]:
    start, found = flips.sample.x[row], flips.changes(row)
    return {
        "case": flips.sample.cases[row],
        "call": flips.call(row, start),
        "size": flips.space.steps(found[0], start).sum() if found else np.nan,
        "change": flips.in_words(row, found[0]) if found else "None found",
    }


def _summary(flips: Flips, row: int) -> str:
    start, found = flips.sample.x[row], flips.changes(row)
    opening = f"The model calls {flips.sample.cases[row]} “{flips.call(row, start)}”."
    if found:
        return (
            f"{opening} The smallest plausible change found that makes it "
            f"“{flips.call(row, found[0])}” is: {flips.in_words(row, found[0])}. {_CAVEAT}"
        )
    if not flips.search(row).free.any():
        return f"{opening} No change can alter that, as every input is fixed or missing."
    reason = (
        "those that do would make the patient unlike the training patients"
        if flips.search(row, plausible=False).changes()
        else "none of those tried within the training range does"
    )
    return f"{opening} No plausible change was found that alters that: {reason}. {_CAVEAT}"


def _finding(patients: pd.DataFrame, held: list[Column]) -> Finding:
    stuck, among = patients[patients["size"].isna()], count_of(len(patients), "sampled patient")
    if 2 * len(stuck) > len(patients):
        rest = f" Their calls may rest on what cannot change: {some_of(held)}." if held else ""
        sentence = f"No plausible change alters the call of {len(stuck)} of {among}.{rest}"
        figure = "sizes" if len(stuck) < len(patients) else ""
        return Finding("note", _CHECK, sentence, figure, "patients", tuple(stuck["case"]))
    sentence = (
        f"A plausible change alters the call of {len(patients) - len(stuck)} of {among}, and its "
        f"median size is {patients['size'].median():.2g} SD."
    )
    return Finding("passed", _CHECK, sentence, "sizes", "patients")


def _curves(flips: Flips, row: int) -> list[Figure]:
    """The prediction along the inputs that change most, each with the others as recorded."""
    search, found, panels = flips.search(row), flips.changes(row), []
    start, free = search.start, np.flatnonzero(search.free)
    places = [*dict.fromkeys([n for own in found for n in flips.moved(row, own)] or free)]
    for place in places[: len(_CURVES)]:
        column, rows = flips.model.inputs[place].column, search.along([int(place)], _POINTS)
        values, scores, usual = rows[:, place], flips.scores(row, rows), search.plausible(rows)
        marks: list[Mark] = [Rule(y=cut, series=None, name="Threshold") for cut in flips.cuts(row)]
        x = Axis(column.title)
        if column.kind == "number":
            marks.append(Line(values, scores, style="thin", series=None, name="Novel"))
            marks.append(Line(values, np.where(usual, scores, np.nan), name="Plausible"))
        else:
            ticks = {float(n): name for n, name in enumerate(column.levels.values())}
            x = Axis(column.title, limits=(-0.5, len(ticks) - 0.5), ticks=ticks)
            marks.append(Points(values, scores, series=None))
        changed = [own for own in found if own[place] != start[place]][:1]
        for series, (name, own) in enumerate(
            zip(("Recorded", "Changed"), [start, *changed], strict=False), 1
        ):
            marks.append(
                Points([own[place]], flips.scores(row, own[None]), name=name, series=series)
            )
        panels.append(Panel(x, Axis(flips.score_label(row)), marks))
    title = f"What would change the call of {flips.sample.cases[row]}"
    return [Figure(name, title, [own]) for name, own in zip(_CURVES, panels, strict=False)]


def _sizes(patients: pd.DataFrame) -> list[Figure]:
    found = patients.dropna(subset="size").sort_values("size")
    shares = 100 * np.arange(1, len(found) + 1) / len(patients)
    marks = [
        Points(
            found["size"][own], shares[own], found["case"][own].tolist(), name=call, series=series
        )
        for series, call in enumerate(found["call"].unique())
        for own in [(found["call"] == call).to_numpy()]
    ]
    y = Axis("Sampled patients who flip (%)", limits=(0, 104))
    panel = Panel(Axis("Size of the change (SD)"), y, marks, legend="Called")
    return [Figure("sizes", "How much change it takes", [panel])] if len(found) else []
