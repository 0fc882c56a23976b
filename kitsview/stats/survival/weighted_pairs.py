"""Concordance with a weight on each event, for many resamples side by side."""

import numpy as np

from kitsview.core.jit import kernel


@kernel
def count_pairs(
    rank: np.ndarray,
    emphasis: np.ndarray,
    moment: np.ndarray,
    rows: np.ndarray,
    sign: np.ndarray,
    weights: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """Add to `tallies`, 2 × draws, the pairs that are in order and all that can be compared.

    `rows` picks lines of `weights`, the latest `moment` first, and the other arrays follow it. A
    row with an `emphasis` is compared with those of later moments. A Fenwick tree holds them by
    their `rank` of risk, so the work is n log n. A row that entered late comes again at its entry,
    with a `sign` of −1, which takes it out of the earlier comparisons.
    """
    size, draws = len(rows), weights.shape[1]
    tree, level = np.zeros((size + 1, draws)), np.zeros((size, draws))
    later, below, joined = np.zeros(draws), np.empty(draws), 0
    for i in range(size):
        if emphasis[i] == 0:
            continue
        while moment[joined] > moment[i]:
            own, equal, node = weights[rows[joined]], level[rank[joined]], rank[joined] + 1
            change = sign[joined]
            for d in range(draws):
                later[d] += change * own[d]
                equal[d] += change * own[d]
            while node <= size:
                branch = tree[node]
                for d in range(draws):
                    branch[d] += change * own[d]
                node += node & -node
            joined += 1
        own, equal, node = weights[rows[i]], level[rank[i]], rank[i]
        for d in range(draws):
            below[d] = equal[d] / 2
        while node:
            branch = tree[node]
            for d in range(draws):
                below[d] += branch[d]
            node &= node - 1
        for d in range(draws):
            tallies[0, d] += emphasis[i] * own[d] * below[d]
            tallies[1, d] += emphasis[i] * own[d] * later[d]
