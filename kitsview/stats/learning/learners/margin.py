"""The dual problem of a support-vector machine, by sequential minimal optimisation.

Minimise ½ aᵀKa − y·a + tube Σ|a| with Σa = 0 and lower ≤ a ≤ upper. Classes of ±1 have no tube,
and a bound of 0 on one side. Pairs are chosen by second-order gain (Fan, Chen and Lin, 2005).
"""

import numpy as np

from kitsview.core.jit import kernel

_LEAST_CURVATURE = 1e-9


@kernel
def _offsets(a: float, lower: float, upper: float, tube: float) -> tuple[float, float]:
    """What to add to a residual, to get the gain from raising `a` and the loss from lowering it."""
    rise = -np.inf if a >= upper else (tube if a < 0 else -tube)
    fall = np.inf if a <= lower else (-tube if a > 0 else tube)
    return rise, fall


@kernel
def optimise(
    gram: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    tube: float,
    tolerance: float,
    a: np.ndarray,
    residual: np.ndarray,
) -> float:
    """Improve `a` and `residual` (y − Ka) in place, and give the intercept. K's diagonal is 1."""
    n = len(a)
    rise, fall = np.empty(n), np.empty(n)
    for t in range(n):
        rise[t], fall[t] = _offsets(a[t], lower[t], upper[t], tube)
    gains, top, bottom = np.empty(n), 0.0, 0.0
    for _ in range(10_000 + 100 * n):
        i = j = 0
        top, bottom, best = -np.inf, np.inf, 0.0
        for t in range(n):
            if residual[t] + rise[t] > top:
                i, top = t, residual[t] + rise[t]
        first = gram[i]
        for t in range(n):
            gap = max(top - residual[t] - fall[t], 0.0)
            gains[t] = gap * gap / max(1.0 - first[t], _LEAST_CURVATURE)
        for t in range(n):
            if gains[t] > best:
                j, best = t, gains[t]
        for t in range(n):
            if residual[t] + fall[t] < bottom:
                bottom = residual[t] + fall[t]
        if not top - bottom > tolerance:
            break
        # Neither steps across zero, where the tube's slope changes.
        ceiling, floor = 0.0 if a[i] < 0 else upper[i], 0.0 if a[j] > 0 else lower[j]
        step = (top - residual[j] - fall[j]) / max(2.0 - 2.0 * first[j], _LEAST_CURVATURE)
        step = min(step, ceiling - a[i], a[j] - floor)
        a[i] = ceiling if step == ceiling - a[i] else a[i] + step
        a[j] = floor if step == a[j] - floor else a[j] - step
        rise[i], fall[i] = _offsets(a[i], lower[i], upper[i], tube)
        rise[j], fall[j] = _offsets(a[j], lower[j], upper[j], tube)
        second = gram[j]
        for t in range(n):
            residual[t] -= step * (np.float64(first[t]) - np.float64(second[t]))
    if top == -np.inf or bottom == np.inf:  # one class alone
        return top if top > -np.inf else (bottom if bottom < np.inf else 0.0)
    return (top + bottom) / 2
