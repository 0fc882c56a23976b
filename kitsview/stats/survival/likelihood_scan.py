"""The kernel of Cox regression: one walk over the risk sets gives the likelihood's derivatives."""

import math

import numpy as np

from kitsview.stats.survival.loops import Loop

_CANCELLATION = 1e-4
"""Once departures leave so small a share of a sum, it is added up afresh."""


@Loop
def scan(
    event: np.ndarray,
    first: np.ndarray,
    bounds: np.ndarray,
    late: np.ndarray,
    late_bounds: np.ndarray,
    stratum_end: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    efron: bool,
    counts: np.ndarray,
    coefficients: np.ndarray,
    totals: np.ndarray,
    scores: np.ndarray,
    kept: np.ndarray,
) -> None:
    """For each line of `counts` and `coefficients`, add to `scores` and `totals`.

    `rows` start with a column of ones, so that one matrix holds a set's moments of order 0, 1
    and 2. In that column's place, `scores` gets the log likelihood. `totals` gets the lower
    triangle of the information. `kept`, unless empty, gets for each set the first moments of
    those who survive it, those of its events, and the logarithm of the unit of both.
    """
    width = rows.shape[1]
    linear = np.empty(len(rows))
    moments = np.empty((2, width, width))
    living, dying = moments[0], moments[1]
    own, other = np.empty(width), np.empty(width)
    for fit in range(len(counts)):
        count, score, information = counts[fit], scores[fit], totals[fit]
        members, peak, highest = 0, 0.0, 0.0
        for s in range(len(bounds) - 2, -1, -1):
            stop = bounds[s + 1]
            if stop == stratum_end[s] or members == 0 or living[0, 0] < _CANCELLATION * highest:
                stop = stratum_end[s] if members else stop
                members, peak, highest = 0, -math.inf, 0.0
                moments[:] = 0.0
            ties, tied_weight, tied_linear = 0, 0.0, 0.0
            for i in range(bounds[s], stop):
                if count[i] == 0 or first[i] > s:
                    continue
                value = 0.0
                for j in range(1, width):
                    value += rows[i, j] * coefficients[fit, j - 1]
                linear[i] = value
                # Hazards are relative to the highest so far, so that no outlier can overflow.
                if value > peak:
                    shrink, peak = math.exp(peak - value), value
                    highest *= shrink
                    for j in range(width):
                        for k in range(j + 1):
                            living[j, k] *= shrink
                            dying[j, k] *= shrink
                weight, side = weights[i] * count[i], 0
                members += 1
                if event[i] and i < bounds[s + 1]:
                    side = 1
                    ties += count[i]
                    tied_weight += weight
                    tied_linear += weight * value
                    for j in range(1, width):
                        score[j] += weight * rows[i, j]
                hazard = weight * math.exp(value - peak)
                for j in range(width):
                    part = hazard * rows[i, j]
                    for k in range(j + 1):
                        moments[side, j, k] += part * rows[i, k]

            if len(kept):
                for j in range(width):
                    kept[s, 0, j], kept[s, 1, j], kept[s, 2, j] = living[j, 0], dying[j, 0], peak
            if ties:
                # Efron's steps differ only in the share of the events still at risk, so sums of
                # its powers stand for them all.
                steps = ties if efron else 1
                each = tied_weight / steps
                a0 = a1 = b0 = b1 = b2 = logs = 0.0
                for step in range(steps):
                    share = 1.0 - step / steps
                    total = living[0, 0] + share * dying[0, 0]
                    logs += math.log(total)
                    jump = each / total
                    a0, a1 = a0 + jump, a1 + jump * share
                    jump /= total
                    b0, b1, b2 = b0 + jump, b1 + jump * share, b2 + jump * share * share
                score[0] += tied_linear - tied_weight * peak - each * logs
                for j in range(1, width):
                    own[j], other[j] = living[j, 0], dying[j, 0]
                    score[j] -= a0 * own[j] + a1 * other[j]
                    u, v = b0 * own[j] + b1 * other[j], b1 * own[j] + b2 * other[j]
                    for k in range(1, j + 1):
                        second = a0 * living[j, k] + a1 * dying[j, k]
                        information[j, k] += second - u * own[k] - v * other[k]
                for j in range(width):
                    for k in range(j + 1):
                        living[j, k] += dying[j, k]
                        dying[j, k] = 0.0

            highest = max(highest, living[0, 0])
            for place in range(late_bounds[s], late_bounds[s + 1]):
                i = late[place]
                if count[i]:
                    members -= 1
                    hazard = weights[i] * count[i] * math.exp(linear[i] - peak)
                    for j in range(width):
                        part = hazard * rows[i, j]
                        for k in range(j + 1):
                            living[j, k] -= part * rows[i, k]
