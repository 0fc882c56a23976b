"""Which columns of a design matrix add nothing to a model that has a baseline."""

import numpy as np

_ROUNDING = 1e-12
_UNEXPLAINED = 1e-6


def is_constant(matrix: np.ndarray) -> np.ndarray:
    """For each column, whether its values differ by no more than rounding."""
    return np.ptp(matrix, axis=0) <= _ROUNDING * np.abs(matrix).max(axis=0)


def is_collinear(matrix: np.ndarray) -> np.ndarray:
    """For each column, whether it varies, but only as a combination of the columns before it."""
    collinear = np.zeros(matrix.shape[1], dtype=bool)
    basis = np.empty(matrix.shape[::-1])
    found = 0
    for index in np.flatnonzero(~is_constant(matrix)):
        rest = unit_vector(matrix[:, index])
        for _ in range(2):  # the second pass removes what rounding left of the first
            rest -= (basis[:found] @ rest) @ basis[:found]
        length = np.linalg.norm(rest)
        if length < _UNEXPLAINED:
            collinear[index] = True
        else:
            basis[found] = rest / length
            found += 1
    return collinear


def unit_vector(values: np.ndarray) -> np.ndarray:
    """Values that vary, centred and scaled to length 1."""
    centred = values - values.mean()
    centred /= np.abs(centred).max()  # so that squares neither overflow nor vanish
    return centred / np.linalg.norm(centred)
