"""The inner loops of penalised Cox regression. Rows are in order of time."""

import numpy as np

from kitsview.core.jit import kernel

_MOST_SWEEPS = 10_000
_LEAST_LOG_HAZARD = -300.0


@kernel
def expect_events(
    linear: np.ndarray,
    event: np.ndarray,
    starts: np.ndarray,
    hazard: np.ndarray,
    totals: np.ndarray,
    expected: np.ndarray,
    counts: np.ndarray,
) -> float:
    """Breslow's log partial likelihood. Fills in `hazard`, each set's total, and `expected`.

    Risk set s is the rows from `starts[s]` on, and has `counts[s]` events. `starts` begins with
    0 and ends with the number of rows. Hazards are relative to the highest.
    """
    peak = -np.inf
    for i in range(len(linear)):
        peak = max(peak, linear[i])
    total = likelihood = 0.0
    for s in range(len(counts) - 1, -1, -1):
        for i in range(starts[s], starts[s + 1]):
            hazard[i] = np.exp(max(linear[i] - peak, _LEAST_LOG_HAZARD))
            total += hazard[i]
            likelihood += event[i] * (linear[i] - peak)
        totals[s] = total
        likelihood -= counts[s] * np.log(total)
    cumulative = 0.0
    for s in range(len(counts)):
        cumulative += counts[s] / totals[s]
        for i in range(starts[s], starts[s + 1]):
            expected[i] = hazard[i] * cumulative
    return likelihood


@kernel
def set_means(
    x: np.ndarray, starts: np.ndarray, hazard: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Sets × columns: the sum of hazard × x over each risk set, times its scale."""
    means, running = np.empty((len(scales), x.shape[1])), np.zeros(x.shape[1])
    for s in range(len(scales) - 1, -1, -1):
        for i in range(starts[s], starts[s + 1]):
            for j in range(x.shape[1]):
                running[j] += hazard[i] * x[i, j]
        for j in range(x.shape[1]):
            means[s, j] = running[j] * scales[s]
    return means


@kernel
def descend(
    curvature: np.ndarray,
    pull: np.ndarray,
    beta: np.ndarray,
    lasso: float,
    ridge: float,
    tolerance: float,
) -> float:
    """Move `beta` to the penalised minimum of a quadratic, whose downhill slope is `pull`.

    Gives how far `beta` was from meeting the conditions for a minimum, and leaves it alone if
    that is within the tolerance.
    """
    fault = 0.0
    for j in range(len(beta)):
        slope = pull[j] - ridge * beta[j]
        off = abs(slope - np.copysign(lasso, beta[j])) if beta[j] else abs(slope) - lasso
        fault = max(fault, off)
    if fault < tolerance:
        return fault
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for j in range(len(beta)):
            row = curvature[j]
            alone, firmness = pull[j] + row[j] * beta[j], row[j] + ridge
            excess = abs(alone) - lasso
            best = np.copysign(excess, alone) / firmness if excess > 0 and firmness > 0 else 0.0
            change = best - beta[j]
            if change != 0:
                beta[j] = best
                largest = max(largest, abs(change) * firmness)
                for k in range(len(beta)):
                    pull[k] -= change * row[k]
        if largest < 0.3 * max(tolerance, 0.03 * fault):
            break
    return fault
