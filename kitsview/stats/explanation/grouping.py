"""Inputs that follow one another, and so should be shuffled together."""

import numpy as np

from kitsview.stats.correlation import ranks
from kitsview.stats.similarity import correlation_matrix, feature_tree, redundancy_groups


def correlated_groups(x: np.ndarray, categories: np.ndarray, least: float) -> np.ndarray:
    """A number from 0 for each column, shared only with those it follows by `least` or more.

    Likeness is the size of the rank correlation. A category follows another input as closely as
    the closest of its levels does.
    """
    if x.shape[1] < 2 or len(x) < 3:
        return np.arange(x.shape[1])
    blocks = [
        np.where(np.isnan(own), np.nan, own == np.unique(own)) if is_category else own
        for own, is_category in zip(x.T[..., None], categories, strict=True)
    ]
    terms = np.hstack(blocks)
    terms[:, np.isnan(terms).all(axis=0)] = 0
    alike = np.abs(np.nan_to_num(correlation_matrix(terms, "spearman")))
    starts = np.cumsum([0, *(block.shape[1] for block in blocks[:-1])])
    alike = np.maximum.reduceat(np.maximum.reduceat(alike, starts), starts, axis=1)
    return redundancy_groups(feature_tree(alike), least) - 1


def with_closest(x: np.ndarray, columns: list[int]) -> list[int]:
    """These columns, and for each the two others that follow it most closely."""
    scores = np.nan_to_num(ranks(x) - ((~np.isnan(x)).sum(axis=0) + 1) / 2)
    scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-9)
    alike = np.abs(scores[:, columns].T @ scores)
    alike[:, columns] = -1
    return list(dict.fromkeys([*columns, *np.argsort(-alike)[:, :2].ravel().tolist()]))
