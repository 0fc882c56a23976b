"""Block coordinate descent for a penalised linear or logistic model, at one penalty."""

import numpy as np

from kitsview.core.jit import kernel

_MOST_SWEEPS = 20_000
_LEAST_WEIGHT = 1e-5


@kernel
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    """Four running sums, since one would wait for each addition in turn."""
    a = b = c = d = 0.0
    quarter = len(first) // 4
    for step in range(quarter):
        i = 4 * step
        a += first[i] * second[i]
        b += first[i + 1] * second[i + 1]
        c += first[i + 2] * second[i + 2]
        d += first[i + 3] * second[i + 3]
    for i in range(len(first) % 4):
        a += first[4 * quarter + i] * second[4 * quarter + i]
    return a + b + c + d


@kernel
def _shrink(pull: np.ndarray, curvature: np.ndarray, first: int, last: int, bar: float) -> None:
    """Replace a group's `pull` by the b that minimises ½ Σ curvature b² − pull·b + bar ‖b‖."""
    if last - first == 1:
        excess = abs(pull[first]) - bar
        pull[first] = np.copysign(excess, pull[first]) / curvature[first] if excess > 0 else 0.0
        return
    length = 0.0
    for _ in range(50):  # Newton's method for ‖b‖, which it approaches from below
        total = slope = 0.0
        for j in range(first, last):
            divisor = curvature[j] * length + bar
            share = (pull[j] / divisor) ** 2
            total += share
            slope += share * curvature[j] / divisor
        if total <= 1 + 1e-13:
            break
        length += total * (np.sqrt(total) - 1) / slope
    for j in range(first, last):
        pull[j] *= length / (curvature[j] * length + bar)


@kernel
def _update_residual(
    y: np.ndarray, linear: np.ndarray, binary: bool, residual: np.ndarray, weights: np.ndarray
) -> None:
    for i in range(len(y)):
        fitted = 1 / (1 + np.exp(-linear[i])) if binary else linear[i]
        residual[i] = y[i] - fitted
        weights[i] = max(fitted * (1 - fitted), _LEAST_WEIGHT) if binary else 1.0


@kernel
def descend(
    x: np.ndarray,
    y: np.ndarray,
    binary: bool,
    starts: np.ndarray,
    working: np.ndarray,
    lasso: float,
    ridge: float,
    tolerance: float,
    beta: np.ndarray,
    linear: np.ndarray,
    residual: np.ndarray,
) -> tuple[float, bool]:
    """Improve `beta`, `linear` and `residual` in place, over the `working` groups.

    `x` is features × patients. Group g is its rows `starts[g]` to `starts[g + 1]`, which must
    be orthogonal. Gives the change in the intercept, and whether the descent converged.
    """
    n = len(y)
    weights, before = np.empty(n), np.empty(n)
    curvature, pull = np.empty(len(beta)), np.empty(len(beta))
    shift, sweeps = 0.0, 0
    _update_residual(y, linear, binary, residual, weights)
    while sweeps < _MOST_SWEEPS:  # one weighted least-squares problem each time
        total = heaviest = 0.0
        for i in range(n):
            total += weights[i]
            heaviest = max(heaviest, weights[i])
        for g in working:
            alone = starts[g + 1] - starts[g] == 1
            for j in range(starts[g], starts[g + 1]):
                row = x[j]
                for i in range(n):  # only equal weights keep a group orthogonal
                    before[i] = row[i] * (weights[i] if alone else heaviest)
                curvature[j] = _dot(row, before) / n + ridge
        for i in range(n):
            before[i] = residual[i]
        first_sweep, everything = sweeps + 1, True
        while sweeps < _MOST_SWEEPS:
            sweeps += 1
            largest = 0.0
            for g in working:
                first, last = starts[g], starts[g + 1]
                if beta[first] == 0 and not everything:
                    continue
                for j in range(first, last):
                    pull[j] = _dot(x[j], residual) / n + (curvature[j] - ridge) * beta[j]
                _shrink(pull, curvature, first, last, lasso * np.sqrt(last - first))
                for j in range(first, last):
                    change = pull[j] - beta[j]
                    if change != 0:
                        beta[j], row = pull[j], x[j]
                        largest = max(largest, abs(change) * curvature[j])
                        for i in range(n):
                            residual[i] -= change * weights[i] * row[i]
            excess = 0.0
            for i in range(n):
                excess += residual[i]
            shift += excess / total
            for i in range(n):
                residual[i] -= excess / total * weights[i]
            settled = max(largest, abs(excess) / n) < tolerance
            if settled and everything:
                break
            everything = settled
        for i in range(n):
            linear[i] += (before[i] - residual[i]) / weights[i]
        _update_residual(y, linear, binary, residual, weights)
        if sweeps == first_sweep or not binary:
            break
    return shift, sweeps < _MOST_SWEEPS
