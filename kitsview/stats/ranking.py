"""Methods scored on the same cases: their means, differences and ranks under resampling."""

from dataclasses import dataclass

import numpy as np

_CASES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Means:
    """Of an array whose first axis is the cases. A NaN is left out of its own mean."""

    estimate: np.ndarray
    draws: np.ndarray
    """One mean for each resample, on the first axis."""

    @classmethod
    def resampled(cls, values: np.ndarray, draws: int, seed: int) -> "Means":
        """The same seed draws the same cases, so means from separate calls stay paired."""
        flat, rng = values.reshape(len(values), -1), np.random.default_rng(seed)
        known, filled = np.isfinite(flat).astype(float), np.nan_to_num(flat, posinf=0, neginf=0)
        cases, step, means = len(flat), max(_CASES_AT_ONCE // len(flat), 1), []
        with np.errstate(invalid="ignore", divide="ignore"):
            for first in range(0, draws, step):
                weights = rng.multinomial(
                    cases, np.full(cases, 1 / cases), min(step, draws - first)
                )
                means.append(weights @ filled / (weights @ known))
            estimate = filled.sum(axis=0) / known.sum(axis=0)
        shape = values.shape[1:]
        return cls(estimate.reshape(shape), np.concatenate(means).reshape(draws, *shape))

    def interval(self, cases: int) -> tuple[np.ndarray, np.ndarray]:
        """Hesterberg's expanded percentiles, which stay near 95% on few cases."""
        from scipy.special import ndtr, stdtrit

        if cases < 2:
            return np.full_like(self.estimate, np.nan), np.full_like(self.estimate, np.nan)
        tail = ndtr(np.sqrt(cases / (cases - 1)) * stdtrit(cases - 1, 0.025))
        ordered, known = np.sort(self.draws, axis=0), np.isfinite(self.draws).sum(axis=0)
        places = np.rint(np.multiply.outer([tail, 1 - tail], np.maximum(known - 1, 0))).astype(int)
        lower, upper = np.take_along_axis(ordered, places, axis=0)
        return lower, upper


def ranks(scores: np.ndarray) -> np.ndarray:
    """Along the last axis, from 1 for the highest. Ties share the better rank."""
    return 1 + (scores[..., None, :] > scores[..., :, None] + 1e-12).sum(axis=-1)


def signed_rank_p(differences: np.ndarray) -> float:
    """Wilcoxon's two-sided test. Cases with no difference, or none known, are left out."""
    from scipy.stats import wilcoxon

    differing = differences[np.isfinite(differences) & (differences != 0)]
    return float(wilcoxon(differing).pvalue) if len(differing) else 1.0
