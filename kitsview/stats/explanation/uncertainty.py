"""How far a predicted probability would move if the model were trained on other patients."""

from collections.abc import Sequence

import numpy as np

from kitsview.stats.evaluation.resampling import critical_value

_NEAREST_CERTAIN = 1e-4


def sampling_interval(
    estimate: float, by_fold: Sequence[np.ndarray], counts: tuple[int, int], held_out: bool
) -> tuple[float, float]:
    """A 95% interval by the grouped jackknife, on the log-odds scale.

    `by_fold` holds, for each repeat, what the fit without each fold predicts. Folds are dealt so
    that all have the same share of positives, which hides the chance in that share; so its
    variance is added from `counts`, the training patients with and without the outcome. A
    `held_out` estimate rests on one fold less than all.
    """
    variances = []
    for own in by_fold:
        variance = (len(own) - 1) * _log_odds(own).var() + sum(1 / max(n, 0.5) for n in counts)
        variances.append(variance * (len(own) / (len(own) - 1) if held_out else 1))
    # The repeats share their patients, but with folds this coarse each still adds evidence.
    freedom = min(sum(len(own) - 1 for own in by_fold), *counts)
    reach = critical_value(freedom + 1) * np.sqrt(np.mean(variances))
    lower, upper = 1 / (1 + np.exp(-_log_odds(np.array(estimate)) + [reach, -reach]))
    return min(float(lower), estimate), max(float(upper), estimate)


def _log_odds(chances: np.ndarray) -> np.ndarray:
    chances = np.clip(chances, _NEAREST_CERTAIN, 1 - _NEAREST_CERTAIN)
    return np.log(chances / (1 - chances))
