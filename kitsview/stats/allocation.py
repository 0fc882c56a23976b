"""Deals rows into parts of given shares, by stratum, keeping each group of rows together."""

from collections.abc import Sequence

import numpy as np


def allocate(
    strata: np.ndarray, groups: np.ndarray, shares: Sequence[float], random: np.random.Generator
) -> np.ndarray:
    """Each row's part. `strata` and `groups` are whole numbers, and `shares` add up to 1.

    Groups are shuffled, lined up by their commonest stratum, and each dealt to the part that lags
    furthest behind its share. What rounding owes a part thus carries into the next stratum.
    """
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    pairs, counts = np.unique(np.column_stack([group_of, strata]), axis=0, return_counts=True)
    ranked = pairs[np.lexsort((counts, pairs[:, 0]))]
    commonest = ranked[np.append(np.diff(ranked[:, 0]) > 0, True), 1]

    open_parts = [part for part, share in enumerate(shares) if share > 0]
    owed = dict.fromkeys(open_parts, 0.0)
    parts = np.empty(len(sizes), int)
    order = np.lexsort((random.permutation(len(sizes)), commonest))
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        for part in open_parts:
            owed[part] += shares[part] * size
        parts[group] = taker = max(open_parts, key=owed.__getitem__)
        owed[taker] -= size
    return parts[group_of]
