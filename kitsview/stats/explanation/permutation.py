"""How much worse held-out predictions get when inputs are taken from other patients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kitsview.core.context import Context
from kitsview.stats.evaluation.resampling import Draws, Metric, observe, resample, resamples
from kitsview.stats.explanation.mixing import Route
from kitsview.stats.learning.held_out import HeldOut

WITH_INTERVALS = 25
"""Only so many of the most important groups are resampled."""
_DRAWS = 400
_BUDGET = 1.5e9
_MOST_SHUFFLES = 30
"""Over all the repeats."""
_CELLS_AT_ONCE = 4e6
_DIGITS = 11
"""Rounding keeps rows tied whose sums differ only in their order."""


@dataclass(frozen=True)
class Permutation:
    """A loss of performance is positive, whichever way the metric runs."""

    routes: Sequence[Route]
    x: np.ndarray
    held_out: HeldOut
    metric: Metric
    seed: int

    def importance(self, groups: np.ndarray, context: Context) -> np.ndarray:
        """Groups × (estimate, lower, upper). `groups` numbers each input's from 0, or is −1."""
        used = np.unique(np.concatenate([groups[route.mixer.inputs] for route in self.routes]))
        used, found = used[used >= 0], np.zeros((groups.max() + 1, 3))
        picks, plain = self._picks(len(used)), self._with(self.held_out.predictions)
        sign = 1 if self.metric.better == "lower" else -1
        before, kept = observe(self.metric.statistic, plain), {}
        size = max(int(_CELLS_AT_ONCE / (picks.size * plain.predictions.shape[2])), 1)
        for chunk in (used[first : first + size] for first in range(0, len(used), size)):
            for group, own in zip(
                chunk, self._shuffled(groups, chunk, picks, context), strict=True
            ):
                kept[group] = own
                after = observe(self.metric.statistic, self._with(own))
                found[group] = (
                    sign * np.mean(after.reshape(-1, len(before)) - before),
                    np.nan,
                    np.nan,
                )
            best = sorted(kept, key=lambda group: -found[group, 0])[:WITH_INTERVALS]
            kept = {group: kept[group].copy() for group in best}

        weights = resamples(plain.patients, self.seed, _DRAWS)
        draws = resample(self.metric.statistic, plain, weights)

        def interval(group: int) -> np.ndarray:
            after = resample(self.metric.statistic, self._with(kept[group]), weights)
            observed, resampled = (
                own.reshape(-1, len(before), *own.shape[1:]).mean(axis=0)
                for own in (after.observed, after.resampled)
            )
            loss = Draws(observed, resampled, draws.folds) - draws
            return np.sort(sign * loss.interval("any", self.metric.support(plain))[1:])

        for group, own in zip(kept, context.map(interval, list(kept), "Resampling"), strict=True):
            found[group, 1:] = own
        return found

    def _picks(self, groups: int) -> np.ndarray:
        """Shuffles × repeats × rows: each row's donor, which is never itself."""
        repeats, rows = self.held_out.folds.shape
        cost = groups * sum(len(own.rows) * (own.mixer.step_cost + 200) for own in self.routes)
        shuffles = int(np.clip(_BUDGET / (cost + 1), 1, max(_MOST_SHUFFLES // repeats, 1)))
        shuffles = max(min(shuffles, 10_000 // (repeats * rows)), 1)
        rng = np.random.default_rng(self.seed)
        rings = rng.permuted(np.tile(np.arange(rows), (shuffles, repeats, 1)), axis=2)
        picks = np.empty_like(rings)
        np.put_along_axis(picks, rings, np.roll(rings, 1, axis=2), axis=2)
        return picks

    def _shuffled(
        self, groups: np.ndarray, chunk: np.ndarray, picks: np.ndarray, context: Context
    ) -> np.ndarray:
        """The chunk's groups × shuffles × repeats × rows × outputs."""
        plain = self.held_out.predictions
        shuffled = np.tile(plain, (len(chunk), len(picks), 1, 1, 1))
        places = np.where(np.isin(groups, chunk), np.searchsorted(chunk, groups), -1)
        context.map(partial(self._fill, shuffled, places, picks), self.routes, "Shuffling inputs")
        return shuffled

    def _fill(
        self, shuffled: np.ndarray, places: np.ndarray, picks: np.ndarray, route: Route
    ) -> None:
        own = np.setdiff1d(places[route.mixer.inputs], -1)
        groups = np.where(np.isin(places, own), np.searchsorted(own, places), -1)
        for repeat in route.repeats if len(own) else ():
            needed, picked = np.unique(picks[:, repeat, route.rows].T, return_inverse=True)
            picked = picked.reshape(len(route.rows), -1)
            swapped = route.mixer.swap(self.x[route.rows], self.x[needed], picked, groups, len(own))
            shuffled[own[:, None], :, repeat, route.rows] = swapped.transpose(2, 0, 1, 3)

    def _with(self, predictions: np.ndarray) -> HeldOut:
        """Each shuffle's repeats follow the last one's."""
        stacked = predictions.reshape(-1, *predictions.shape[-2:]).round(_DIGITS)
        folds = np.resize(self.held_out.folds, stacked.shape[:2])
        return replace(self.held_out, predictions=stacked, folds=folds)
