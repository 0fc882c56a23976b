"""Natural cubic splines: cubic between their knots, and straight beyond the outer two."""

import numpy as np

_OUTER_QUANTILES = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05, 7: 0.025}


def spline_knots(values: np.ndarray, count: int) -> tuple[float, ...]:
    """At Harrell's quantiles. Tied values can leave fewer than `count`."""
    outer = _OUTER_QUANTILES[count]
    return tuple(np.unique(np.quantile(values, np.linspace(outer, 1 - outer, count))).tolist())


def spline_basis(values: np.ndarray, knots: tuple[float, ...]) -> np.ndarray:
    """Rows × (knots − 1). The first column is the values, so the rest measure only the bend."""
    at = np.array(knots)
    cubes = np.maximum((values[:, None] - at) / (at[-1] - at[0]), 0) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (at[-1] - at[:-1])
    bends = (slopes[:, :-1] - slopes[:, -1:]) * (at[-1] - at[:-2]) * (at[-1] - at[0])
    return np.column_stack([values, bends])
