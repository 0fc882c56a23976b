"""Values so far from the rest that a slip of the pen or of the unit is likely."""

import numpy as np

_FENCE = 3.0
_FEWEST_VALUES = 10


def gross_outliers(values: np.ndarray) -> np.ndarray:
    """Beyond Tukey's outer fences, three interquartile ranges from the quartiles.

    Sizes and durations have long upper tails by nature, so in a column that is not
    signed a high value must pass the fence of the logarithms too. A short scale has none.
    """
    known = values[np.isfinite(values)]
    if len(np.unique(known)) < _FEWEST_VALUES:
        return np.zeros(len(values), bool)
    low, high = _fences(known)
    if low == high:  # most values are alike, such as zero
        return np.zeros(len(values), bool)
    if np.quantile(known, 0.05) >= 0:
        high = max(high, np.exp(min(_fences(np.log(known[known > 0]))[1], 700)))
    return np.isfinite(values) & ((values < low) | (values > high))


def _fences(values: np.ndarray) -> tuple[float, float]:
    first, third = np.quantile(values, [0.25, 0.75])
    return first - _FENCE * (third - first), third + _FENCE * (third - first)
