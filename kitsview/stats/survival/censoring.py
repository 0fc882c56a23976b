"""Weights that let the patients still followed stand in for those who were lost."""

import numpy as np

FEWEST_FOLLOWED = 5
"""Patients beyond a time, for a score at that time. Fewer would each stand in for too many."""


def still_followed(
    time: np.ndarray, event: np.ndarray, times: np.ndarray, *, just_before: bool = False
) -> np.ndarray:
    """The chance of being uncensored at each of `times`, by reverse Kaplan–Meier.

    Censoring at the time of an event comes after it, as in R's prodlim.
    """
    lost_at, lost = np.unique(time[~event], return_counts=True)
    later = len(time) - np.searchsorted(np.sort(time), lost_at, side="right")
    curve = np.append(1.0, np.cumprod(later / (later + lost)))
    return curve[np.searchsorted(lost_at, times, side="left" if just_before else "right")]


def status_weights(
    time: np.ndarray, event: np.ndarray, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rows × times: who is known to have survived, and the weight of what is known of each.

    A row censored by a time has no weight there.
    """
    survived = time[:, None] > times
    own = event / still_followed(time, event, time, just_before=True)
    followed = still_followed(time, event, times)
    return survived, np.where(survived, 1 / np.where(followed > 0, followed, 1), own[:, None])


def brier_loss(
    time: np.ndarray, event: np.ndarray, times: np.ndarray, survival: np.ndarray
) -> np.ndarray:
    """Each row's share of the Brier score, averaged over `times`. `survival` ends rows × times."""
    survived, weights = status_weights(time, event, times)
    return np.einsum("...it,it->...i", (survival - survived) ** 2, weights / len(times))
