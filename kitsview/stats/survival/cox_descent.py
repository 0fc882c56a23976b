"""The inner loops of penalised Cox regression. Rows are in order of time."""

import numpy as np

from kitsview.core.jit import kernel, summing_kernel

_MOST_SWEEPS = 10_000
_LEAST_LOG_HAZARD = -300.0
_STALE = 0.5
"""The curvature is measured again once a step leaves this share of the fault."""


@kernel
def expect_events(
    linear: np.ndarray,
    event: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    firsts: np.ndarray,
    efron: bool,
    hazard: np.ndarray,
    jumps: np.ndarray,
    expected: np.ndarray,
) -> tuple[float, float]:
    """The log partial likelihood, and the log of the unit of `hazard`. Fills in the last three.

    Risk set s is the rows from `starts[s]` on, and has `counts[s]` events, at which the baseline
    takes `jumps[s]`. `starts` begins with 0 and ends with the number of rows. A row is in no
    set before its own of `firsts`.
    """
    peak = -np.inf
    for i in range(len(linear)):
        peak = max(peak, linear[i])
    living, likelihood, spared = 0.0, 0.0, np.empty(len(counts))
    entering = np.zeros(len(starts))
    for s in range(len(counts) - 1, -1, -1):
        dying = jump = unseen = 0.0
        for i in range(starts[s], starts[s + 1]):
            hazard[i] = np.exp(max(linear[i] - peak, _LEAST_LOG_HAZARD))
            living += (1 - event[i]) * hazard[i]
            dying += event[i] * hazard[i]
            likelihood += event[i] * (linear[i] - peak)
            if firsts[i]:
                entering[firsts[i]] += hazard[i]
        living = max(living - entering[s + 1], 0.0)
        product = 1.0  # of totals, since a logarithm for each would take most of the time
        for tie in range(counts[s]):
            gone = tie / counts[s] if efron else 0.0
            total = living + (1 - gone) * dying
            jump, unseen, product = jump + 1 / total, unseen + gone / total, product * total
            if not 1e-150 < product < 1e150:
                likelihood, product = likelihood - np.log(product), 1.0
        likelihood -= np.log(product)
        jumps[s], spared[s], living = jump, unseen, living + dying
    before = np.zeros(len(starts))
    for s in range(len(counts)):
        before[s + 1] = cumulative = before[s] + jumps[s]
        for i in range(starts[s], starts[s + 1]):
            expected[i] = hazard[i] * (cumulative - before[firsts[i]] - event[i] * spared[s])
    return likelihood, peak


@kernel
def set_sums(
    x: np.ndarray, starts: np.ndarray, firsts: np.ndarray, hazard: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Sets × columns: the sum of each line of x in each risk set, by hazard, times its scale."""
    sums, running = np.zeros((len(scales), len(x))), np.zeros(len(x))
    for s in range(len(scales) - 1, -1, -1):
        for i in range(starts[s], starts[s + 1]):
            for j in range(len(x)):
                running[j] += hazard[i] * x[j, i]
            for j in range(len(x) if firsts[i] else 0):  # kept there until the row is to leave
                sums[firsts[i] - 1, j] += hazard[i] * x[j, i]
        for j in range(len(x)):
            running[j] -= sums[s, j]
            sums[s, j] = running[j] * scales[s]
    return sums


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


@summing_kernel
def settle(
    x: np.ndarray,
    working: np.ndarray,
    curvature: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    firsts: np.ndarray,
    efron: bool,
    by_row: np.ndarray,
    jumps: np.ndarray,
    by_column: np.ndarray,
    loss_and_peak: np.ndarray,
    share: float,
    lasso: float,
    ridge: float,
    tolerance: float,
    most_steps: int,
) -> tuple[bool, int]:
    """Newton's steps on the `working` lines of x: whether they reached the minimum, and how many.

    They also stop when the curvature has gone stale. `by_row` is the events, hazards and expected
    events, and `by_column` the coefficients and their pulls. `share` is that of one row.
    """
    event, hazard, expected = by_row[0], by_row[1], by_row[2]
    linear, width, last_fault = np.empty(len(event)), len(working), np.inf
    beta, pull = np.empty(width), np.empty(width)
    for step in range(most_steps):
        least = loss_and_peak[0]
        for j in range(width):
            beta[j], pull[j] = by_column[0, working[j]], by_column[1, working[j]]
            least += lasso * abs(beta[j]) + ridge / 2 * beta[j] * beta[j]
        fault = descend(curvature, pull, beta, lasso, ridge, tolerance)
        if fault < tolerance:
            return True, step
        for halvings in range(30):
            linear[:], cost = 0.0, 0.0
            for j in range(width):
                if halvings:
                    beta[j], last_fault = (beta[j] + by_column[0, working[j]]) / 2, 0.0
                line, slope = x[working[j]], beta[j]
                cost += lasso * abs(slope) + ridge / 2 * slope * slope
                for i in range(len(line) if slope else 0):
                    linear[i] += slope * line[i]
            fit, peak = expect_events(
                linear, event, starts, counts, firsts, efron, hazard, jumps, expected
            )
            loss_and_peak[0], loss_and_peak[1] = -fit * share, peak
            if loss_and_peak[0] + cost <= least + 1e-14:
                break
        for i in range(len(event)):
            linear[i] = (event[i] - expected[i]) * share
        for j in range(width):
            line, total = x[working[j]], 0.0
            for i in range(len(line)):
                total += linear[i] * line[i]
            by_column[0, working[j]], by_column[1, working[j]] = beta[j], total
        if fault > _STALE * last_fault:
            return False, step + 1
        last_fault = fault
    return False, most_steps
