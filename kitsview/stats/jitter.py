"""Numbers that are spread like random ones, but more evenly, and need no seed."""

import numpy as np


def evenly(count: int) -> np.ndarray:
    """Between 0 and 1, in steps of the golden ratio."""
    return (0.5 + np.arange(count) * (5**0.5 - 1) / 2) % 1
