"""Held-out survival along the whole follow-up: risk groups, and scores at each time."""

import math

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.reports.performance import BOUNDS
from kitsview.analyses.modelling.reports.shown import Section, Shown, banded, share_axis
from kitsview.analyses.modelling.task import Outcome
from kitsview.analyses.ratios import Ratio
from kitsview.analyses.time_to_event.survival_plot import Arm, survival_panels
from kitsview.analyses.time_to_event.time_axis import TimeAxis
from kitsview.core.columns import Column, format_p
from kitsview.core.figures import Axis, Figure, Line, Mark, Panel, Rule
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.evaluation import ranking
from kitsview.stats.evaluation.resampling import observe, patient_count, resample
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.learning.learners.hazards import follow_up
from kitsview.stats.survival.censoring import mean_risk
from kitsview.stats.survival.cox import fit_cox
from kitsview.stats.survival.held_out_scores import brier, over_time, support_at
from kitsview.stats.survival.kaplan_meier import kaplan_meier, log_rank
from kitsview.stats.survival.risk_groups import risk_group_names

_SHARED_TRAINING = 2.0
"""How much cross-validation inflates a variance, at most, as in `Draws.variance`."""
_MOST_TIMES = 16
_RATIO = Ratio("hazard_ratio", "Hazard ratio")
_RATIO_FIELDS = ["hazard_ratio", "hazard_ratio_lower", "hazard_ratio_upper"]


def risk_group(held_out: HeldOut, outcome: Outcome) -> np.ndarray:
    """Repeats × rows, from 0 for the lowest risk."""
    return (outcome.score(held_out.predictions)[..., None] > held_out.cuts).sum(axis=-1)


def group_names(held_out: HeldOut) -> dict[str, str]:
    names = risk_group_names(held_out.cuts.shape[-1] + 1)
    return {name.lower().removesuffix(" risk"): name for name in names}


def risk_group_section(shown: Shown, position: int, axis: TimeAxis) -> Section:
    held_out, outcome, names = shown.held_out, shown.outcome, group_names(shown.held_out)
    arms, table, test = shown.once(_groups)
    at = outcome.times[position]
    survival, low, high = np.hstack([arm.curve.estimates_at([at]) for arm in arms])
    groups, risks = risk_group(held_out, outcome)[0], 1 - held_out.predictions[0, :, position]
    parts = [(risks[groups == own], held_out.target[groups == own]) for own in np.unique(groups)]
    table = table.assign(
        predicted=[mean_risk(risk, *follow_up(own)[:2], at, own.entry) for risk, own in parts],
        observed=1 - survival,
        lower=1 - high,
        upper=1 - low,
    )
    verdict = "" if math.isnan(test.p) else f"Log-rank {format_p(test.p)}"
    title = f"Held-out risk groups: {shown.title}{shown.first_repeat}"
    cuts = " and ".join(f"{cut:.1%}" for cut in np.median(held_out.cuts, axis=(0, 1)))
    note = f"Risk groups part at {cuts} by {outcome.when(outcome.horizon or at)}"
    if held_out.cross_validated:
        note += (
            " in a typical fold, each of which chose from its own training rows. The log-rank test "
            "and hazard ratios compare within folds, with doubled variance as folds share rows."
        )
    else:
        note += ", as chosen on the training rows."
    return Section(
        {
            "risk_groups": table,
            "tests": pd.DataFrame([{"test": "log-rank", **test.fields()}]),
        },
        [Figure("risk-groups", title, survival_panels(arms, axis, verdict))],
        [note],
        {
            **{field: _RATIO.columns[field] for field in _RATIO_FIELDS},
            "risk_group": Column("Risk group", kind="category", levels=names),
        },
    )


def _groups(shown: Shown) -> tuple[list[Arm], pd.DataFrame, ChiSquareTest]:
    """In the first repeat. Ratios are to the lowest group, and tests take a patient's first row."""
    held_out, (time, event, _) = shown.held_out, follow_up(shown.held_out.target)
    groups, names = risk_group(held_out, shown.outcome)[0], list(group_names(held_out).items())
    present, arms, rows = np.unique(groups), [], []
    repeat = patient_count(held_out) < len(time)
    for group in present:
        own, (level, name) = groups == group, names[group]
        lost = own & ~event
        entry, clusters = held_out.target[own].entry, held_out.patients[own] if repeat else None
        curve = kaplan_meier(time[own], event[own], entry=entry, clusters=clusters)
        arms.append(Arm(name, curve, time[lost], shown.cases[lost].tolist()))
        rows.append([level, len(np.unique(held_out.patients[own])), event[own].sum()])
    table = pd.DataFrame(rows, columns=["risk_group", "patients", "events"])
    table[_RATIO_FIELDS] = np.nan
    first = np.unique(held_out.patients, return_index=True)[1]
    time, event, groups, folds = (each[first] for each in (time, event, groups, held_out.folds[0]))
    if len(present) < 2 or not event.any():
        return arms, table, ChiSquareTest(math.nan, 0)
    inflation = _SHARED_TRAINING if held_out.cross_validated else 1.0
    entry, matrix = held_out.target[first].entry, (groups[:, None] == present[1:]).astype(float)
    fit = fit_cox(time, event, matrix, entry=entry, strata=folds)
    ratios = _RATIO.table(present[1:].tolist(), fit.estimate, fit.std_error * math.sqrt(inflation))
    table.loc[1:, _RATIO_FIELDS] = ratios[_RATIO_FIELDS].to_numpy()
    test = log_rank(time, event, groups, entry=entry, strata=folds)
    return arms, table, ChiSquareTest(test.statistic / inflation, test.df)


def over_time_section(
    shown: Shown, baseline: Shown | None, position: int, axis: TimeAxis
) -> Section:
    positions, auc, squares = shown.once(_scores)
    times = np.array(shown.outcome.times)
    x, drawn = axis.axis(times[-1]), axis.drawn(times[positions])
    # A dragged line gives its place on the axis, which must then be in the option's unit.
    now = Rule(x=times[position] / axis.length, series=None, sets="at" if axis.length == 1 else "")
    errors: list[Mark] = [*banded(drawn, squares, shown.title), now]
    if baseline:
        errors.append(Line(drawn, baseline.once(_brier_alone), name=baseline.title, series=1))
    chance = Line(x.limits or (), [0.5, 0.5], style="dashed", series=None)
    panels = [
        Panel(x, share_axis("AUC"), [chance, *banded(drawn, auc), now], "Higher is better"),
        Panel(x, Axis("Brier score"), errors, "Lower is better"),
    ]
    table = pd.DataFrame(np.hstack([auc, squares]).T, columns=BOUNDS)
    table.insert(0, "metric", np.repeat(["auc", "brier"], len(positions)))
    table.insert(1, "time", np.tile(times[positions], 2))
    title = f"AUC and Brier score over time, with 95% bands: {shown.title}"
    return Section({"over_time": table}, [Figure("over-time", title, panels, 2)])


def _positions(outcome: Outcome) -> np.ndarray:
    """Some of the times, evenly spread, and the horizon among them."""
    step = math.ceil(len(outcome.times) / _MOST_TIMES)
    return np.arange(outcome.times.index(outcome.horizon) % step, len(outcome.times), step)


def _scores(shown: Shown) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    held_out, positions = shown.held_out, _positions(shown.outcome)
    support = np.array([support_at(held_out, position) for position in positions])
    auc, squares = (
        resample(over_time(each, positions), held_out, shown.weights)
        for each in (ranking.auc, brier)
    )
    bounds = auc.interval("share", 2 * support, 0.5), squares.interval("positive", support)
    return positions, *bounds


def _brier_alone(shown: Shown) -> np.ndarray:
    return observe(over_time(brier, _positions(shown.outcome)), shown.held_out).mean(axis=0)
