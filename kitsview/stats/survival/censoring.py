"""Weights that let the patients under observation stand in for those who are not.

A row is observed after its `entry`, up to its `time`. Both are taken as unrelated to the risk.
"""

from typing import Literal

import numpy as np

from kitsview.stats.survival.kaplan_meier import kaplan_meier

FEWEST_FOLLOWED = 5
"""Patients beyond a time, for a score at that time. Fewer would each stand in for too many."""


def still_followed(
    time: np.ndarray,
    event: np.ndarray,
    times: np.ndarray,
    *,
    just_before: bool = False,
    entry: np.ndarray | None = None,
) -> np.ndarray:
    """The chance of being uncensored at each of `times`, by reverse Kaplan–Meier.

    Censoring at the time of an event comes after it, as in R's prodlim. With `entry`, it is in
    proportion to the chance of having entered too: the share at risk over the share who survive.
    Without late entry the two are equal, and weighted events always add up to Kaplan–Meier's risk.
    """
    side: Literal["left", "right"] = "left" if just_before else "right"
    if entry is not None:
        entered, left = (np.searchsorted(np.sort(own), times, side) for own in (entry, time))
        survival = kaplan_meier(time, event, entry=entry).survival_at(
            times, just_before=just_before
        )
        with np.errstate(divide="ignore"):  # once survival is 0, later rows have no weight
            return np.where(survival > 0, entered - left, 1) / len(time) / survival
    lost_at, lost = np.unique(time[~event], return_counts=True)
    later = len(time) - np.searchsorted(np.sort(time), lost_at, side="right")
    curve = np.append(1.0, np.cumprod(later / (later + lost)))
    return curve[np.searchsorted(lost_at, times, side)]


def followed_beyond(
    time: np.ndarray, times: np.ndarray, entry: np.ndarray | None = None
) -> np.ndarray:
    """Rows × times: who is under observation just after each."""
    later = time[:, None] > times
    return later if entry is None else later & (entry[:, None] <= times)


def status_weights(
    time: np.ndarray, event: np.ndarray, times: np.ndarray, entry: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Rows × times: who is known to have survived, and the weight of what is known of each.

    A row that was censored by a time, or had yet to enter, has no weight there.
    """
    survived = time[:, None] > times
    own = event / still_followed(time, event, time, just_before=True, entry=entry)
    followed = still_followed(time, event, times, entry=entry)
    living = followed_beyond(time, times, entry) / np.where(followed > 0, followed, 1)
    return survived, np.where(survived, living, own[:, None])


def brier_loss(
    time: np.ndarray,
    event: np.ndarray,
    times: np.ndarray,
    survival: np.ndarray,
    entry: np.ndarray | None = None,
) -> np.ndarray:
    """Each row's share of the Brier score, averaged over `times`. `survival` ends rows × times."""
    survived, weights = status_weights(time, event, times, entry)
    return np.einsum("...it,it->...i", (survival - survived) ** 2, weights / len(times))


def mean_risk(
    risk: np.ndarray, time: np.ndarray, event: np.ndarray, horizon: float, entry: np.ndarray | None
) -> float:
    """To set beside Kaplan–Meier's, which also speaks for those who did not live to enter."""
    if entry is None:
        return float(risk.mean())
    weights = status_weights(time, event, np.array([horizon]), entry)[1][:, 0]
    return float(risk @ weights / weights.sum()) if weights.any() else np.nan
