"""Intervals for any statistic of held-out predictions, from resamples of patients.

A resample is a column of weights, so one call scores thousands. Each repeat of a cross-validation
is scored alone and the scores are averaged: averaged predictions would be an ensemble's.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kitsview.core.properties import cached_property
from kitsview.stats.distributions import Z_95
from kitsview.stats.learning.held_out import HeldOut

Statistic = Callable[[HeldOut, np.ndarray], np.ndarray]
"""From weights, rows × draws, to repeats × draws or repeats × points × draws. NaN if undefined."""
Scale = Literal["share", "positive", "at most one", "any"]

DRAWS = 2000
_FEWEST_DRAWS = 200
_MOST_WEIGHTS = 2_000_000
_WEIGHTS_AT_ONCE = 200_000


def resamples(patients: np.ndarray, seed: int = 0, draws: int = DRAWS) -> np.ndarray:
    """Rows × draws: how often each row's patient was drawn.

    Only the spread of the draws is used, which a few hundred settle, so a large table gets fewer.
    """
    draws = min(draws, max(_MOST_WEIGHTS // len(patients), _FEWEST_DRAWS))
    known, own = np.unique(patients, return_inverse=True)
    drawn = np.random.default_rng(seed).integers(len(known), size=(len(known), draws))
    counts = np.bincount((drawn * draws + np.arange(draws)).ravel(), minlength=drawn.size)
    return counts.astype(np.uint8).reshape(drawn.shape)[own]


@dataclass(frozen=True)
class Draws:
    """A statistic in the data and in each resample. Subtracting two pairs them."""

    observed: np.ndarray
    """Repeats, or repeats × points."""
    resampled: np.ndarray
    """The same × draws."""
    folds: int
    """1 for a test set."""

    def __sub__(self, other: "Draws") -> "Draws":
        return Draws(self.observed - other.observed, self.resampled - other.resampled, self.folds)

    def __getitem__(self, point: int) -> "Draws":
        return Draws(self.observed[:, point], self.resampled[:, point], self.folds)

    def of(self, function: Callable[[np.ndarray], np.ndarray]) -> "Draws":
        """A statistic that follows from this one. The function keeps the first and last axes."""
        with np.errstate(all="ignore"):
            observed = function(self.observed[..., None])[..., 0]
            return Draws(observed, function(self.resampled), self.folds)

    @cached_property
    def estimate(self) -> np.ndarray:
        return _mean(self.observed, 0)

    @cached_property
    def variance(self) -> np.ndarray:
        """Over the resamples in which it is defined."""
        return widened_variance(self.resampled - _mean(self.resampled, -1)[..., None], self.folds)

    def interval(
        self,
        scale: Scale = "any",
        support: float | np.ndarray = math.inf,
        chance: float | None = None,
    ) -> np.ndarray:
        """The estimate and its 95% bounds, along the first axis.

        `support` is the number of patients on whom it mostly rests, such as the rarer class.
        `chance` is what a model that knows nothing scores. Cross-validation cannot show one to be
        worse: where the data hold no trend, each fold leans against its own training rows.
        """
        bounds = self._bounds(scale, support)
        if chance is not None and self.folds > 1:
            bounds[2] = np.maximum(bounds[2], chance)
        return bounds

    def joint_widening(self) -> float:
        """How much wider a curve's band must be to hold at all its points at once."""
        averaged = _mean(self.resampled, 0)
        centred = averaged - _mean(averaged, -1)[:, None]
        spread = np.sqrt(_mean(centred**2, -1))[:, None]
        worst = np.nan_to_num(np.abs(centred) / np.where(spread > 1e-12, spread, np.inf)).max(
            axis=0
        )
        return max(float(np.quantile(worst, 0.95)) / Z_95, 1.0)

    def _bounds(self, scale: Scale, support: float | np.ndarray) -> np.ndarray:
        estimate, variance = self.estimate, self.variance
        with np.errstate(all="ignore"):
            if scale == "share":
                return np.array([estimate, *_share_bounds(estimate, variance, support)])
            error = np.where(support > 1, critical_value(support) * np.sqrt(variance), np.nan)
            reach = np.array([np.zeros_like(error), -error, error])
            if scale == "positive":
                return estimate * np.exp(reach / np.where(estimate > 0, estimate, np.inf))
            if scale == "at most one":
                gap = 1 - estimate
                return 1 - gap * np.exp(-reach / np.where(gap > 0, gap, np.inf))
            return estimate + reach


def widened_variance(errors: np.ndarray, folds: int) -> np.ndarray:
    """The mean square of repeats × … × errors, averaged over repeats that share training rows.

    Each patient helps to predict the others and is predicted by them. The errors show one of
    those two ways, so the part of the variance that comes from training counts twice. That
    part is K − 1 times what a new split into K folds changes, and at most the whole.
    """
    averaged = _mean(errors, 0)
    variance, repeats = _mean(averaged**2, -1), len(errors)
    if folds == 1:
        return variance
    if repeats == 1:
        return 2 * variance
    between = _mean(_mean((errors - averaged) ** 2, -1), 0) * repeats / (repeats - 1)
    return variance + np.minimum((folds - 1) * between, variance)


def fold_count(held_out: HeldOut) -> int:
    """1 for a test set."""
    return max(int(held_out.folds.max()) + 1, 2) if held_out.cross_validated else 1


def resample(statistic: Statistic, held_out: HeldOut, weights: np.ndarray) -> Draws:
    rows, draws = weights.shape
    step = max(_WEIGHTS_AT_ONCE // rows, 100)
    with np.errstate(all="ignore"):
        parts = [
            statistic(held_out, weights[:, start : start + step].astype(float))
            for start in range(0, draws, step)
        ]
    observed = observe(statistic, held_out)
    return Draws(observed, np.concatenate(parts, axis=-1), fold_count(held_out))


def observe(statistic: Statistic, held_out: HeldOut) -> np.ndarray:
    """Its value in each repeat, with every row counted once."""
    with np.errstate(all="ignore"):
        return statistic(held_out, np.ones((len(held_out.patients), 1)))[..., 0]


@dataclass(frozen=True)
class Metric:
    title: str
    statistic: Statistic
    scale: Scale
    support: Callable[[HeldOut], float]
    """See `Draws.interval`."""
    better: Literal["higher", "lower"] | None = None
    in_units: bool = False
    """It has the outcome's unit."""
    chance: float | None = None
    """See `Draws.interval`."""
    compared: bool = True
    """Models' differences in it are tabulated, if one way is better."""

    def value(self, held_out: HeldOut) -> float:
        """The estimate alone."""
        return float(_mean(observe(self.statistic, held_out), 0))

    def interval(self, held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
        draws = resample(self.statistic, held_out, weights)
        return draws.interval(self.scale, self.support(held_out), self.chance)


def critical_value(support: float | np.ndarray) -> np.ndarray:
    """Student's 97.5th percentile with `support` − 1 degrees of freedom, by Fisher's series."""
    z, df = Z_95, np.maximum(support - 1, 3)
    return z + (z**3 + z) / (4 * df) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * df**2)


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of any leading axes × rows, in each resample."""
    sums = values.reshape(-1, len(weights)) @ weights
    return sums.reshape(*values.shape[:-1], -1) / weights.sum(axis=0)


def patient_count(held_out: HeldOut, rows: np.ndarray | slice = slice(None)) -> int:
    return int(np.count_nonzero(np.bincount(held_out.patients[rows])))


def only_rows(held_out: HeldOut, rows: np.ndarray) -> HeldOut:
    """A subgroup. Its weights are the same rows of the whole's."""
    return replace(
        held_out,
        target=held_out.target[rows],
        patients=held_out.patients[rows],
        predictions=held_out.predictions[:, rows],
        folds=held_out.folds[:, rows],
        cuts=held_out.cuts[:, rows],
        margins=held_out.margins[:, rows],
    )


def _share_bounds(
    share: np.ndarray, variance: np.ndarray, support: float | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's, for as many trials as would give this variance."""
    share, z2 = np.clip(share, 0, 1), critical_value(support) ** 2
    pull = np.nan_to_num(z2 * variance / (share * (1 - share)), posinf=0)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    lower, upper = ((share + pull / 2 + sign * reach) / (1 + pull) for sign in (-1, 1))
    # No resample holds a kind of patient that the data lack, such as a miss among 18 hits.
    fixed = (variance < 1e-20) & (share * (1 - share) > 1e-12)
    unseen = np.where(fixed, 0, Z_95**2 / (support + Z_95**2))
    return np.minimum(lower, share * (1 - unseen)), np.maximum(upper, share + (1 - share) * unseen)


def _mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Of the finite values; NaN, without a warning, where there are none."""
    if np.isfinite(quick := values.mean(axis)).all():
        return quick
    finite = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.where(finite, values, 0).sum(axis) / finite.sum(axis)
