"""Co-occurrence matrices whose peak slides along the diagonal, as in the method's own study."""

import numpy as np

from kitsview.stats.bsgc.pairs import LEVELS

TOTALS = (50, 2000)
_FIRST_PEAK = 2.0
_CORRELATION = 0.1
"""The study's −0.1 is of a plot whose second axis runs against the rows."""
_SMOOTHING_CELLS = 1.0


def simulated_matrices(
    count: int, shift: float, spread: float, points: int, random: np.random.Generator
) -> np.ndarray:
    """Count × 8 × 8. Each is a smoothed histogram of so many normal points on the lattice, made
    symmetric, scaled to a random total and rounded. `spread` is their variance."""
    covariance = spread * np.array([[1, _CORRELATION], [_CORRELATION, 1]])
    places = np.empty((0, 2), int)
    while len(places) < count * points:
        drawn = random.multivariate_normal([_FIRST_PEAK + shift] * 2, covariance, count * points)
        on_lattice = ((drawn >= 0) & (drawn < LEVELS)).all(axis=1)
        places = np.concatenate([places, drawn[on_lattice].astype(int)])
    level = np.arange(LEVELS)
    blur = np.exp(-0.5 * (np.subtract.outer(level, level) / _SMOOTHING_CELLS) ** 2)
    blur /= blur.sum(axis=1, keepdims=True)
    rows, columns = places[: count * points].T.reshape(2, count, points)
    rates = blur[rows].mT @ blur[columns] / points
    totals = random.integers(*TOTALS, size=(count, 1, 1), endpoint=True)
    return np.rint(totals * (rates + rates.mT) / 2)
