"""One score for any target, on which higher is better and chance has a fixed value."""

from dataclasses import dataclass, replace

import numpy as np

from kitsview.stats.distributions import Z_95, normal_p
from kitsview.stats.evaluation.metrics import metrics_for
from kitsview.stats.evaluation.resampling import Metric, resamples
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.held_out import HeldOut

_DRAWS = 500


@dataclass(frozen=True)
class Skill:
    estimate: float
    lower: float
    upper: float
    chance: float

    @property
    def bounds(self) -> tuple[float, float, float]:
        return self.estimate, self.lower, self.upper

    @property
    def p(self) -> float:
        """Of being no better than chance, on one side."""
        return implied_p(*self.bounds, self.chance) / 2 if self.estimate > self.chance else 1.0


def skill_metric(target: Target) -> Metric:
    """The AUC, R² or Harrell's concordance."""
    metrics = metrics_for(target)
    if target.kind == "number":
        return replace(metrics["r_squared"], chance=0.0)
    return next(iter(metrics.values()))


def skill_of(held_out: HeldOut, seed: int) -> Skill:
    metric = skill_metric(held_out.target)
    bounds = metric.interval(held_out, resamples(held_out.patients, seed, _DRAWS))
    return Skill(bounds[0], bounds[1], bounds[2], metric.chance or 0.0)


def implied_p(estimate: float, lower: float, upper: float, value: float) -> float:
    """Two-sided, of `value`, from the side of a 95% interval that faces it."""
    reach = estimate - lower if estimate > value else upper - estimate
    if not np.isfinite(reach) or estimate == value:
        return 1.0
    return normal_p(Z_95 * (estimate - value) / max(reach, 1e-12))
