"""What trees predict for mixtures of two rows, without following each mixture from the root.

`nodes` is the term, threshold and left child of each, as in `Trees`.
"""

import numpy as np

from kitsview.core.jit import count_ones, kernel, trailing_zeros

Nodes = tuple[np.ndarray, np.ndarray, np.ndarray]
WORD = 64
"""The most background rows in one call of `add_shapley`, and more than any tree's depth."""


@kernel
def add_swaps(
    own: np.ndarray,
    donors: np.ndarray,
    picks: np.ndarray,
    groups: np.ndarray,
    roots: np.ndarray,
    nodes: Nodes,
    values: np.ndarray,
    changes: np.ndarray,
) -> None:
    """To rows × picks × groups × outputs: what taking one group of terms from a donor changes."""
    term, threshold, left = nodes
    path = np.empty(WORD, np.int64)
    settled, visit = np.zeros((picks.shape[1], changes.shape[2]), np.int64), 0
    for root in roots:
        for row in range(len(own)):
            depth, leaf, visit = 0, np.int64(root), visit + 1
            while left[leaf] != leaf:
                path[depth], depth = leaf, depth + 1
                leaf = np.int64(left[leaf]) + (own[row, term[leaf]] > threshold[leaf])
            for fork in path[:depth]:
                group, above = groups[term[fork]], own[row, term[fork]] > threshold[fork]
                for pick in range(picks.shape[1] if group >= 0 else 0):
                    donor = picks[row, pick]
                    if settled[pick, group] == visit or above == (
                        donors[donor, term[fork]] > threshold[fork]
                    ):
                        continue
                    settled[pick, group], node = visit, np.int64(left[fork]) + (not above)
                    while left[node] != node:
                        at = term[node]
                        value = donors[donor, at] if groups[at] == group else own[row, at]
                        node = np.int64(left[node]) + (value > threshold[node])
                    for output in range(values.shape[1]):
                        changes[row, pick, group, output] += (
                            values[node, output] - values[leaf, output]
                        )


@kernel
def add_steps(
    own: np.ndarray,
    starts: np.ndarray,
    turns: np.ndarray,
    roots: np.ndarray,
    nodes: Nodes,
    values: np.ndarray,
    changes: np.ndarray,
) -> None:
    """To rows × paths × steps × outputs: the change in the total at each step of a walk.

    A term takes the row's own value from its step in `turns` onwards.
    """
    term, threshold, left = nodes
    stack = np.empty((WORD, 3), np.int64)
    for row in range(len(own)):
        for path in range(len(starts)):
            for root in roots:
                stack[0, 0], stack[0, 1], stack[0, 2], size = root, 0, changes.shape[2], 1
                while size:
                    size -= 1
                    node, first, end = stack[size, 0], stack[size, 1], stack[size, 2]
                    while left[node] != node:
                        at, turn = term[node], turns[path, term[node]]
                        before = np.int64(left[node]) + (starts[path, at] > threshold[node])
                        after = np.int64(left[node]) + (own[row, at] > threshold[node])
                        if before != after and first < turn < end:
                            stack[size, 0], stack[size, 1], stack[size, 2] = after, turn, end
                            size, end = size + 1, turn
                        node = after if turn <= first else before
                    for output in range(values.shape[1]):
                        changes[row, path, first, output] += values[node, output]
                        if end < changes.shape[2]:
                            changes[row, path, end, output] -= values[node, output]


@kernel
def add_shapley(
    columns: np.ndarray,
    players: np.ndarray,
    roots: np.ndarray,
    nodes: Nodes,
    scores: np.ndarray,
    weights: np.ndarray,
    pushes: np.ndarray,
) -> None:
    """To rows × players: exact Shapley values, summed over trees and background rows.

    `columns` is terms × (the rows, then the background). A mixture reaches a leaf only if it takes
    from the row each player that would turn the background row away, and the other way round. So
    a pair's values depend only on those two sets, which are kept as bits: one for each depth at
    which a player first appears. `weights[a, b]` is (a − 1)! b! / (a + b)!.
    """
    term, threshold, left = nodes
    rows, count, one = len(pushes), columns.shape[1], np.uint64(1)
    everyone = ~np.uint64(0) >> np.uint64(WORD - (count - rows))
    astray = np.zeros((WORD, count), np.uint64)
    turned, barred = np.zeros(WORD, np.uint64), np.zeros(WORD, np.uint64)
    player, slot = np.zeros(WORD, np.int64), np.zeros(WORD, np.int64)
    stack = np.empty((WORD + 1, 3), np.int64)
    for root in roots:
        stack[0, 0], stack[0, 1], size = root, 0, 1
        while size:
            size -= 1
            node, depth, parent = stack[size, 0], stack[size, 1], stack[size, 2]
            if depth:
                line, cut, right = columns[term[parent]], threshold[parent], node != left[parent]
                bit, word = one << np.uint64(slot[depth - 1]), np.uint64(0)
                above, here = astray[depth - 1], astray[depth]
                for place in range(count):
                    here[place] = above[place] | (bit * np.uint64((line[place] > cut) != right))
                for place in range(rows, count):
                    word |= np.uint64((line[place] > cut) != right) << np.uint64(place - rows)
                turned[depth - 1] = word
            if left[node] != node:
                player[depth], slot[depth] = players[term[node]], 0
                while player[slot[depth]] != player[depth]:
                    slot[depth] += 1
                for side in range(2):
                    stack[size, 0], stack[size, 1] = np.int64(left[node]) + side, depth + 1
                    stack[size, 2], size = node, size + 1
                continue
            for level in range(depth):
                barred[level] = 0
                barred[slot[level]] |= turned[level]
            for row in range(rows):
                mine = rest = astray[depth, row]
                partners, against, taken = everyone, count_ones(mine), 0.0
                while rest:
                    partners &= ~barred[trailing_zeros(rest)]
                    rest &= rest - one
                while partners:
                    rest = astray[depth, rows + trailing_zeros(partners)]
                    partners &= partners - one
                    taken += weights[against, count_ones(rest)]
                    given = scores[node] * weights[count_ones(rest), against]
                    while rest:
                        pushes[row, player[trailing_zeros(rest)]] += given
                        rest &= rest - one
                while mine and taken:
                    pushes[row, player[trailing_zeros(mine)]] -= scores[node] * taken
                    mine &= mine - one
