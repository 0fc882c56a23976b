"""ComBat (Johnson, Li and Rabinovic, 2007): takes each batch's shift and spread out of features.

It is fitted to some rows and applied to others, so that it can live inside a training fold.
"""

from dataclasses import dataclass

import numpy as np

from kitsview.stats.collinearity import is_constant

LEAST_IN_A_BATCH = 3
_SETTLED = 1e-8
_MOST_ROUNDS = 200


@dataclass(frozen=True)
class Combat:
    batches: np.ndarray
    """The codes of those that it can correct, rising."""
    mean: np.ndarray
    slopes: np.ndarray
    """Covariates × features: the effects that it preserves."""
    shift: np.ndarray
    """Batches × features, in the features' units."""
    stretch: np.ndarray
    """Batches × features: each batch's SD over the pooled one."""

    def apply(
        self, x: np.ndarray, batch: np.ndarray, covariates: np.ndarray | None = None
    ) -> np.ndarray:
        """Gaps stay gaps, and a row of any other batch stays as it is."""
        known = np.isin(batch, self.batches)
        own = np.searchsorted(self.batches, batch[known])
        expected = self.mean if covariates is None else self.mean + covariates[known] @ self.slopes
        corrected = x.astype(float)
        corrected[known] = (x[known] - expected - self.shift[own]) / self.stretch[own] + expected
        return corrected


def fit_combat(x: np.ndarray, batch: np.ndarray, covariates: np.ndarray | None = None) -> Combat:
    """With parametric priors. `x` may have gaps, and `batch` is NaN where it is unknown.

    Batches under `LEAST_IN_A_BATCH` rows are left alone. So is a feature that does not vary within
    every batch, or that the covariates fix, and with fewer than two batches, everything.
    """
    covariates = np.empty((len(x), 0)) if covariates is None else covariates
    codes, sizes = np.unique(batch[~np.isnan(batch)], return_counts=True)
    codes = codes[sizes >= LEAST_IN_A_BATCH]
    mean, slopes = np.zeros(x.shape[1]), np.zeros((covariates.shape[1], x.shape[1]))
    shift, stretch = np.zeros((len(codes), x.shape[1])), np.ones((len(codes), x.shape[1]))
    rows = np.isin(batch, codes)
    members, x = batch[rows, None] == codes, x[rows]
    varies = np.full(x.shape[1], len(codes) > 1)
    for own in members.T:
        varies &= ~is_constant(np.stack([np.fmin.reduce(x[own]), np.fmax.reduce(x[own])]))
        varies &= ~np.isnan(x[own]).all(axis=0)
    if not varies.any():
        return Combat(codes, mean, slopes, shift, stretch)
    x, design = x[:, varies], np.column_stack([members, covariates[rows]]).astype(float)
    fitted = _least_squares(design, x)
    pooled = np.sqrt(np.nanmean((x - design @ fitted) ** 2, axis=0))
    noisy = pooled > _SETTLED * np.nanstd(x, axis=0)
    varies[np.flatnonzero(varies)] = noisy
    if noisy.any():
        x, fitted, pooled = x[:, noisy], fitted[:, noisy], pooled[noisy]
        mean[varies] = members.mean(axis=0) @ fitted[: len(codes)]
        slopes[:, varies] = fitted[len(codes) :]
        scores = (x - mean[varies] - covariates[rows] @ slopes[:, varies]) / pooled
        for place, own in enumerate(members.T):
            centre, variance = _shrunk(scores[own])
            shift[place, varies], stretch[place, varies] = centre * pooled, np.sqrt(variance)
    return Combat(codes, mean, slopes, shift, stretch)


def share_explained(x: np.ndarray, batch: np.ndarray) -> np.ndarray:
    """Of each feature's variance, the share that lies between batches. It is 0 for a constant."""
    x, batch = x[batch >= 0], batch[batch >= 0]
    known, members = ~np.isnan(x), (np.unique(batch)[:, None] == batch).astype(float)
    centred = np.where(known, x - np.nansum(x, axis=0) / np.maximum(known.sum(axis=0), 1), 0)
    between = np.sum((members @ centred) ** 2 / np.maximum(members @ known, 1), axis=0)
    total = np.sum(centred**2, axis=0)
    return between / np.where(total > 1e-20 * np.nansum(x**2, axis=0), total, np.inf)


def _least_squares(design: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Each feature on the rows that have it."""
    known = ~np.isnan(x)
    alike: dict[bytes, list[int]] = {}
    for place, rows in enumerate(known.T):
        alike.setdefault(rows.tobytes(), []).append(place)
    fitted = np.empty((design.shape[1], x.shape[1]))
    for places in alike.values():
        rows = known[:, places[0]]
        fitted[:, places] = np.linalg.pinv(design[rows]) @ x[rows][:, places]
    return fitted


def _shrunk(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One batch's means and variances, drawn towards what its features have in common."""
    count = np.count_nonzero(~np.isnan(scores), axis=0)
    means, variances = np.nanmean(scores, axis=0), np.nanvar(scores, axis=0, ddof=1)
    if scores.shape[1] < 2 or is_constant(variances[:, None])[0]:
        return means, variances
    weight = count * means.var(ddof=1)
    typical, scatter = variances.mean(), variances.var(ddof=1)
    shape, scale = 2 + typical**2 / scatter, typical + typical**3 / scatter
    variance = variances
    for _ in range(_MOST_ROUNDS):
        centre = (weight * means + variance * means.mean()) / (weight + variance)
        squares = (count - 1) * variances + count * (means - centre) ** 2
        earlier, variance = variance, (squares / 2 + scale) / (count / 2 + shape - 1)
        if np.abs(variance / earlier - 1).max() < _SETTLED:
            break
    return centre, variance
