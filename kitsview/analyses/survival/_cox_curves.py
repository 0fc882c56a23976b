"""What a Cox model looks like over time: adjusted survival, its baseline, and its residuals."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from kitsview.analyses.groups import FEW_NUMBERS
from kitsview.analyses.survival._cox_model import Model
from kitsview.analyses.wording import with_unit
from kitsview.core.columns import Column, format_p, level_text
from kitsview.core.figures import Axis, Band, Figure, Line, Mark, Panel, Points, Rule
from kitsview.core.result import Result
from kitsview.stats.distributions import Z_95
from kitsview.stats.survival import proportional_hazards as hazards
from kitsview.stats.survival.adjusted import mean_survival
from kitsview.stats.survival.kaplan_meier import Curve

_MOST_TIMES = 200
_MOST_CURVES = 20
_PANELS = 4
_MOST_PANELS = 12


def add_adjusted_curves(result: Result, model: Model) -> None:
    """Everybody's predicted survival, averaged, had they all had one value of a column."""
    follow_up, axis = model.follow_up, model.follow_up.axis
    name = model.params.curves_by or model.by_row.terms[0].predictor
    column = follow_up.rows.columns[name]
    fit = model.firth.fit if model.firth else model.fit
    covariance = model.firth.covariance if model.firth else model.covariance
    times = np.unique(follow_up.time[follow_up.event])
    shares = np.linspace(0, 1, min(_MOST_TIMES, len(times)))
    times = np.union1d(np.quantile(times, shares, method="nearest"), [0, follow_up.time.max()])
    tables, levels = [], {}
    marks: list[Mark] = []
    for series, (level, label, matrix, strata, end) in enumerate(
        islice(_settings(model, name), _MOST_CURVES)
    ):
        own = np.append(times[times < end], end)
        matrices, cuts = model.periods.spread(matrix), model.periods.cuts
        survival, lower, upper = mean_survival(
            fit, matrices, strata, own, covariance, cuts, model.clusters
        )
        x = axis.drawn(own)
        if model.shrinkage:
            lower = upper = np.full(len(own), np.nan)
        else:
            marks.append(Band(x, lower, upper, steps=True, series=series))
        marks.append(Line(x, survival, steps=True, name=label, series=series))
        levels[level] = label
        fields = {"time": own, "survival": survival, "lower": lower, "upper": upper}
        tables.append(pd.DataFrame({"group": level, **fields}))
    result.tables["adjusted_survival"] = pd.concat(tables, ignore_index=True)
    result.columns = {
        **result.columns,
        "group": Column(column.label, kind="category", levels=levels),
        # The coefficients' table has the same two fields, where they bound a logarithm.
        "lower": Column("95% interval from"),
        "upper": Column("95% interval to"),
    }
    y = Axis("Adjusted survival", limits=(0, 1.02))
    panel = Panel(axis.axis(times[-1]), y, marks, legend=column.label)
    result.figures.append(Figure("adjusted", f"Adjusted survival by “{column.label}”", [panel]))
    held = " throughout, and kept their first row’s other values" * (follow_up.clusters is not None)
    result.notes.append(
        f"An adjusted curve is the mean predicted survival if all patients had that value of "
        f"“{column.label}”{held}. It shows an association, not the effect of changing it."
    )


def _settings(model: Model, name: str) -> Iterator[tuple[str, str, np.ndarray, np.ndarray, float]]:
    """Each curve's level, label, matrix and strata by patient, and the end of its follow-up."""
    follow_up, rows, design = model.follow_up, model.follow_up.rows, model.by_row
    order = np.argsort(follow_up.time, kind="stable")
    first = order[np.unique(follow_up.patients[order], return_index=True)[1]]
    matrix, strata, column = design.matrix[first], model.strata.numbers, rows.columns[name]
    if name not in design.positions:
        for number, label in enumerate(model.strata.names):
            end = follow_up.time[strata == number].max()
            yield label, label, matrix, np.full(len(first), number), end
        return
    values: list[Any] = rows.levels(name)
    if column.kind == "number" and len(values) > FEW_NUMBERS:
        values = np.unique(
            np.quantile(rows.numbers(name), [0.1, 0.5, 0.9], method="nearest")
        ).tolist()
    for value in values:
        own, changed = design.positions[name], matrix.copy()
        changed[:, own] = design.at({name: [value]})[:, own]
        label = with_unit(column.format(value), column)
        yield level_text(value), label, changed, strata[first], follow_up.time.max()


def add_baseline(result: Result, model: Model) -> None:
    """The cumulative hazard with every term at its mean."""
    fit, axis, names = (
        model.firth.fit if model.firth else model.fit,
        model.follow_up.axis,
        model.strata.names,
    )
    sets, cuts = fit.optimum.data.sets, model.periods.cuts
    risks = fit.predict(np.vstack(model.periods.spread(model.by_row.at({}))))
    steps = (
        fit.optimum.baseline_steps()[0]
        * np.exp(risks.clip(max=100))[np.searchsorted(cuts, sets.time)]
    )
    table = pd.DataFrame({"stratum": np.array(names)[sets.stratum], "time": sets.time})
    table["cumulative_hazard"] = pd.Series(steps).groupby(sets.stratum).cumsum()
    result.tables["baseline"] = table
    ends = pd.Series(model.follow_up.time).groupby(model.strata.numbers).max().to_numpy()
    ends = ends[sets.stratum]
    marks = [
        Line(
            axis.drawn(np.concatenate([[0], own["time"], [ends[own.index[0]]]])),
            np.pad(np.append(0, own["cumulative_hazard"]), (0, 1), "edge"),
            steps=True,
            name=str(name) if len(names) > 1 else "",
            series=series,
        )
        for series, (name, own) in enumerate(
            islice(table.groupby("stratum", sort=False), _MOST_CURVES)
        )
    ]
    title, columns = "With every term at its mean", model.follow_up.rows.columns
    legend = ", ".join(columns[name].label for name in model.params.strata or ())
    panel = Panel(axis.axis(ends.max()), Axis("Cumulative hazard"), marks, title, legend=legend)
    result.figures.append(Figure("baseline", "Baseline hazard", [panel]))


def schoenfeld_figures(model: Model, overall: Curve) -> list[Figure]:
    """Each effect that is taken as constant, over time. Of many, those that seem to change most."""
    fit, design, axis = model.fit, model.design, model.follow_up.axis
    estimate = np.nan_to_num(fit.estimate)
    effects: dict[str, list[int]] = {}
    for place in np.flatnonzero(~np.isnan(fit.estimate) & (model.periods.period < 0)).tolist():
        term = design.terms[place]
        curved = f"{model.follow_up.rows.columns[term.predictor].label} (curve)"
        effects.setdefault(curved if term.knots else term.label, []).append(place)
    place_in_time = hazards.elapsed(fit, overall)
    if not effects or len(np.unique(place_in_time)) < 3:
        return []
    weights, centres = np.zeros((len(estimate), len(effects))), np.ones(len(effects))
    for panel, own in enumerate(effects.values()):
        if len(own) > 1:
            weights[own, panel] = estimate[own]
        else:
            weights[own, panel], centres[panel] = 1, estimate[own[0]]
    residuals, variance = hazards.scaled_schoenfeld(fit, weights)
    residuals += centres
    widening = fit.design_effects(model.clusters)
    variance = variance * [widening[own].mean() for own in effects.values()]
    smooth, error = hazards.trend(place_in_time, residuals)
    tests = hazards.proportional_hazards(fit, overall, list(effects.values()), model.clusters)

    sets = fit.optimum.data.sets
    times = sets.time[fit.optimum.event_set]
    cases = model.follow_up.rows.cases[model.periods.row[sets.order[sets.event]]].tolist()
    x, once = axis.drawn(times), np.unique(times, return_index=True)[1]
    panels = []
    for panel in np.sort(np.argsort([test.p for test in tests])[:_MOST_PANELS]):
        label, own = list(effects.items())[panel]
        line, reach = smooth[once, panel], Z_95 * error[once] * np.sqrt(variance[panel])
        marks = [
            Band(x[once], line - reach, line + reach, series=1),
            Rule(y=centres[panel], series=None),
            Points(x, residuals[:, panel], cases),
            Line(x[once], line, series=1),
        ]
        y = Axis("Log hazard ratio" if len(own) == 1 else "Multiple of the curve")
        verdict = "" if np.isnan(tests[panel].p) else f"{format_p(tests[panel].p)}: "
        panels.append(Panel(axis.axis(times.max()), y, marks, verdict + label))
    return [
        Figure(
            "schoenfeld" + f"_{page + 1}" * bool(page),
            "Schoenfeld residuals" + f" ({page + 1})" * bool(page),
            panels[start : start + _PANELS],
            columns=min(2, len(panels) - start),
        )
        for page, start in enumerate(range(0, len(panels), _PANELS))
    ]
