"""How a predictor's sums over terms change when terms take other values."""

import numpy as np

from kitsview.core.jit import kernel


@kernel
def changed_sums(
    old: np.ndarray,
    new: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    distances: bool,
    running: bool,
    start: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fills mixtures × slots × sums with `start` plus what the terms of each slot change.

    `old`, `new` and `slots` are mixtures × terms, and slot −1 changes nothing. With `running`, a
    slot also holds the changes of those before it.
    """
    width = weights.shape[1]
    for mixture in range(len(sums)):
        own = sums[mixture]
        own[:] = 0.0
        for term in range(len(weights)):
            slot, before, after = slots[mixture, term], old[mixture, term], new[mixture, term]
            if slot < 0 or before == after:
                continue
            offset = (after - before) * (after + before) if distances else 0.0
            slope = (after - before) * (-2.0 if distances else 1.0)
            for place in range(width):
                own[slot, place] += offset + slope * weights[term, place]
        for slot in range(len(own)):
            earlier = own[slot - 1] if running and slot else start[mixture]
            for place in range(width):
                own[slot, place] += earlier[place]
