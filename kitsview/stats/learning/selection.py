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
    elif target.kind == "survival" and target.exact is not None:
        from kitsview.stats.survival.risk_groups import log_rank_scores

        outcome = log_rank_scores(target.values, target.exact, target.entry)[None]
    else:
        outcome = (target.values - target.values.mean())[None]
    return outcome / np.maximum(np.linalg.norm(outcome, axis=1, keepdims=True), 1e-300)
