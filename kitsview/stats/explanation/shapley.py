"""SHAP values: each input's fair share of how far a prediction lies from the background's.

An input that is left out takes its value from a background row (the interventional game). The
values are on the scale of the prediction itself, and always add up to it, less the base.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kitsview.core.context import Context
from kitsview.stats.explanation.forms import Score
from kitsview.stats.explanation.mixing import Mixer, Route

_BUDGET = 1.2e7
"""Operations for one row, over all its repeats: about ten milliseconds."""
_ALWAYS_EXACT = 4
_FEWEST_PAIRS = 4
_MOST_ROUNDS = 4
_ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class Attribution:
    pushes: np.ndarray
    """Rows × inputs."""
    base: np.ndarray
    """For each row, what its pipelines predict for the background, on average."""
    exact: bool

    @property
    def predictions(self) -> np.ndarray:
        return self.base + self.pushes.sum(axis=1)


def attribute(
    routes: Sequence[Route],
    x: np.ndarray,
    background: np.ndarray,
    score: Score,
    seed: int,
    context: Context,
) -> Attribution:
    """Averaged over the repeats. A row's values do not depend on the other rows of `x`."""
    repeats = 1 + max(route.repeats[-1] for route in routes)
    jobs = [
        (route, route.rows[first : first + _ROWS_AT_ONCE])
        for route in routes
        for first in range(0, len(route.rows), _ROWS_AT_ONCE)
    ]

    def explain(job: tuple[Route, np.ndarray]) -> Attribution:
        route, rows = job
        budget = _BUDGET * len(route.repeats) / repeats
        return shapley(route.mixer, x[rows], background, score, seed, route.repeats[0], budget)

    parts = context.map(explain, jobs, "Sharing out each prediction")
    pushes, base = np.zeros(x.shape), np.zeros(len(x))
    for (route, rows), part in zip(jobs, parts, strict=True):
        pushes[rows] += part.pushes * (len(route.repeats) / repeats)
        base[rows] += part.base * (len(route.repeats) / repeats)
    return Attribution(pushes, base, all(part.exact for part in parts))


def shapley(
    mixer: Mixer,
    x: np.ndarray,
    background: np.ndarray,
    score: Score,
    seed: int = 0,
    repeat: int = 0,
    budget: float = _BUDGET,
) -> Attribution:
    """In closed form, else over every set of inputs if the budget allows, else by sampling."""
    count, pushes, exact = len(mixer.inputs), np.zeros(x.shape), True
    if mixer.straight or not count:
        values = mixer.closed_form(x, background, score) if count else 0.0
        base = _base(mixer, x, background, score)
    elif count <= max(_ALWAYS_EXACT, math.log2(budget / (len(background) * mixer.row_cost))):
        kept = (np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1
        worth = score(mixer.mix(x, background, kept)).mean(axis=1)
        values, base = worth @ _set_weights(kept), worth[:, 0]
    else:
        pairs = max(int(budget / (2 * count * mixer.step_cost)), _FEWEST_PAIRS)
        if (rounds := min(pairs // len(background), _MOST_ROUNDS)) > 0:
            pairs = rounds * len(background)
        # If each repeat can afford only part of the background, the next one goes on from there.
        starts = background[(repeat * pairs + np.arange(pairs)) % len(background)]
        values, base = _sampled(mixer, x, starts, score, np.random.default_rng([seed, repeat]))
        exact = False
    pushes[:, mixer.inputs] = values
    return Attribution(pushes, base, exact)


def _base(mixer: Mixer, x: np.ndarray, background: np.ndarray, score: Score) -> np.ndarray:
    """Only late fusion makes it differ between rows."""
    own = x if len(mixer.pipeline.parts) > 1 else x[:1]
    nothing = np.zeros((1, len(mixer.inputs)), dtype=bool)
    return np.resize(score(mixer.mix(own, background, nothing)).mean(axis=(1, 2)), len(x))


def _set_weights(kept: np.ndarray) -> np.ndarray:
    """Sets × players: what the worth of each set adds to each player's value."""
    count = kept.shape[1]
    joining = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
    return np.where(kept, 1, -1) * joining[kept.sum(axis=1, keepdims=True) - kept]


def _sampled(
    mixer: Mixer, x: np.ndarray, starts: np.ndarray, score: Score, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each start turns into the row in a random order, and again in the reverse order.

    Such a pair is exact for effects of one or two inputs, which leaves little to chance.
    """
    count = len(mixer.inputs)
    forward = rng.permuted(np.tile(np.arange(count), (len(starts), 1)), axis=1)
    turns = np.vstack([forward, count - 1 - forward])
    worth = score(mixer.walk(x, np.vstack([starts, starts]), turns + 1))
    gains = np.take_along_axis(np.diff(worth), turns[None], axis=2)
    return gains.mean(axis=1), worth[..., 0].mean(axis=1)
