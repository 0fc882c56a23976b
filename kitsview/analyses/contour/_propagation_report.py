"""What `propagate` shows of its runs."""

from collections.abc import Callable, Sequence

import numpy as np

from kitsview.analyses.contour._propagated import Propagated, verdict
from kitsview.analyses.findings import CALLS_KEPT, Finding
from kitsview.core.columns import Column, Dictionary, count_of, format_number
from kitsview.core.figures import (
    Axis,
    Band,
    Bars,
    Figure,
    Intervals,
    Line,
    Mark,
    Panel,
    Points,
    Rule,
)

_BIAS = "Contour bias (mm): outwards is positive"
COLUMNS: Dictionary = {
    "estimate": Column("Estimate"),
    "lower": Column("Sampling lower 95%"),
    "upper": Column("Sampling upper 95%"),
    "contour_lower": Column("Contour lower 95%", description="Over the draws of random error."),
    "contour_upper": Column("Contour upper 95%", description="Over the draws of random error."),
    "width_percent": Column(
        "Contour width", "%", decimals=1, description="As a share of the sampling interval’s."
    ),
    "overturned_percent": Column(
        "Draws overturned", "%", decimals=0, description="Significance or its direction changes."
    ),
    "inward_mm": Column("Overturned inwards at", "mm", decimals=2),
    "outward_mm": Column("Overturned outwards at", "mm", decimals=2),
    "measure": Column("Measure"),
    "case": Column("Case", kind="text", role="id"),
    "changed_percent": Column("Draws changed", "%", decimals=0),
    "least_bias_mm": Column("Least bias that changes it", "mm", decimals=2),
    "bias_mm": Column("Bias", "mm", decimals=2),
    "draw": Column("Random draw"),
    "dice": Column("Mean Dice", decimals=3, description="Against the contours as drawn."),
    "changed": Column("Patients changed"),
}


def summary(
    runs: Propagated, key: str, patients: int, random_mm: float, whose: str, call: str
) -> str:
    own = runs.drawn.findings[key]
    (row,) = (each for each in runs.findings().to_dict("records") if each["finding"] == key)
    write = _writer(own, row["contour_lower"], row["contour_upper"])
    sampling = f" ({write(own.lower)} to {write(own.upper)})" if np.isfinite(own.lower) else ""
    opening = f"{own.title}: {_measure_words(own)}{write(own.estimate)}{sampling}."
    words = [] if key == CALLS_KEPT else [opening]  # as drawn, that is everyone
    if np.isfinite(row["contour_lower"]):
        low, high = write(row["contour_lower"]), write(row["contour_upper"])
        span = low if low == high else f"between {low} and {high}"
        effect = f"{span}% of patients keep their {call}" if key == CALLS_KEPT else f"it is {span}"
        words.append(
            f"With random error of {random_mm:g} mm in {count_of(patients, 'contour')} (Dice "
            f"{np.mean([run.dice for run in runs.random]):.2f}), {effect}."
        )
        is_outside = not row["contour_lower"] <= own.estimate <= row["contour_upper"]
        if is_outside and key != CALLS_KEPT and write(own.estimate) not in (low, high):
            words.append("So the error shifts it, and does not only scatter it.")
    if row["overturned_percent"] > 0:
        words.append(f"Its significance changes in {row['overturned_percent']:.0f}% of the draws.")
    if np.isfinite(own.z):
        words.append(_on_bias(runs, key, own, whose))
    if runs.drawn.calls is not None:
        words.append(_on_calls(runs, call))
    return " ".join(words)


def figures(runs: Propagated, key: str, call: str) -> list[Figure]:
    own = runs.drawn.findings[key]
    made = [Figure("bias", f"{own.title}, against contour bias", [_against_bias(runs, key, own)])]
    if runs.random:
        made.append(Figure("spread", f"{own.title}: two uncertainties", [_spread(runs, key, own)]))
    if (calls := runs.drawn.calls) is not None:
        changed = runs.changed_calls(runs.biased)
        biases = np.array([run.bias_mm for run in runs.biased])
        cases = [calls.index[row].tolist() for row in changed]
        bars = Bars(biases, changed.sum(axis=1), 0.8 * np.diff(biases).min(), cases=cases)
        panel = Panel(Axis(_BIAS), Axis("Patients", whole=True), [bars])
        made.append(Figure("patients", f"Patients whose {call} changes", [panel]))
    return made


def _writer(own: Finding, low: float, high: float) -> Callable[[float], str]:
    """With digits enough to tell the bounds apart."""
    gaps = [gap for gap in (own.upper - own.lower, 3 * (high - low)) if 0 < gap < np.inf]
    if own.measure == "p" or not gaps:
        digits = 2 if own.measure == "p" else 3
        return lambda value: format_number(float(f"{value:.{digits}g}"))
    decimals = int(np.clip(1 - np.floor(np.log10(min(gaps))), 0, 6))
    if own.is_ratio and own.lower < 10**-decimals:  # a ratio is never 0
        return lambda value: f"{value:.3g}"
    return Column("", decimals=decimals).format


def _measure_words(own: Finding) -> str:
    if own.measure == "p":
        return "p = "
    is_said = own.measure.startswith("Estimate") or own.title.endswith(own.measure)
    return "" if is_said else f"{own.measure} "


def _on_calls(runs: Propagated, call: str) -> str:
    most = runs.changed_calls(runs.biased).sum(axis=1).max()
    whom = f"up to {count_of(most, 'patient')}" if most else "no patient"
    words = f"Bias changes the {call} of {whom}"
    if not runs.random:
        return f"{words}."
    usual = runs.changed_calls(runs.random).sum(axis=1).mean()
    return f"{words}, and random error that of {usual:.1f} on average."


def _on_bias(runs: Propagated, key: str, own: Finding, whose: str) -> str:
    state = "significant" if verdict(own.z) else "not significant"
    found = [bias for way in (-1, 1) if np.isfinite(bias := runs.overturning(key, way))]
    biases = [run.bias_mm for run in runs.biased if key in run.findings]
    if not found:
        reach = f"{biases[0]:g} to {biases[-1]:+g} mm".replace("-", "−")
        return f"It is {state}, and stays so under any bias from {reach}{whose}."
    least = min(found, key=abs)
    dice = np.interp(least, *np.array([(run.bias_mm, run.dice) for run in runs.biased]).T)
    return (
        f"It is {state}, but a bias of {abs(least):.2f} mm "
        f"{'outwards' if least > 0 else 'inwards'}{whose} (Dice {dice:.2f}) "
        f"{'overturns that' if verdict(own.z) else 'makes it significant'}."
    )


def _axis(own: Finding, values: Sequence[float]) -> Axis:
    """Ratios close to 1 have too few round logarithms for ticks."""
    known = [value for value in values if np.isfinite(value) and value > 0] or [1.0]
    return Axis(own.measure, log=own.is_ratio and max(known) > 3 * min(known))


def _against_bias(runs: Propagated, key: str, own: Finding) -> Panel:
    x = [run.bias_mm for run in runs.biased]
    y, lower, upper = (runs.values(runs.biased, key, f) for f in ("estimate", "lower", "upper"))
    marks: list[Mark] = [Line(x, y, name="Estimate"), Points(x, y)]
    if np.isfinite(lower).any():
        marks.insert(0, Band(x, lower, upper, name="95% sampling interval"))
    if np.isfinite(own.null):
        marks.append(Rule(y=own.null, series=None))
    marks += [
        Rule(x=bias, name="Overturned", series=1)
        for way in (-1, 1)
        if np.isfinite(bias := runs.overturning(key, way))
    ]
    return Panel(Axis(_BIAS), _axis(own, [*y, *lower, *upper, own.null]), marks)


def _spread(runs: Propagated, key: str, own: Finding) -> Panel:
    draws, biased = runs.values(runs.random, key), runs.values(runs.biased, key)
    reach = max(abs(run.bias_mm) for run in runs.biased)
    names = {0.0: "Sampling, 95%", -1.0: "Random contour error", -2.0: f"Bias up to {reach:g} mm"}
    marks: list[Mark] = [
        Intervals([0], [own.estimate], [own.lower], [own.upper]),
        Points(draws, np.linspace(-0.8, -1.2, len(draws)), series=1),
        Intervals([-2], [own.estimate], [np.nanmin(biased)], [np.nanmax(biased)], series=2),
    ]
    marks += [Rule(x=own.null, series=None)] if np.isfinite(own.null) else []
    across = _axis(own, [*draws, *biased, own.lower, own.upper, own.null])
    return Panel(across, Axis(limits=(-2.5, 0.5), ticks=names), marks)
