"""Each patient's exponential, logistic and Gompertz curves, in the data's own units."""

import math
from dataclasses import dataclass

import numpy as np

from kitsview.core.context import Progress, no_progress

MODELS = ("exponential", "logistic", "gompertz")
PLATEAU_RANGE = 1000.0
"""A bound further than this factor from all of a patient's volumes is no bound."""
_PARAMETERS = np.array([2, 3, 3])
_EXACT = 1e-6
_BATCH = 500


def log_curve(
    model: str, start: float, rate: float, plateau: float, time: np.ndarray
) -> np.ndarray:
    """The log volume. The start and the plateau are log volumes too."""
    if model == "exponential":
        return start + rate * time
    if model == "gompertz":
        return plateau + (start - plateau) * np.exp(-rate * time)
    return start - np.log(np.exp(-rate * time) - np.exp(start - plateau) * np.expm1(-rate * time))


def relative_growth(model: str, rate: float, plateau: float, log_volume: np.ndarray) -> np.ndarray:
    """The slope of the log volume, at that volume."""
    if model == "exponential":
        return rate + np.zeros_like(log_volume)
    return rate * (plateau - log_volume if model == "gompertz" else -np.expm1(log_volume - plateau))


def time_to_reach(
    model: str, start: float, rate: float, plateau: float, log_volume: np.ndarray
) -> np.ndarray:
    """The inverse of `log_curve`, for volumes below the plateau."""
    if model == "exponential":
        return (log_volume - start) / rate
    if model == "gompertz":
        return np.log((plateau - start) / (plateau - log_volume)) / rate
    return np.log(np.expm1(plateau - start) / np.expm1(plateau - log_volume)) / rate


@dataclass(frozen=True)
class GrowthFits:
    """Patients × models, NaN where there is no fit. Time counts from a patient's first scan."""

    start: np.ndarray
    rate: np.ndarray
    plateau: np.ndarray
    plateau_lower: np.ndarray
    plateau_upper: np.ndarray
    """The log plateau's 95% profile-likelihood bounds; infinite where the data set none."""
    squares: np.ndarray
    exact: np.ndarray
    """True where nothing is left over to measure a likelihood by."""
    aicc: np.ndarray
    rate_margin: np.ndarray
    """By patient, half the 95% interval of the exponential's rate."""
    profile_limit: np.ndarray
    """By patient, the profile t at the plateau's bounds."""
    logged: np.ndarray
    """By patient, whether the residuals are of the log volume."""

    @property
    def identified(self) -> np.ndarray:
        return np.isfinite(self.plateau_lower) & np.isfinite(self.plateau_upper)

    @property
    def weights(self) -> np.ndarray:
        """Akaike's, for patients in whom all three models can be compared."""
        support = np.exp((self.aicc.min(axis=1, keepdims=True) - self.aicc) / 2)
        return support / support.sum(axis=1, keepdims=True)

    def growth_at(self, times: np.ndarray) -> np.ndarray:
        """The slope of each curve's log volume, at one time for each patient."""
        parts = zip(MODELS, self.start.T, self.rate.T, self.plateau.T, strict=True)
        slopes = [
            relative_growth(model, rate, plateau, log_curve(model, start, rate, plateau, times))
            for model, start, rate, plateau in parts
        ]
        return np.column_stack(slopes)


def fit_growth(
    patient: np.ndarray,
    time: np.ndarray,
    volume: np.ndarray,
    log: bool = True,
    progress: Progress = no_progress,
) -> GrowthFits:
    """Scans are in order of patient, from 0, and then of time. Each has two times and a volume.

    With `log`, residuals are of the log volume, except in a patient who has a volume of 0.
    """
    from scipy.special import stdtrit

    from kitsview.stats.longitudinal import curve_fitting as fitting

    scans = _Scaled(patient, time, volume, log)
    count = np.diff(scans.edges)
    distinct = np.bincount(patient, np.diff(scans.time, prepend=1) != 0)
    spare = np.where(count[:, None] > _PARAMETERS, count[:, None] - _PARAMETERS, np.nan)
    quantile = stdtrit(spare, 0.975)
    margin = np.where(distinct > 2, 1 + quantile[:, 1] ** 2 / spare[:, 1], np.nan)
    fits = np.full((len(count), len(MODELS), fitting.RATE_VARIANCE + 1), np.nan)
    for first in range(0, len(count), _BATCH):
        progress(first / len(count))
        part, edges = slice(first, first + _BATCH), scans.edges[first : first + _BATCH + 1]
        data = scans.time, scans.value, scans.logs
        fitting.fit_curves(edges, *data, scans.logged[part], margin[part], fits[part])
    start, rate, plateau, squares, lower, upper, rate_variance = fits.transpose(2, 0, 1)

    # A tumour seen only at its first scan, or only at its last, is fitted ever better by a faster
    # rate, so its rate is infinite.
    endless = squares[:, 0] >= scans.squares_of_a_jump() * (1 - 1e-9) - 1e-12
    rate[endless, 0] = np.copysign(np.inf, rate[endless, 0])
    start[endless, 0] = rate_variance[endless, 0] = np.nan
    far = math.log(PLATEAU_RANGE)
    lower[lower < np.minimum.reduceat(scans.logs, scans.edges[:-1])[:, None] - far] = -np.inf
    upper[upper > far] = np.inf

    n, size = count[:, None], np.log(scans.largest)[:, None]
    unit = np.where(scans.logged, 1, scans.largest)[:, None]
    variance = np.maximum(squares / n, _EXACT**2) * unit**2
    estimated = _PARAMETERS + 1  # the residual variance counts too
    penalty = 2 * estimated * n / np.where(spare > 2, spare - 2, np.nan)
    rate_error = np.sqrt(np.abs(rate_variance[:, 0]) * squares[:, 0] / spare[:, 0])
    return GrowthFits(
        start=start + size,
        rate=rate / scans.span[:, None],
        plateau=plateau + size,
        plateau_lower=lower + size,
        plateau_upper=upper + size,
        squares=squares * unit**2,
        exact=squares / n < _EXACT**2,
        aicc=n * (np.log(2 * math.pi * variance) + 1) + penalty,
        rate_margin=quantile[:, 0] * rate_error / scans.span,
        profile_limit=quantile[:, 1],
        logged=scans.logged,
    )


def plateau_profile(
    model: str, time: np.ndarray, volume: np.ndarray, log: bool, plateaus: np.ndarray
) -> np.ndarray:
    """One patient's least sum of squares at each of these log plateaus."""
    from kitsview.stats.longitudinal.curve_fitting import profile

    scans = _Scaled(np.zeros(len(time), int), time, volume, log)
    problem = MODELS.index(model), scans.time, scans.value, scans.logged[0]
    squares = profile(problem, scans.logs[0], plateaus - math.log(scans.largest[0]))
    return squares * (1 if scans.logged[0] else scans.largest[0] ** 2)


def doubling_times(rate: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """From rates and their bounds, the times and theirs. A negative one is a halving time.

    Where the rate may be zero the tumour may never double, and the outer bound is infinite.
    """
    sign = np.where(rate < 0, -1, 1)
    with np.errstate(divide="ignore"):
        return sign * math.log(2) / np.abs(np.maximum(sign * np.array([rate, upper, lower]), 0))


def median_interval(values: np.ndarray) -> np.ndarray:
    """The median, and the order statistics that hold it with at least 95% confidence."""
    from scipy.special import bdtr

    ordered = np.sort(values)
    rank = int((bdtr(np.arange(len(values)), len(values), 0.5) <= 0.025).sum())
    bounds = ordered[[rank - 1, -rank]] if rank else [np.nan, np.nan]
    with np.errstate(invalid="ignore"):
        return np.array([np.median(ordered), *bounds])


class _Scaled:
    """Each patient's scans, with times from 0 to 1 and volumes up to 1."""

    def __init__(self, patient: np.ndarray, time: np.ndarray, volume: np.ndarray, log: bool):
        self.edges = np.searchsorted(patient, np.arange(patient[-1] + 2))
        firsts = self.edges[:-1]
        self.span = time[self.edges[1:] - 1] - time[firsts]
        self.time = (time - time[firsts][patient]) / self.span[patient]
        self.largest = np.maximum.reduceat(volume, firsts)
        share = volume / self.largest[patient]
        self.logged = log & (np.minimum.reduceat(share, firsts) > 0)
        least = np.minimum.reduceat(np.where(share > 0, share, 1), firsts)
        self.logs = np.log(np.where(share > 0, share, least[patient] / 10))  # for first guesses
        self.value = np.where(self.logged[patient], self.logs, share)

    def squares_of_a_jump(self) -> np.ndarray:
        """Of a curve that is zero at all times but the first, or all but the last."""

        def total(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(values, self.edges[:-1], dtype=float)

        ends = [total(self.value * at) ** 2 / total(at) for at in (self.time == 0, self.time == 1)]
        return np.where(self.logged, np.inf, total(self.value**2) - np.maximum(*ends))
