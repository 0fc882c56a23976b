"""Distances, centres and principal axes of rows, and the measures that follow from them."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]


def principal_scores(values: Floats) -> Floats:
    """The rows on all their principal axes, which keeps every distance in the fewest columns."""
    centred = values - values.mean(axis=0)
    wide = centred.shape[1] >= len(centred)
    squares, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    kept = np.flatnonzero(squares > 1e-12 * squares[-1])[::-1]
    scores = vectors[:, kept] * np.sqrt(squares[kept]) if wide else centred @ vectors[:, kept]
    return scores * np.where((scores**3).sum(axis=0) < 0, -1, 1)


def axes_of(centred: Floats, scores: Floats) -> Floats:
    """The directions that give these principal scores, to place other rows on."""
    return centred.T @ scores / (scores**2).sum(axis=0)


def squared_distances(first: Floats, second: Floats) -> Floats:
    squares = first @ second.T
    squares *= -2
    squares += np.einsum("ij,ij->i", first, first)[:, None]
    squares += np.einsum("ij,ij->i", second, second)
    return np.maximum(squares, 0, out=squares)


def distance_matrix(values: Floats) -> Floats:
    centred = values - values.mean(axis=0)
    distances = squared_distances(centred, centred)
    np.fill_diagonal(distances, 0)
    return np.sqrt(distances, out=distances)


def membership(labels: Labels, k: int) -> Floats:
    """Clusters by rows, of 0 and 1. A row labelled −1 is in none."""
    return (labels == np.arange(k)[:, None]).astype(float)


def centres_of(values: Floats, labels: Labels, k: int) -> Floats:
    members = membership(labels, k)
    return members @ values / np.maximum(members.sum(axis=1, keepdims=True), 1)


def by_size(labels: Labels) -> Labels:
    """Renumbered from 0, the largest cluster first. Of equals, the one met first comes first."""
    _, first, own, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first, -sizes)))[own]


def silhouettes(distances: Floats, labels: Labels) -> Floats:
    """Rousseeuw's width of each row: 0 for one that is alone, NaN if there is one cluster."""
    if not labels.any():
        return np.full(len(labels), np.nan)
    members, rows = membership(labels, labels.max() + 1), np.arange(len(labels))
    sizes, totals = members.sum(axis=1), distances @ members.T
    within = totals[rows, labels] / np.maximum(sizes[labels] - 1, 1)
    totals[rows, labels] = np.inf
    between = (totals / sizes).min(axis=1)
    scale = np.maximum(np.maximum(within, between), np.finfo(float).tiny)
    return np.where(sizes[labels] > 1, (between - within) / scale, 0.0)
