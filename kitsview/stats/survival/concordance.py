"""Harrell's concordance in n log n steps, for one sample or for many resamples of it."""

import numpy as np

from kitsview.stats.survival.loops import Loop
from kitsview.stats.survival.risk_sets import RiskSets


def concordance(
    time: np.ndarray,
    event: np.ndarray,
    risk: np.ndarray,
    *,
    entry: np.ndarray | None = None,
    strata: np.ndarray | None = None,
) -> float:
    """The share of comparable pairs in which the higher risk has the earlier event.

    An event is compared with the rows of its stratum that are then at risk. Equal risks count one
    half. Censoring at the time of an event comes after it, and two events at one time are not
    compared. With no comparable pair, the result is NaN.
    """
    sets = RiskSets(time, event, entry, strata)
    return float(concordances(sets, risk[None, sets.order], np.ones((1, 1, len(sets.order))))[0, 0])


def concordances(sets: RiskSets, risks: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Models × samples. `risks` is models × rows, and `counts` models × samples × rows.

    Rows follow `sets.order`, and a count says how many copies of that row a sample holds.
    """
    risks = np.ascontiguousarray(risks, float)
    tallies = np.zeros((*counts.shape[:2], 2), np.int64)
    _count_pairs.run(
        2 * counts.size * len(sets.order).bit_length(),
        *sets.arrays,
        risks,
        np.argsort(risks, axis=1),
        np.ascontiguousarray(counts, np.int32),
        tallies,
    )
    with np.errstate(invalid="ignore"):
        return tallies[..., 0] / (2 * tallies[..., 1])


@Loop
def _count_pairs(
    event: np.ndarray,
    first: np.ndarray,
    bounds: np.ndarray,
    late: np.ndarray,
    late_bounds: np.ndarray,
    stratum_end: np.ndarray,
    risks: np.ndarray,
    orders: np.ndarray,
    counts: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """Tallies twice the concordant pairs, and all pairs. A Fenwick tree holds the risk set."""
    size = len(event)
    rank, tree, level = np.empty(size, np.int64), np.zeros(size + 1, np.int64), np.zeros_like(first)
    for model in range(len(risks)):
        order, risk, distinct = orders[model], risks[model], 0
        for place in range(size):
            if place and risk[order[place]] != risk[order[place - 1]]:
                distinct += 1
            rank[order[place]] = distinct
        for sample in range(counts.shape[1]):
            count, at_risk, agreeing, pairs = counts[model, sample], 0, 0, 0
            for s in range(len(bounds) - 2, -1, -1):
                # In turn: those censored join, the events are compared and then join, and those
                # who were not yet at risk in the set before leave.
                for turn in range(4):
                    start, stop = bounds[s], bounds[s + 1]
                    opening = turn == 3 and (s == 0 or stratum_end[s - 1] != stratum_end[s])
                    if opening:
                        stop = stratum_end[s]
                    elif turn == 3:
                        start, stop = late_bounds[s], late_bounds[s + 1]
                    for place in range(start, stop):
                        i = late[place] if turn == 3 and not opening else place
                        copies = int(count[i])
                        if not copies or (first[i] > s if turn == 3 else event[i] == (turn == 0)):
                            continue
                        if turn == 1:
                            below, node = 0, rank[i]
                            while node:
                                below += tree[node]
                                node &= node - 1
                            agreeing += copies * (2 * below + level[rank[i]])
                            pairs += copies * at_risk
                            continue
                        change, node = -copies if turn == 3 else copies, rank[i] + 1
                        at_risk += change
                        level[rank[i]] += change
                        while node <= size:
                            tree[node] += change
                            node += node & -node
            tallies[model, sample, 0], tallies[model, sample, 1] = agreeing, pairs
