"""The Nelson–Aalen cumulative hazard, and a smoothed hazard from its steps."""

import numpy as np

from kitsview.stats.survival.kaplan_meier import Curve, kaplan_meier

LEAST_AT_RISK = 10
"""With fewer, one event makes a peak."""


def cumulative_hazard(curve: Curve) -> np.ndarray:
    """The estimate and its 95% bounds, each by the curve's times."""
    steps = curve.events / curve.at_risk
    if curve.clustered:
        rows, event = curve.clustered
        return _with_bounds(curve, np.cumsum(steps), rows.running_variance((event, 1.0, 1.0)))
    return _with_bounds(curve, np.cumsum(steps), np.cumsum(steps / curve.at_risk))


def hazard_by_own_time(
    time: np.ndarray, event: np.ndarray, entry: np.ndarray | None = None
) -> np.ndarray:
    """The estimate over each row's follow-up, which White and Royston (2009) impute from."""
    curve = kaplan_meier(time, event.astype(bool), entry=entry)
    return while_at_risk(curve, curve.events / curve.at_risk, time, entry)


def while_at_risk(
    curve: Curve, steps: np.ndarray, time: np.ndarray, entry: np.ndarray | None
) -> np.ndarray:
    """By row, the sum of `steps`, which follow the curve's times, from its entry to its time."""
    totals = np.cumsum(np.insert(steps, 0, 0, axis=0), axis=0)
    before = 0 if entry is None else totals[np.searchsorted(curve.time, entry, "right")]
    return totals[np.searchsorted(curve.time, time, "right")] - before


def supported_span(curve: Curve) -> tuple[float, float]:
    """From when until when enough patients are at risk. The two are equal if never."""
    enough = curve.time[curve.at_risk >= LEAST_AT_RISK]
    if not enough.size:
        return 0.0, 0.0
    start = curve.entries[LEAST_AT_RISK - 1] if curve.entries.size else 0.0
    return max(float(start), 0.0), float(enough[-1])


def default_bandwidth(span: float, events: float) -> float:
    """It narrows with the fifth root of the events, as the best one does."""
    return span / 2 / max(events, 1) ** 0.2


def smoothed_hazard(curve: Curve, times: np.ndarray, bandwidth: float) -> np.ndarray:
    """The hazard and its 95% bounds at `times`, which lie in the supported span.

    Epanechnikov's kernel reaches `bandwidth` to each side. Near an end of the span, the part of it
    that lies inside is scaled up to an area of 1.
    """
    start, end = supported_span(curve)
    own = (curve.events > 0) & (curve.time >= start) & (curve.time <= end)
    steps = (curve.events / curve.at_risk)[own]
    reach = np.clip((np.array([[start], [end]]) - times) / bandwidth, -1, 1)
    area = np.diff(reach - reach**3 / 3, axis=0).T * bandwidth
    kernel = np.maximum(1 - ((times[:, None] - curve.time[own]) / bandwidth) ** 2, 0) / area
    if not curve.clustered:
        return _with_bounds(curve, kernel @ steps, kernel**2 @ (steps / curve.at_risk[own]))
    (rows, event), weights, variances = curve.clustered, np.zeros(len(own)), []
    for line in kernel:
        weights[own] = line
        variances.append(np.square(rows.by_patient(event, weights)).sum())
    return _with_bounds(curve, kernel @ steps, np.array(variances))


def _with_bounds(curve: Curve, estimate: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """On the log scale."""
    margin = curve.reference.multiplier * np.sqrt(variance) / np.where(estimate > 0, estimate, 1)
    return estimate * np.exp(np.outer([0, -1, 1], margin))
