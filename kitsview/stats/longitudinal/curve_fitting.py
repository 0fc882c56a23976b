"""Least-squares growth curves, with the plateau profiled out of the logistic and Gompertz.

Given its plateau, each curve has two parameters: its log volume at time 0, and a rate. Times
run from 0 to 1 and the largest volume is 1. Residuals are of the log volume, or of the volume.
"""

import math

import numpy as np

from kitsview.core.jit import kernel

EXPONENTIAL, LOGISTIC, GOMPERTZ = 0, 1, 2
START, RATE, PLATEAU, SQUARES, LOWER, UPPER, RATE_VARIANCE = range(7)

_GRID = 41
_REACH = (0.0, 14.0, 2000.0)
"""The log plateaus beyond which each curve is at its limit. Gompertz's nears it slowly."""
_FASTEST = 2000.0
_TRIAL_RATES = (0.03, 0.2, 0.8, 2.5, 8.0, 30.0)
_GOLDEN = (3 - math.sqrt(5)) / 2


@kernel
def _curve(model: int, start: float, rate: float, plateau: float, time: float) -> tuple:
    """The log volume, and its derivatives by the start and by the rate."""
    if model == EXPONENTIAL:
        return start + rate * time, 1.0, time
    left = math.exp(-rate * time)
    if model == GOMPERTZ:
        gap = (start - plateau) * left
        return plateau + gap, left, -time * gap
    ratio = math.exp(start - plateau)
    share = left + ratio * (1 - left)
    return start - math.log(share), left / share, time * left * (1 - ratio) / share


@kernel
def _sums(problem: tuple, start: float, rate: float, plateau: float) -> tuple:
    """The sum of squares, and the normal equations of a step in the start and the rate."""
    model, time, value, logged = problem
    squares = by_start = by_rate = ss = sr = rr = 0.0
    for visit in range(len(time)):
        fitted, s, r = _curve(model, start, rate, plateau, time[visit])
        if not logged:
            fitted = math.exp(fitted)
            s, r = s * fitted, r * fitted
        residual = value[visit] - fitted
        squares += residual * residual
        by_start, by_rate = by_start + s * residual, by_rate + r * residual
        ss, sr, rr = ss + s * s, sr + s * r, rr + r * r
    return squares, by_start, by_rate, ss, sr, rr


@kernel
def _descend(problem: tuple, start: float, rate: float, plateau: float, enough: float) -> tuple:
    """Levenberg and Marquardt's steps, until one promises under `enough` of the squares."""
    slowest = -_FASTEST if problem[0] == EXPONENTIAL else 0.0
    here, damping = _sums(problem, start, rate, plateau), 1e-9
    for _ in range(200):
        squares, by_start, by_rate, ss, sr, rr = here
        ss, rr = ss * (1 + damping), rr * (1 + damping) + 1e-300
        change = (ss * by_rate - sr * by_start) / (ss * rr - sr * sr)
        change = min(max(rate + change, slowest), _FASTEST, 4 * abs(rate) + 4) - rate
        shift = (by_start - sr * change) / ss
        if not shift * by_start + change * by_rate > enough * squares + 1e-26:
            break
        there = _sums(problem, start + shift, rate + change, plateau)
        if there[0] < squares:
            start, rate, here, damping = start + shift, rate + change, there, damping / 5
        else:
            damping = max(8 * damping, 0.05)
    return here[0], start, rate


@kernel
def _afresh(problem: tuple, first: float, plateau: float) -> tuple:
    """The best fit at one plateau, from the best of a few rates and from no change at all."""
    gap = first - plateau
    unit = math.exp(-max(gap, 0.0)) if problem[0] == LOGISTIC else 1 / max(abs(gap), 1.0)
    least, best = math.inf, 0.0
    for trial in _TRIAL_RATES:
        squares = _sums(problem, first, trial * unit, plateau)[0]
        if squares < least:
            least, best = squares, trial * unit
    moving = _descend(problem, first, best, plateau, 1e-5)
    level = problem[2].mean() if problem[3] else math.log(problem[2].mean())
    flat = _descend(problem, level, 0.0, plateau, 1e-5)
    return flat if flat[0] < moving[0] else moving


@kernel
def _fit_plateau(problem: tuple, logs: np.ndarray, margin: float, fit: np.ndarray) -> None:
    """Scan the profile, close in on its minimum, and find where it passes `margin` times that."""
    middle, half = (logs.max() + logs.min()) / 2, max((logs.max() - logs.min()) / 2, 1e-3)
    reach = math.asinh(1 + _REACH[problem[0]] / half)
    grid, scan = np.empty(_GRID), np.empty((_GRID, 3))
    lowest = 0
    for place in range(_GRID):
        away = 2 * place / (_GRID - 1) - 1
        grid[place] = middle + half * math.sinh(reach * away * (1 + abs(away)) / 2)
        scan[place, 0], scan[place, 1], scan[place, 2] = _afresh(problem, logs[0], grid[place])
        if scan[place, 0] < scan[lowest, 0]:
            lowest = place

    low, plateau, high = grid[max(lowest - 1, 0)], grid[lowest], grid[min(lowest + 1, _GRID - 1)]
    best = _descend(problem, scan[lowest, 1], scan[lowest, 2], plateau, 1e-12)
    for step in range(30 if low < plateau < high else 0):
        far = high if high - plateau > plateau - low else low
        trial = plateau + _GOLDEN * (far - plateau)
        # A curve that jumps to its plateau has no slope in the rate to lead the search away.
        near = _afresh(problem, logs[0], trial) if step < 8 else best
        found = _descend(problem, near[1], near[2], trial, 1e-12)
        if found[0] < best[0]:
            best, plateau, trial = found, trial, plateau
        low, high = (trial, high) if trial < plateau else (low, trial)
    fit[SQUARES], fit[START], fit[RATE] = best
    fit[PLATEAU] = plateau

    for field, side in ((LOWER, -1), (UPPER, 1)):
        inner, outer, start, rate = plateau, side * math.inf, best[1], best[2]
        for step in range(_GRID):
            place = _GRID - 1 - step if side > 0 else step
            if side * (grid[place] - plateau) <= 0:
                break
            if scan[place, 0] <= margin * best[0] + 1e-20:
                inner, start, rate = grid[place], scan[place, 1], scan[place, 2]
                break
            outer = grid[place]
        for _ in range(14 if math.isfinite(outer) else 0):
            trial = (inner + outer) / 2
            found = _descend(problem, start, rate, trial, 1e-7)
            if found[0] <= margin * best[0]:
                inner, start, rate = trial, found[1], found[2]
            else:
                outer = trial
        fit[field] = outer


@kernel
def _fit_exponential(problem: tuple, logs: np.ndarray, fit: np.ndarray) -> None:
    fit[SQUARES] = math.inf
    for start, rate in ((logs[0], logs[-1] - logs[0]), (0.0, 0.0), (0.0, -8.0), (-8.0, 8.0)):
        found = _descend(problem, start, rate, 0.0, 1e-14)
        if found[0] < fit[SQUARES]:
            fit[SQUARES], fit[START], fit[RATE] = found
    _, _, _, ss, sr, rr = _sums(problem, fit[START], fit[RATE], 0.0)
    fit[RATE_VARIANCE] = ss / (ss * rr - sr * sr)


@kernel
def fit_curves(
    edges: np.ndarray,
    time: np.ndarray,
    value: np.ndarray,
    logs: np.ndarray,
    logged: np.ndarray,
    margin: np.ndarray,
    fits: np.ndarray,
) -> None:
    """Fill `fits`, patients × models × fields. A patient with no `margin` gets the exponential."""
    for patient in range(len(fits)):
        own = slice(edges[patient], edges[patient + 1])
        for model in range(1 if math.isnan(margin[patient]) else 3):
            problem = (model, time[own], value[own], logged[patient])
            if model == EXPONENTIAL:
                _fit_exponential(problem, logs[own], fits[patient, model])
            else:
                _fit_plateau(problem, logs[own], margin[patient], fits[patient, model])


@kernel
def profile(problem: tuple, first: float, plateaus: np.ndarray) -> np.ndarray:
    """The least sum of squares at each log plateau."""
    squares = np.empty(len(plateaus))
    for place in range(len(plateaus)):
        squares[place] = _afresh(problem, first, plateaus[place])[0]
    return squares
