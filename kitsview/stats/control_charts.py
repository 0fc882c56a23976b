"""Control charts of batches against a baseline, with limits from shuffling the rows.

If nothing drifts, the rows could have come in any order. So the limit that so few shuffles pass,
in any batch and on any term, has that false-alarm rate whatever the terms' distributions, the
batches' sizes or their number. It allows for the error in the baseline too.
"""

import math
from dataclasses import dataclass

import numpy as np

from kitsview.core.context import Progress, no_progress

BASELINE = -1
"""In place of a batch's number."""
FEWEST_IN_A_BATCH = 5
MEMORY = 0.7
"""The weight of each batch in the running mean, over that of the next."""
_SHUFFLES_BEYOND = 4
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Chart:
    single: np.ndarray
    """Batches × terms: the batch's mean less the baseline's, in standard errors that allow for
    skew. It is NaN for a batch with too few rows."""
    running: np.ndarray
    """Likewise for the exponentially weighted mean up to that batch, which finds a slow drift."""
    limit: float

    @property
    def distance(self) -> np.ndarray:
        """Batches × terms: whichever of the two is further from 0."""
        return np.where(np.abs(self.single) >= np.abs(self.running), self.single, self.running)

    @property
    def alarms(self) -> np.ndarray:
        return (np.abs(self.distance) > self.limit).any(axis=1)


def control_chart(
    values: np.ndarray,
    batches: np.ndarray,
    count: int,
    false_alarms: float,
    random: np.random.Generator,
    variances: np.ndarray | None = None,
    progress: Progress = no_progress,
) -> Chart | None:
    """Of rows × terms in `count` batches. None if the baseline, or every batch, has too few rows.

    `variances` are each value's own, where a model says so. A change in the kind of patient then
    does not pass for a change in the values.
    """
    sizes = np.bincount(batches + 1, minlength=count + 1)
    charted = sizes[1:] >= FEWEST_IN_A_BATCH
    if sizes[0] < FEWEST_IN_A_BATCH or not charted.any():
        return None
    groups = np.append(BASELINE, np.flatnonzero(charted))
    rows = np.isin(batches, groups)
    values, members = values[rows], np.searchsorted(groups, batches[rows])
    sizes = np.bincount(members)
    contrasts = _contrasts(sizes[1:]) / sizes
    spread = values.std(axis=0, ddof=1)
    spread[spread <= 1e-9 * np.abs(values).max(axis=0)] = np.inf
    scores = ((values - values.mean(axis=0)) / spread).astype(np.float32)
    leaning = (contrasts**3 @ sizes) / (contrasts**2 @ sizes) ** 1.5
    skew, shares = np.outer(leaning, np.mean(scores**3, axis=0)), None
    if (
        variances is not None
    ):  # in the proportions that the model gives, and of the size that is seen
        shares = np.maximum(variances[rows], 1e-9)
        shares = (shares / shares.mean(axis=0)).astype(np.float32)

    def distances(orders: np.ndarray) -> np.ndarray:
        held = (orders[:, None] == np.arange(len(sizes))[:, None]).astype(np.float32)
        flat, shape = held.reshape(-1, len(members)), (*held.shape[:2], -1)
        totals = sizes[:, None] if shares is None else (flat @ shares).reshape(shape)
        z = contrasts @ (flat @ scores).reshape(shape) / np.sqrt(contrasts**2 @ totals)
        return _unskewed(z, skew)

    shuffles = math.ceil(_SHUFFLES_BEYOND / false_alarms - 1e-9) - 1
    step = max(_CELLS_AT_ONCE // (len(sizes) * max(values.shape)), 1)
    furthest = []
    for done in range(0, shuffles, step):
        progress(done / shuffles)
        orders = random.permuted(np.tile(members, (min(step, shuffles - done), 1)), axis=1)
        furthest.append(np.abs(distances(orders)).max(axis=(1, 2)))
    limit = float(np.sort(np.concatenate(furthest))[-_SHUFFLES_BEYOND]) + 1e-4  # past rounding
    observed = np.full((2, count, values.shape[1]), np.nan)
    observed[:, charted] = distances(members[None]).reshape(2, charted.sum(), -1)
    return Chart(observed[0], observed[1], limit)


def _unskewed(z: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """Wilson and Hilferty's cube root on the long tail, or a rare flag would set every limit."""
    root = np.cbrt(1 + np.maximum(z * skew, 0) / 2)
    return 3 * z / (root**2 + root + 1)


def _contrasts(sizes: np.ndarray) -> np.ndarray:
    """Over the means of the baseline and the batches: each batch alone, then each running mean."""
    lags = np.subtract.outer(np.arange(len(sizes)), np.arange(len(sizes)))
    running = np.where(lags >= 0, MEMORY ** np.abs(lags), 0) * sizes
    weights = np.vstack([np.eye(len(sizes)), running / running.sum(axis=1, keepdims=True)])
    return np.column_stack([-np.ones(len(weights)), weights])
