"""The methods' scores side by side: means, paired differences and how firm the ranking is."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd

from kitsview.core.properties import cached_property
from kitsview.stats.evaluation.comparison import holm
from kitsview.stats.ranking import Means, ranks, signed_rank_p

METRICS = (
    "dice",
    "surface_dice",
    "hd95_mm",
    "sensitivity",
    "precision",
    "volume_change_percent",
    "volume_error_cm3",
)
RANKED = METRICS[:2]
_DRAWS = 2000


@dataclass(frozen=True, eq=False)
class League:
    scores: pd.DataFrame
    """A row for each method, case and region."""
    seed: int

    @cached_property
    def methods(self) -> list[str]:
        return self.scores["method"].unique().tolist()

    @cached_property
    def regions(self) -> list[str]:
        return self.scores["region"].unique().tolist()

    @cached_property
    def _values(self) -> np.ndarray:
        """Cases × regions × metrics × methods."""
        keys = ["case", "region", "method"]
        levels = [self.scores["case"].unique().tolist(), self.regions, self.methods]
        full = self.scores.set_index(keys).reindex(pd.MultiIndex.from_product(levels))
        values = full[list(METRICS)].to_numpy(float).reshape(*map(len, levels), len(METRICS))
        return values.swapaxes(2, 3)

    @cached_property
    def _means(self) -> Means:
        return Means.resampled(self._values, _DRAWS, self.seed)

    def means(self) -> pd.DataFrame:
        keys = product(self.regions, METRICS, self.methods)
        table = pd.DataFrame(keys, columns=["region", "metric", "method"])
        return table.assign(**_estimates(self._means, self._values))

    def differences(self) -> pd.DataFrame:
        """Of every pair of methods, with p adjusted over the pairs."""
        first, second = np.array([*combinations(range(len(self.methods)), 2)]).T
        ranked = self._values[:, :, : len(RANKED)]
        gaps = ranked[..., first] - ranked[..., second]
        pairs = [(self.methods[a], self.methods[b]) for a, b in zip(first, second, strict=True)]
        table = pd.DataFrame(
            [(*key, *pair) for *key, pair in product(self.regions, RANKED, pairs)],
            columns=["region", "metric", "method", "other"],
        )
        p = np.apply_along_axis(signed_rank_p, 0, gaps)
        estimates = _estimates(Means.resampled(gaps, _DRAWS, self.seed), gaps)
        estimates["difference"] = estimates.pop("mean")
        order = ["difference", "lower", "upper", "cases"]
        adjusted = np.apply_along_axis(holm, -1, p).ravel()
        return table.assign(**{name: estimates[name] for name in order}, p_holm=adjusted)

    @cached_property
    def rank_shares(self) -> np.ndarray:
        """Methods × ranks: the share of the resamples in which each took each."""
        drawn = self._ranks(self._means.draws)
        return (drawn[:, :, None] == 1 + np.arange(len(self.methods))).mean(axis=0)

    def ranking(self) -> pd.DataFrame:
        overall = np.nanmean(self._means.estimate[:, : len(RANKED)], axis=0)
        reached = self.rank_shares.cumsum(axis=1)
        table = pd.DataFrame(
            {
                "method": self.methods,
                "place": self._ranks(self._means.estimate),
                **dict(zip(RANKED, overall, strict=True)),
                "first_percent": 100 * self.rank_shares[:, 0],
                "best_place": 1 + (reached <= 0.025).sum(axis=1),
                "worst_place": 1 + (reached < 0.975).sum(axis=1),
            }
        )
        return table.sort_values("place", kind="stable", ignore_index=True)

    def _ranks(self, means: np.ndarray) -> np.ndarray:
        """As KiTS does: by Dice and by surface Dice over the regions, then by the mean of the two.

        A tie goes to the better Dice in the last region, which on KiTS is the tumour.
        """
        means = np.nan_to_num(means)
        mean_rank = ranks(means[..., : len(RANKED), :].mean(axis=-3)).mean(axis=-2)
        return ranks(means[..., -1, 0, :] / 4 - mean_rank)


def _estimates(means: Means, values: np.ndarray) -> dict[str, np.ndarray]:
    lower, upper = means.interval(len(values))
    return {
        "mean": means.estimate.ravel(),
        "lower": lower.ravel(),
        "upper": upper.ravel(),
        "cases": np.isfinite(values).sum(axis=0).ravel(),
    }
