"""Marks and figures of values over time."""

from dataclasses import replace

import numpy as np

from kitsview.analyses.groups import Grouping
from kitsview.analyses.survival._trajectory import Trajectory
from kitsview.core.figures import Axis, Band, Figure, Line, Mark, Panel, Points, Rule
from kitsview.stats.longitudinal.mixed import MixedFit

_MOST_PATHS = 500
"""More would only hide each other."""


def visit_points(model: Trajectory, own: np.ndarray, style: Mark) -> list[Mark]:
    """These visits as dots, or as ticks where the value is only a bound."""
    visits, marks = model.visits, list[Mark]()
    for bounded in (False, True):
        if (chosen := own & ((visits.bound != 0) == bounded)).any():
            x, y, cases = visits.time[chosen], visits.value[chosen], visits.rows.cases[chosen]
            look = replace(style, name="") if marks else style
            marks.append(Points(x, y, cases.tolist(), "tick" if bounded else "dot", **vars(look)))
    return marks


def spaghetti(model: Trajectory, grouping: Grouping, fit: MixedFit | None = None) -> Figure:
    visits, drawn = model.visits, _drawn_patients(model)
    marks = _paths(model, visits.value, grouping, visits.patient)
    for place, group in enumerate(grouping.groups):
        style = Mark(series=place, name="" if fit else group.name)
        marks += visit_points(model, (group.members & drawn)[visits.patient], style)
    marks += _means(model, grouping, fit) if fit else []
    panel = Panel(*model.axes, marks, _sampled(drawn), legend=_legend(grouping))
    return Figure("spaghetti", "Each patient’s values", [panel])


def fitted_lines(model: Trajectory, grouping: Grouping, fit: MixedFit) -> Figure:
    drawn = _drawn_patients(model)
    values = model.drawn(fitted_values(model, fit))
    after = model.visits.rows.table["after"].to_numpy() & ("step" in model.parts)
    marks = [
        *_paths(model, values, grouping, 2 * model.series.patient + after),
        *_means(model, grouping, fit),
    ]
    panel = Panel(*model.axes, marks, _sampled(drawn), legend=_legend(grouping))
    return Figure("lines", "Each patient’s fitted line", [panel])


def own_effects(model: Trajectory, fit: MixedFit) -> Figure:
    visits, unit = model.visits, f" ({model.unit})" * bool(model.unit)
    points = Points(fit.effects[:, 0], fit.effects[:, 1], visits.rows.cases[visits.firsts].tolist())
    panel = Panel(
        Axis(f"Own intercept, less the expected{unit}"),
        Axis(f"Own slope, less the expected ({visits.per_time})"),
        [Rule(x=0, series=None), Rule(y=0, series=None), points],
    )
    return Figure("effects", "How patients differ", [panel])


def residuals(model: Trajectory, fit: MixedFit) -> Figure:
    series, exact = model.series, model.series.bound == 0
    scaled = (series.value - fitted_values(model, fit)) / fit.residual_sd
    points = Points(series.time[exact], scaled[exact], model.visits.rows.cases[exact].tolist())
    panel = Panel(model.axes[0], Axis("Residual (SDs)"), [points, Rule(y=0, series=None)])
    return Figure("residuals", "Visits less the patient’s line", [panel])


def fitted_values(model: Trajectory, fit: MixedFit) -> np.ndarray:
    series = model.series
    intercept, slope = fit.effects[series.patient].T
    return series.design @ fit.estimate + intercept + slope * series.time


def _means(model: Trajectory, grouping: Grouping, fit: MixedFit) -> list[Mark]:
    marks: list[Mark] = []
    alone = len(grouping.groups) == 1
    for place, group in enumerate(grouping.groups):
        times = model.series.time[group.members[model.series.patient]]
        name, series = ("Fitted mean", 1) if alone else (group.name, place)
        for time, after in model.spans(times.min(), times.max(), 40):
            terms = model.at(model.weights[group.members].mean(axis=0), time, after)
            mean, margin = terms @ fit.estimate, model.margin(terms, fit)
            band = model.drawn(mean - margin), model.drawn(mean + margin)
            line = Line(time, model.drawn(mean), name=name, series=series)
            marks, name = [*marks, Band(time, *band, series=series), line], ""
    return marks


def _paths(
    model: Trajectory, values: np.ndarray, grouping: Grouping, path: np.ndarray
) -> list[Mark]:
    patient, drawn, marks = model.series.patient, _drawn_patients(model), list[Mark]()
    for place, group in enumerate(grouping.groups):
        own = (group.members & drawn)[patient]
        breaks = np.flatnonzero(np.diff(path[own])) + 1
        x, y = (np.insert(each[own], breaks, np.nan) for each in (model.series.time, values))
        marks.append(Line(x, y, style="thin", series=place))
    return marks


def _drawn_patients(model: Trajectory) -> np.ndarray:
    count = model.series.patients
    return np.isin(np.arange(count), np.linspace(0, count - 1, _MOST_PATHS).round())


def _sampled(drawn: np.ndarray) -> str:
    return "" if drawn.all() else f"{drawn.sum():,} of {len(drawn):,} patients are drawn"


def _legend(grouping: Grouping) -> str:
    return grouping.label if len(grouping.groups) > 1 else ""
