"""Filters that keep a few terms, quick enough to run again in every training fold."""

from typing import Literal

import numpy as np

from kitsview.stats.learning.contract import Target

Method = Literal["univariate", "mrmr"]


def select_terms(terms: np.ndarray, target: Target, count: int, method: Method) -> np.ndarray:
    """The places, rising, of the `count` standardised terms that the method likes best.

    Relevance is the correlation with the outcome (for classes, the correlation ratio). Minimum
    redundancy and maximum relevance takes from it a term's mean correlation with those chosen.
    """
    if count >= terms.shape[1]:
        return np.arange(terms.shape[1])
    relevance = np.linalg.norm(_directions(target) @ terms, axis=0) / np.sqrt(len(terms))
    if method == "univariate":
        return np.sort(np.argsort(-relevance, kind="stable")[:count])
    chosen: list[int] = []
    redundancy = np.zeros(terms.shape[1])
    while len(chosen) < count:
        chosen.append(int(np.argmax(relevance - redundancy / max(len(chosen), 1))))
        redundancy += np.abs(terms[:, chosen[-1]] @ terms) / len(terms)
        redundancy[chosen[-1]] = np.inf
    return np.sort(chosen)


def _directions(target: Target) -> np.ndarray:
    """Rows of length 1, at right angles, whose span holds the outcome."""
    if target.kind == "classes":
        outcome = (target.values == np.unique(target.values)[:, None]).astype(float)
    else:
        values = _martingale_residuals(target) if target.kind == "survival" else target.values
        outcome = (values - values.mean())[None]
    return outcome / np.maximum(np.linalg.norm(outcome, axis=1, keepdims=True), 1e-300)


def _martingale_residuals(target: Target) -> np.ndarray:
    """Events seen less events expected, whose product with a term is its log-rank score."""
    assert target.exact is not None
    _, place, leaving = np.unique(target.values, return_inverse=True, return_counts=True)
    hazard = np.bincount(place, target.exact) / np.cumsum(leaving[::-1])[::-1]
    return target.exact - np.cumsum(hazard)[place]
