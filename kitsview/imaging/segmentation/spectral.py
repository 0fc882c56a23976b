"""Normalised cuts of a graph that joins cells which are near and alike."""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.sparse.linalg import eigsh

from kitsview.core.context import Progress, no_progress
from kitsview.imaging.segmentation.block import Block

MOST_CELLS = 8000
_WEAKEST_LINK = 1e-3
"""Without it, each speck of gas or bone would be a cluster of its own."""
_REACH_IN_SIGMAS = 1.8


def affinities(block: Block, spatial_mm: float, contrast: float) -> sparse.csr_array:
    """The product of a Gaussian of distance and a Gaussian of the difference in value."""
    values = block.values
    numbers = np.arange(values.size).reshape(values.shape)
    starts, ends, weights = [], [], []
    for offset in itertools.product((-1, 0, 1), repeat=3):
        away = float(np.linalg.norm(offset * block.spacing)) / spatial_mm
        if offset > (0, 0, 0) and (away <= _REACH_IN_SIGMAS or np.count_nonzero(offset) == 1):
            here, there = (
                tuple(slice(max(way * n, 0), min(way * n, 0) or None) for n in offset)
                for way in (1, -1)
            )
            alike = np.exp(-0.5 * ((values[here] - values[there]) / contrast) ** 2)
            weights.append((alike + _WEAKEST_LINK).ravel() * np.exp(-0.5 * min(away, 3) ** 2))
            starts.append(numbers[here].ravel())
            ends.append(numbers[there].ravel())
    places = (np.concatenate(starts), np.concatenate(ends))
    half = sparse.csr_array((np.concatenate(weights, dtype=float), places), (values.size,) * 2)
    return half + half.T


def embedding(
    graph: sparse.csr_array, count: int, progress: Progress = no_progress
) -> NDArray[np.float64]:
    """Cells × count: the slowest modes of a walk on the graph, from the constant one up."""
    scale = graph.sum(axis=1) ** -0.5
    normalised = sparse.diags_array(scale) @ graph @ sparse.diags_array(scale)

    def product(vector: NDArray[np.float64]) -> NDArray[np.float64]:
        progress(0.5)
        return normalised @ vector

    operator = sparse.linalg.LinearOperator(graph.shape, product, dtype=float)
    start = np.random.default_rng(0).uniform(0.5, 1.5, len(scale))
    room = min(len(scale), 2 * count + 24)
    vectors = eigsh(operator, count, which="LA", v0=start, ncv=room, tol=1e-5)[1]
    return vectors[:, ::-1] * scale[:, None]


def memberships(modes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Turns the modes so that each is large in one cluster, by a QR decomposition with pivots."""
    pivots = linalg.qr(modes.T, mode="r", pivoting=True)[1][: modes.shape[1]]
    left, _, right = linalg.svd(modes[pivots].T)
    scores = np.abs(modes @ left @ right)
    return scores / scores.sum(axis=1, keepdims=True)
