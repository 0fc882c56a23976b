"""Harrell's concordance, without visiting every pair."""

import math

import numpy as np


def concordance(time: np.ndarray, event: np.ndarray, risk: np.ndarray) -> float:
    """The share of comparable pairs in which the higher risk has the earlier event.

    Equal risks count one half. Censoring at the time of an event comes after it, and two events
    at one time are not compared. With no comparable pair, the result is NaN.
    """
    moment = 2 * np.unique(time, return_inverse=True)[1] + ~event
    rank = np.unique(risk, return_inverse=True)[1]
    latest_first = np.argsort(-moment)
    outlived_by = np.searchsorted(-moment[latest_first], -moment[event])
    pairs = int(outlived_by.sum())
    if not pairs:
        return math.nan
    return _count_below(rank[latest_first], outlived_by, rank[event]) / pairs


def _count_below(ranks: np.ndarray, lengths: np.ndarray, limits: np.ndarray) -> float:
    """Over all i, how many of ranks[:lengths[i]] are below limits[i], equal ones counting half.

    Each bit of a length stands for one aligned block of `ranks`, which is searched once sorted.
    """
    count, total = len(ranks), 0.0
    for bit in range(count.bit_length()):
        blocks = np.sort((np.arange(count) >> bit) * count + ranks)
        asking = (lengths >> bit) % 2 == 1
        block = (lengths[asking] >> bit) - 1
        sought = np.sort(block * count + limits[asking])
        positions = np.searchsorted(blocks, sought) + np.searchsorted(blocks, sought, "right")
        total += positions.sum() / 2 - (block << bit).sum()
    return float(total)
