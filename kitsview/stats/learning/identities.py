"""Finds a few columns that add up to the outcome, though none tells it alone.

An eGFR before surgery and its change do so, and so do the flags of each histological subtype.
"""

import numpy as np

from kitsview.stats.learning.contract import Target

_UNEXPLAINED = {"number": 1e-4, "classes": 0.05}
"""For a number, no more than rounding leaves. A class is told so well only by flags of itself."""
_MOST_COLUMNS = 12
_CHANCE = 0.001
_LEAST_MEETINGS = 5


def identity(x: np.ndarray, target: Target) -> list[int]:
    """The columns, or none. Gaps are NaN."""
    if target.kind not in _UNEXPLAINED or x.shape[1] < 2:
        return []
    y, bar = target.values[:, None].astype(float), _UNEXPLAINED[target.kind]
    if target.kind == "classes":
        y = (y == np.unique(y)) * 1.0
    elif target.exact is not None:
        x, y = x[target.exact], y[target.exact]

    def holds(columns: list[int]) -> bool:
        rows = np.isfinite(x[:, columns]).all(axis=1)
        is_chance = _evidence(y[rows], len(columns), bar) < len(columns) * np.log(2 * x.shape[1])
        if is_chance or 2 * rows.sum() < len(x):
            return False
        own, truth = _standardised(x[rows][:, columns]), y[rows] - y[rows].mean(axis=0)
        left = truth - own @ np.linalg.lstsq(own, truth, rcond=None)[0]
        return bool((left**2).sum() < bar * (truth**2).sum())

    # Forward selection. `sizes` and `links` are of what the chosen columns leave of each other.
    chosen, terms, basis = [], _standardised(x), np.empty((len(x), 0))
    sizes, links = np.einsum("ij,ij->j", terms, terms), y.T @ terms
    for _ in range(min(_MOST_COLUMNS, *x.shape)):
        gains = (links**2).sum(axis=0) / np.where(sizes > 1e-9, sizes, np.inf)
        if sizes[best := int(gains.argmax())] <= 1e-9:
            break
        chosen.append(best)
        if holds(chosen):
            for column in chosen.copy():
                if len(chosen) > 1 and holds([own for own in chosen if own != column]):
                    chosen.remove(column)
            return sorted({*chosen, *_flags_of_the_same_set(x, chosen)})
        new = (terms[:, best] - basis @ (terms[:, best] @ basis)) / np.sqrt(sizes[best])
        basis, shared = np.column_stack([basis, new]), new @ terms
        sizes, links = sizes - shared**2, links - np.outer(new @ y, shared)
    return []


def _standardised(x: np.ndarray) -> np.ndarray:
    """Centred and of length 1, with gaps at the centre."""
    known = np.isfinite(x)
    means = np.where(known, x, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, x - means, 0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, 1)


def _evidence(y: np.ndarray, columns: int, bar: float) -> float:
    """Minus the log of the chance that given columns of noise fit so well, less a margin."""
    counts = np.unique(y, axis=0, return_counts=True)[1]
    of_few_values = -counts @ np.log(counts / len(y))
    return min(-(len(y) - columns - 1) / 2 * np.log(bar), of_few_values) + np.log(_CHANCE)


def _flags_of_the_same_set(x: np.ndarray, chosen: list[int]) -> list[int]:
    """Those never raised together with a chosen flag, where chance would have them meet."""
    raised = x == 1
    are_flags = (raised | (x == 0) | np.isnan(x)).all(axis=0)
    if not are_flags[chosen].all():
        return []
    taken = raised[:, chosen].any(axis=1)
    would_meet = raised.sum(axis=0) * taken.mean() >= _LEAST_MEETINGS
    return np.flatnonzero(are_flags & would_meet & ~raised[taken].any(axis=0)).tolist()
