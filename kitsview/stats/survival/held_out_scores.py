"""How well held-out survival curves rank and fit, as statistics that `resampling` can bound.

Rows are compared only within their fold, as each fold has its own model. A `position` is that of
one of the target's times. Censoring and entry are taken to be unrelated to the predictors.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from kitsview.stats.evaluation import ranking
from kitsview.stats.evaluation.resampling import Metric, Statistic, patient_count, weighted_mean
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.learning.learners.hazards import follow_up
from kitsview.stats.survival.censoring import followed_beyond, status_weights, still_followed
from kitsview.stats.survival.cox import fit_cox

_LEAST_RISK = 1e-6


def events_by(held_out: HeldOut, position: int | None = None) -> int:
    """The patients with an event by that time, or ever."""
    time, event, times = follow_up(held_out.target)
    return patient_count(held_out, event & (position is None or time <= times[position]))


def support_at(held_out: HeldOut, position: int) -> int:
    """The patients with an event by then or, if they are fewer, those known to have none."""
    time, _, times = follow_up(held_out.target)
    later = followed_beyond(time, times[[position]], held_out.target.entry)[:, 0]
    return min(events_by(held_out, position), patient_count(held_out, later))


def status_at(held_out: HeldOut, position: int) -> tuple[HeldOut, np.ndarray]:
    """As two classes, an event by then or none, with each row's weight. NaN past all follow-up."""
    time, event, times = follow_up(held_out.target)
    entry = held_out.target.entry
    survived, weights = status_weights(time, event, times[[position]], entry)
    survival = held_out.predictions[..., position]
    target = Target("classes", (~survived[:, 0] & event).astype(int), 2)
    binary = replace(held_out, target=target, predictions=np.stack([survival, 1 - survival], -1))
    is_known = still_followed(time, event, times[position], entry=entry)
    return binary, weights if is_known else weights * np.nan


def by_then(statistic: Statistic, position: int) -> Statistic:
    """A statistic of two classes, for an event by that time, weighted for censoring."""

    def weighted(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
        binary, known = status_at(held_out, position)
        return statistic(binary, weights * known)

    return weighted


def over_time(statistic: Statistic, positions: np.ndarray) -> Statistic:
    each = [by_then(statistic, position) for position in positions]
    return lambda held_out, weights: np.stack([own(held_out, weights) for own in each], axis=1)


def harrell(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    """Over all follow-up, of each row's risk averaged over the times."""
    _, event, _ = follow_up(held_out.target)
    return _concordance(held_out, -held_out.predictions.sum(axis=-1), event.astype(float), weights)


def uno(held_out: HeldOut, weights: np.ndarray, position: int) -> np.ndarray:
    """Of the risk by that time, over the events until then, each weighted for censoring."""
    time, event, times = follow_up(held_out.target)
    followed = still_followed(time, event, time, just_before=True, entry=held_out.target.entry)
    emphasis = (event & (time <= times[position])) / followed**2
    return _concordance(held_out, -held_out.predictions[..., position], emphasis, weights)


def _concordance(
    held_out: HeldOut, risks: np.ndarray, emphasis: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    from kitsview.stats.survival.weighted_pairs import count_pairs

    time, event, _ = follow_up(held_out.target)
    entry = np.empty(0) if held_out.target.entry is None else held_out.target.entry
    late = np.flatnonzero(np.isfinite(entry))
    row, sign = (
        np.append(np.arange(len(time)), late),
        np.repeat([1.0, -1.0], [len(time), len(late)]),
    )
    emphasis, event = (np.pad(own, (0, len(late))) for own in (emphasis, event))
    moment = 2 * np.unique(np.append(time, entry[late]), return_inverse=True)[1] + ~event
    latest_first, weights = np.argsort(-moment), np.ascontiguousarray(weights)
    tallies = np.zeros((len(risks), 2, weights.shape[1]))
    for risk, folds, tally in zip(
        risks, held_out.folds[:, row[latest_first]], tallies, strict=True
    ):
        for fold in range(folds.max() + 1):
            own = latest_first[folds == fold]
            rank = np.unique(risk[row[own]], return_inverse=True)[1]
            count_pairs(rank, emphasis[own], moment[own], row[own], sign[own], weights, tally)
    return tallies[:, 0] / tallies[:, 1]


def brier(binary: HeldOut, weights: np.ndarray) -> np.ndarray:
    return weighted_mean((binary.predictions[..., 1] - binary.target.values) ** 2, weights)


def integrated_brier(held_out: HeldOut, weights: np.ndarray, position: int) -> np.ndarray:
    """The mean Brier score from 0 until that time, by trapezoids."""
    time, event, times = follow_up(held_out.target)
    times, entry = times[: position % len(times) + 1], held_out.target.entry
    survived, known = status_weights(time, event, times, entry)
    edges = np.concatenate([[0], times, times[-1:]])
    shares = (edges[2:] - edges[:-2]) / (2 * times[-1])
    errors = (held_out.predictions[..., : len(times)] - survived) ** 2
    scores = weighted_mean(np.einsum("rit,it->ri", errors, known * shares), weights)
    return scores if still_followed(time, event, times[-1], entry=entry) else scores * np.nan


def observed_to_expected(held_out: HeldOut, weights: np.ndarray, position: int) -> np.ndarray:
    """The Kaplan–Meier risk by that time over the mean predicted one.

    Late entrants have outlived others, so their predictions are weighted as their outcomes are.
    """
    binary, known = status_at(held_out, position)
    observed = weighted_mean(binary.target.values[None], weights * known)
    standing = weights if held_out.target.entry is None else weights * known
    return observed / weighted_mean(binary.predictions[..., 1], standing)


def calibration_slope(
    held_out: HeldOut, weights: np.ndarray, position: int, emphasis: np.ndarray | float = 1.0
) -> np.ndarray:
    """Cox's coefficient, until that time, for the log of the predicted cumulative hazard.

    Below 1, the risks are too extreme. Each fold is a stratum, and a resample takes one Newton
    step from the fit to all repeats. It is NaN if the predictions are constant. `emphasis` weights
    the rows in the fit itself.
    """
    time, event, times = follow_up(held_out.target)
    survival = np.clip(held_out.predictions[..., position], _LEAST_RISK, 1 - _LEAST_RISK)
    repeats, happened = len(survival), event & (time <= times[position])
    if not happened.any():
        return np.full((repeats, weights.shape[1]), np.nan)
    strata = held_out.folds + (held_out.folds.max() + 1) * np.arange(repeats)[:, None]
    logs = np.log(-np.log(survival)).reshape(-1, 1)
    time, happened, counts = (
        np.tile(own, repeats) for own in (time, happened, np.ones(len(time)) * emphasis)
    )
    entry = None if held_out.target.entry is None else np.tile(held_out.target.entry, repeats)
    fit = fit_cox(time, happened, logs, entry=entry, strata=strata.ravel(), weights=counts)
    influence = fit.score_residuals().reshape(repeats, -1) * repeats * fit.std_error**2
    return fit.estimate + influence @ (weights - 1)


def survival_metrics(position: int = -1) -> Mapping[str, Metric]:
    """The first is the main one. It alone does not depend on `position`."""
    support = partial(support_at, position=position)

    def at(statistic: Callable[..., np.ndarray]) -> Statistic:
        return partial(statistic, position=position)

    def pairs(held_out: HeldOut) -> int:
        """Twice the events: a patient whom the model fails still orders half of their pairs."""
        return 2 * support(held_out)

    auc, squares = (by_then(each, position) for each in (ranking.auc, brier))
    ranks = partial(Metric, scale="share", better="higher", chance=0.5)
    errors = partial(Metric, scale="positive", support=support, better="lower")
    return {
        "concordance": ranks(
            "Harrell’s concordance", harrell, support=lambda own: 2 * events_by(own)
        ),
        "uno": ranks("Uno’s concordance", at(uno), support=pairs, compared=False),
        "auc": ranks("Time-dependent AUC", auc, support=pairs),
        "brier": errors("Brier score", squares),
        "integrated_brier": errors("Integrated Brier score", at(integrated_brier)),
        "observed_to_expected": Metric(
            "Observed over expected", at(observed_to_expected), "positive", support
        ),
        "calibration_slope": Metric(
            "Calibration slope", at(calibration_slope), "any", support, chance=0.0
        ),
    }
