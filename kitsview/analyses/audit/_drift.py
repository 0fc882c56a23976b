"""Control charts of a model's inputs, predictions, outcomes and calibration."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kitsview.analyses.audit._batches import Batches
from kitsview.analyses.audit._findings import Finding
from kitsview.analyses.audit._gap_tables import class_names
from kitsview.analyses.audit._strata import terms_of
from kitsview.analyses.audit._subject import Subject
from kitsview.analyses.modelling.reports.shown import Section
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context, Stretch
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Bars, Figure, HeatMap, Line, Mark, Panel, Points, Rule
from kitsview.stats.control_charts import BASELINE, FEWEST_IN_A_BATCH, Chart, control_chart
from kitsview.stats.evaluation.resampling import only_rows
from kitsview.stats.evaluation.surprises import surprises

STREAMS = {
    "inputs": "Inputs",
    "predictions": "Predictions",
    "outcomes": "Outcomes",
    "calibration": "Calibration",
}
_FIGURES = {"drift": ("inputs", "predictions"), "outcome-drift": ("outcomes", "calibration")}
_FEWEST_FLAGGED = 5
_MOST_DRAWN = 15


@dataclass(frozen=True)
class _Stream:
    titles: list[str]
    values: np.ndarray
    """Rows × terms."""
    rows: np.ndarray
    """Which of the batches' rows these are."""
    variances: np.ndarray | None = None


def drift(
    subject: Subject, batches: Batches, false_alarms: float, seed: int, context: Context
) -> tuple[Section, list[Finding]]:
    """`false_alarms` is that of each chart."""
    streams, means, lack = _streams(subject, batches)
    random = np.random.default_rng(seed)
    charts: dict[str, Chart] = {}
    for place, (name, own) in enumerate(streams.items()):
        step = Stretch(context, place / len(streams), (place + 1) / len(streams), "Setting limits")
        chart = own.titles and control_chart(
            own.values,
            batches.codes[own.rows],
            len(batches.names),
            false_alarms,
            random,
            own.variances,
            step.report,
        )
        charts |= {name: chart} if chart else {}
    cases = subject.everyone.cases[batches.rows]
    members = [cases[batches.codes == code].tolist() for code in range(len(batches.names))]
    findings = [
        _finding(name, charts[name], streams[name], batches, members)
        if name in charts
        else Finding(
            "not checked",
            f"Drift of {name}",
            lack if name in ("outcomes", "calibration") else "Nothing varies.",
        )
        for name in STREAMS
    ]
    rows = []
    for name, chart in charts.items():
        for code in np.flatnonzero(~np.isnan(chart.single[:, 0])):
            term = np.abs(chart.distance[code]).argmax()
            where = name, batches.names[code], streams[name].titles[term]
            distances = chart.single[code, term], chart.running[code, term]
            rows.append([*where, *distances, chart.limit, chart.alarms[code]])
    fields = ["chart", "batch", "term", "distance", "running", "limit", "alarm"]
    names = np.array([f"Baseline: {batches.baseline}", *batches.names])
    table = means.groupby(batches.codes).mean().reset_index(drop=True)
    table.insert(0, "batch", names)
    table.insert(1, "patients", np.bincount(batches.codes - BASELINE))
    table.insert(3, "outcomes", means["observed"].groupby(batches.codes).count().to_numpy())
    starts = {float(code): name.partition(" to ")[0] for code, name in enumerate(batches.names)}
    x, figures = Axis(f"{batches.label}, from", ticks=starts, limits=(-0.5, len(starts) - 0.5)), []
    for figure, shown in _FIGURES.items():
        if panels := [_panel(name, charts[name], x, members) for name in shown if name in charts]:
            what = " and ".join(name for name in shown if name in charts).capitalize()
            title = f"{what}: distance from {batches.baseline}; dashed is the limit"
            figures.append(Figure(figure, title, panels, len(panels)))
    figures.append(_levels(subject, table, x))
    if "inputs" in charts:
        figures.append(_heat_map(charts["inputs"], streams["inputs"], batches, members, x))
    columns = {
        "chart": Column("Chart", kind="category", levels=STREAMS),
        "batch": Column(batches.label, kind="text"),
        "term": Column("Furthest term", kind="text"),
        "distance": Column("Batch", "standard errors", decimals=2),
        "running": Column("Running mean", "standard errors", decimals=2),
        "limit": Column("Limit", "standard errors", decimals=2),
        "alarm": Column("Alarm", kind="boolean"),
        "prediction": Column("Mean prediction"),
        "outcomes": Column("With an outcome"),
        "observed": Column("Mean observed"),
        "expected": Column("Mean expected of those"),
    }
    tables = {"drift": pd.DataFrame(rows, columns=fields), "batches": table}
    return Section(tables, figures, list(batches.notes), columns), findings


def _streams(subject: Subject, batches: Batches) -> tuple[dict[str, _Stream], pd.DataFrame, str]:
    """With each row's prediction and outcome, and why outcomes may not be charted."""
    model, own = subject.model, subject.everyone[batches.rows]
    outcome, every = model.outcome, np.arange(len(own))
    predictions = model.predict(own.x, own.folds)
    scores = outcome.score(predictions)
    is_several = outcome.kind == "classes" and predictions.shape[1] > 2
    parts = [f", {name}" for name in class_names(outcome)] if is_several else [""]
    predicted = predictions if is_several else scores[:, None]
    streams = {
        "inputs": _inputs(subject, batches),
        "predictions": _Stream([f"Mean prediction{part}" for part in parts], predicted, every),
    }
    means = pd.DataFrame({"prediction": scores, "observed": np.nan, "expected": np.nan})
    try:
        places = pd.Index(subject.scored.places).get_indexer(pd.Index(own.places))
    except InputError as error:
        return streams, means, error.cause
    if len(rows := np.flatnonzero(places >= 0)) > 1:
        position = -1 if outcome.horizon is None else outcome.times.index(outcome.horizon)
        found = surprises(only_rows(subject.held_out, places[rows]), position)
        misses = found.observed - found.expected
        streams["outcomes"] = _Stream([f"Outcome{part}" for part in parts], found.outcome, rows)
        titles = [what + part for what in ("Observed less predicted", "Slope") for part in parts]
        terms = [misses, misses * found.leverage]
        variances = [found.variance, found.variance * found.leverage**2]
        if outcome.kind == "number":
            titles, terms = [*titles, "Size of the errors"], [*terms, np.abs(misses)]
            variances.append(found.variance)
        streams["calibration"] = _Stream(titles, np.hstack(terms), rows, np.hstack(variances))
        for field in ("observed", "expected"):
            means[field] = pd.Series(getattr(found, field)[:, -1], index=rows)
    return streams, means, f"The baseline and a batch each need {FEWEST_IN_A_BATCH} outcomes."


def _inputs(subject: Subject, batches: Batches) -> _Stream:
    """A number by its rank, so that one wild value raises no limit, and by its spread."""
    titles, values = [], []
    for term in terms_of(subject.model.inputs, subject.everyone.x[batches.rows]):
        own = pd.Series(term.values)
        if not term.is_flag:
            ranks = own.rank() - (own.count() + 1) / 2
            titles += [term.title, f"{term.title}: spread"]
            values += [ranks.fillna(0), ranks.abs().fillna(ranks.abs().mean())]
        elif own.value_counts().min() >= _FEWEST_FLAGGED:
            titles.append(term.title)
            values.append(own.fillna(own.mean()))
    return _Stream(titles, np.array(values).T, np.arange(len(batches.rows)))


def _finding(
    name: str, chart: Chart, stream: _Stream, batches: Batches, members: list[list[str]]
) -> Finding:
    title, charted = f"Drift of {name}", int((~np.isnan(chart.single[:, 0])).sum())
    figure = next(own for own, shown in _FIGURES.items() if name in shown)
    among = f"{charted} {'batch' if charted == 1 else 'batches'}"
    if not len(alarms := np.flatnonzero(chart.alarms)):
        sentence = f"The {name} stayed within the control limit in {among} of “{batches.label}”."
        return Finding("passed", title, sentence, figure, "drift")
    code, term = np.unravel_index(np.nanargmax(np.abs(chart.distance)), chart.single.shape)
    furthest = chart.distance[code, term]
    when = f" ({batches.names[alarms[0]]})" * (not batches.by_id)
    sentence = (
        f"The {name} left the control limit in {len(alarms)} of {among}, first in "
        f"batch {alarms[0] + 1}{when}. “{stream.titles[term]}” reached {abs(furthest):.1f} "
        f"standard errors {'above' if furthest > 0 else 'below'} the baseline, where the limit is "
        f"{chart.limit:.1f}."
    )
    cases = tuple(case for code in alarms for case in members[code])
    return Finding(
        "serious" if name == "calibration" else "warning", title, sentence, figure, "drift", cases
    )


def _panel(name: str, chart: Chart, x: Axis, members: list[list[str]]) -> Panel:
    places, is_first = np.arange(len(chart.single)), name in ("inputs", "outcomes")
    single, running = (np.abs(own).max(axis=1) for own in (chart.single, chart.running))
    known, furthest = ~np.isnan(single), np.fmax(single, running)
    cases = [members[code] for code in places[known]]
    marks: list[Mark] = [
        Bars(places[known], single[known], 0.5, cases=cases, name="Batch" * is_first),
        Rule(y=chart.limit, series=None),
        Line(places[known], running[known], name="Running mean" * is_first, series=2),
    ]
    if chart.alarms.any():
        marks.append(Points(places[chart.alarms], furthest[chart.alarms], name="Alarm", series=1))
    top = 1.1 * max(chart.limit, np.nanmax(furthest), 1)
    return Panel(x, Axis("Standard errors", limits=(0, top)), marks, STREAMS[name])


def _levels(subject: Subject, table: pd.DataFrame, x: Axis) -> Figure:
    outcome, places = subject.model.outcome, np.arange(len(table) - 1)
    drawn, label = {"prediction": "Predicted", "observed": "Observed"}, outcome.column.title
    if outcome.kind == "classes":
        label = outcome.label
    elif outcome.kind == "survival" and table["outcomes"].any():
        drawn, label = {"expected": "Expected", "observed": "Observed"}, "Events per patient so far"
    elif outcome.kind == "survival":
        label = outcome.label
    marks: list[Mark] = []
    for series, (field, name) in enumerate(drawn.items()):
        first, values = table[field].iloc[0], table[field].to_numpy()[1:]
        if (known := ~np.isnan(values)).any():
            marks += [Rule(y=first, series=series)] * bool(np.isfinite(first))
            marks += [
                Line(places[known], values[known], series=series),
                Points(places[known], values[known], name=name, series=series),
            ]
    return Figure(
        "levels", "Each batch’s mean; dashed is the baseline’s", [Panel(x, Axis(label), marks)]
    )


def _heat_map(
    chart: Chart, stream: _Stream, batches: Batches, members: list[list[str]], x: Axis
) -> Figure:
    terms = np.argsort(-np.nanmax(np.abs(chart.distance), axis=0), kind="stable")[:_MOST_DRAWN]
    titles, reach = [stream.titles[term] for term in terms], max(chart.limit, 1)
    cells = HeatMap(
        chart.single.T[terms],
        "Standard errors",
        (-reach, reach),
        diverging=True,
        rows=titles,
        columns=batches.names,
        members=[members] * len(terms),
    )
    y = Axis(ticks={-float(place): title for place, title in enumerate(titles)})
    title = f"Inputs against the baseline: the furthest {count_of(len(terms), 'term')}"
    return Figure("inputs", title, [Panel(x, y, [cells])])
