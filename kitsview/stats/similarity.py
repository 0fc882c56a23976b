"""How alike the columns of a matrix are, and its rows. NaN marks a gap, which a pair skips."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from kitsview.core.context import Context, Progress, no_progress
from kitsview.stats.correlation import kendall, ranks

Method = Literal["pearson", "spearman", "kendall"]

_FEW_FOR_RERANKING = 2e7
_SINGULAR = 1e-12


def correlation_matrix(
    x: np.ndarray, method: Method, progress: Progress = no_progress
) -> np.ndarray:
    """NaN where two columns share under three rows, or one is constant in those."""
    known = ~np.isnan(x)
    with np.errstate(invalid="ignore", divide="ignore"):
        if method == "kendall":
            matrix = _kendall(x, progress)
        elif method == "spearman" and not known.all() and x.size * x.shape[1] < _FEW_FOR_RERANKING:
            matrix = pd.DataFrame(x).corr("spearman").to_numpy()
        else:
            matrix = _pearson(ranks(x) if method == "spearman" else x, known)
    if not known.all():
        matrix = np.where(known.T @ known.astype(float) < 3, np.nan, matrix)
    matrix = np.clip(matrix, -1, 1)
    np.fill_diagonal(matrix, 1)
    return matrix


def _pearson(x: np.ndarray, known: np.ndarray) -> np.ndarray:
    scores = np.where(known, (x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0), 0)
    if known.all():
        return scores.T @ scores / len(x)
    present = known.astype(float)
    count, sums = present.T @ present, scores.T @ present
    spread = (scores**2).T @ present - sums**2 / count
    spread[spread < _SINGULAR * count] = np.nan
    return (scores.T @ scores - sums * sums.T / count) / np.sqrt(spread * spread.T)


def kendall_seconds(rows: int, columns: int) -> tuple[float, float]:
    """Roughly how long it takes by sorting each pair of columns, and by multiplying signs."""
    by_sorting = columns**2 / 2 * (4e-4 + 2e-7 * rows)
    return by_sorting, rows**2 / 2 * columns * (4e-9 + 2e-11 * columns)


def _kendall(x: np.ndarray, progress: Progress) -> np.ndarray:
    rows, columns = x.shape
    by_sorting, by_signs = kendall_seconds(rows, columns)
    if by_sorting < by_signs:
        matrix = np.eye(columns)
        for i, j in combinations(range(columns), 2):
            progress(i / columns)
            both = ~np.isnan(x[:, i] + x[:, j])
            matrix[i, j] = matrix[j, i] = kendall(x[both, i], x[both, j]).estimate
        return matrix
    ranked, has_gaps = ranks(x).astype(np.float32), np.isnan(x).any()
    agreement, untied = np.zeros((2, columns, columns))
    for first in range(0, rows - 1, 16):
        progress(1 - (1 - first / rows) ** 2)
        steps = [ranked[row + 1 :] - ranked[row] for row in range(first, min(first + 16, rows))]
        signs = np.sign(np.concatenate(steps))
        if has_gaps:
            known = ~np.isnan(signs)
            signs[~known] = 0
            untied += np.abs(signs).T @ known.astype(np.float32)
        agreement += signs.T @ signs
    if not has_gaps:
        untied += np.diag(agreement)[:, None]
    return agreement / np.sqrt(untied * untied.T)


def feature_tree(correlations: np.ndarray) -> np.ndarray:
    """Complete linkage on 1 − |r|, so that every pair below a cut is at least that alike."""
    from scipy.cluster.hierarchy import linkage

    above = correlations[np.triu_indices(len(correlations), 1)]
    return linkage(1 - np.abs(np.nan_to_num(above)), "complete")


def redundancy_groups(tree: np.ndarray, least: float) -> np.ndarray:
    """A number for each feature, which it shares only with those it follows by |r| ≥ `least`."""
    from scipy.cluster.hierarchy import fcluster

    return fcluster(tree, 1 - least, "distance")


@dataclass(frozen=True)
class Inflation:
    """Infinite where a feature is an exact combination of others; NaN with too few rows."""

    vif: np.ndarray
    condition_number: float
    """The ratio of the standardised matrix's largest singular value to its smallest."""


def inflation(scores: np.ndarray) -> Inflation:
    """Of standardised columns without gaps."""
    rows, columns = scores.shape
    if rows <= columns + 1:
        return Inflation(np.full(columns, np.nan), np.nan)
    variances, axes = np.linalg.eigh(scores.T @ scores / (scores[:, 0] @ scores[:, 0]))
    flat = variances < _SINGULAR * variances[-1]
    vif = axes[:, ~flat] ** 2 @ (1 / variances[~flat])
    vif[(axes[:, flat] ** 2).sum(axis=1) > 1e-6] = np.inf
    return Inflation(vif, np.inf if flat.any() else float(np.sqrt(variances[-1] / variances[0])))


def gower(x: np.ndarray, is_category: np.ndarray, context: Context) -> np.ndarray:
    """Distances between rows, in SciPy's condensed order; 1 for two that share no column.

    Each is the mean over the columns of the difference as a share of the range or, for a
    category's whole-number codes, of whether they differ.
    """
    spread = np.fmax.reduce(x) - np.fmin.reduce(x)
    scaled = np.ascontiguousarray(x / np.where(is_category | ~(spread > 0), 1, spread))
    known = (~np.isnan(x)).astype(float)

    def from_row(row: int) -> np.ndarray:
        steps = scaled[row + 1 :] - scaled[row]
        np.fmax(np.abs(steps, out=steps), 0, out=steps)
        steps[:, is_category] = steps[:, is_category] > 0
        return steps.sum(axis=1)

    sums = np.concatenate(context.map(from_row, range(len(x) - 1), "Comparing patients"))
    shared = (known @ known.T)[np.triu_indices(len(x), 1)]
    return np.where(shared > 0, sums / np.maximum(shared, 1), 1)
