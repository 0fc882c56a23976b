"""The infinitesimal jackknife of estimates built from hazards, summed over each patient's rows.

A patient's influence is the slope of an estimate in their weight. Its squares add up to the
variance that R's survfit gives with `cluster`. Only `on_survival` has the size of patients × times.
"""

import numpy as np

Weights = np.ndarray | float


class Jackknife:
    """Weights follow `time`, the distinct times. One patient alone gives no variance, but NaN.

    `clusters` count from 0. A row is at risk after its `entry`, which is before its time.
    """

    def __init__(self, time: np.ndarray, entry: np.ndarray | None, clusters: np.ndarray) -> None:
        self.clusters = clusters
        self.time, self.last = np.unique(time, return_inverse=True)
        self.first = (
            np.zeros_like(self.last) if entry is None else self.time.searchsorted(entry, "right")
        )
        leaving = np.bincount(self.last)
        self.at_risk = (
            np.bincount(self.first, minlength=len(leaving)) - leaving
        ).cumsum() + leaving
        self._known = 1.0 if np.ptp(clusters) else np.nan

    def hazard(self, event: np.ndarray) -> np.ndarray:
        return np.bincount(self.last, event) / self.at_risk

    def _terms(self, event: np.ndarray, weights: Weights) -> np.ndarray:
        """Of a weighted sum of the hazard: what an event adds, and what being at risk takes."""
        gain = weights / self.at_risk
        return np.array([gain, gain * self.hazard(event)])

    def by_row(self, event: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each row's influence on the weighted sum of the hazard."""
        gain, loss = self._terms(event, weights)
        return event * gain[self.last] - self.while_at_risk(loss)

    def by_patient(self, event: np.ndarray, weights: np.ndarray, size: int = 0) -> np.ndarray:
        """The same for each patient, of whom there are at least `size`."""
        return np.bincount(self.clusters, self.by_row(event, weights), size) * self._known

    def on_survival(self, event: np.ndarray) -> np.ndarray:
        """Patients present × times: influences on Kaplan–Meier, by leaving each out altogether.

        This is for few patients, whose slopes understate the variance.
        """
        curves, size = [], len(self.time)
        for number in np.unique(self.clusters):
            first, last, ended = (
                own[self.clusters != number] for own in (self.first, self.last, event)
            )
            leaving = np.bincount(last, minlength=size)
            at_risk = (np.bincount(first, minlength=size) - leaving).cumsum() + leaving
            curves.append(np.cumprod(1 - np.bincount(last, ended, size) / np.maximum(at_risk, 1)))
        shifts = np.cumprod(1 - self.hazard(event)) - np.array(curves)
        return shifts * np.sqrt(1 - 1 / len(curves)) * self._known

    def while_at_risk(self, steps: np.ndarray) -> np.ndarray:
        """Each row's sum of them."""
        totals = np.append(0.0, steps.cumsum())
        return totals[self.last + 1] - totals[self.first]

    def running_variance(self, *sums: tuple[np.ndarray, Weights, Weights]) -> np.ndarray:
        """At each time, of a combination of sums of the hazard up to that time.

        Each is given as its events, its weights and its factor in the combination, by time.
        """
        # Between a patient's entries and exits, their influence on a sum is a fixed balance less
        # the losses so far times their rows at risk. So only those moments change the totals of
        # the products of balances and counts, and the variance is a quadratic form in these.
        changes = [np.repeat([1.0, -1.0], len(self.last))]
        factors: list[Weights] = [np.zeros(len(self.time))]
        for event, weights, factor in sums:
            gain, loss = self._terms(event, weights)
            lost = np.append(0.0, loss.cumsum())
            changes.append(
                np.append(lost[self.first], event * gain[self.last] - lost[self.last + 1])
            )
            factors[0] -= factor * lost[1:]
            factors.append(factor)
        moment, patient = np.append(self.first, self.last), np.tile(self.clusters, 2)
        order = np.lexsort((moment, patient))
        moment, patient, change = moment[order], patient[order], np.array(changes)[:, order]
        before = change.cumsum(axis=1) - change
        before -= before[:, patient.searchsorted(patient)]
        after, variance = before + change, np.zeros(len(self.time))
        for a, b in np.ndindex(len(factors), len(factors)):
            products = np.bincount(moment, after[a] * after[b] - before[a] * before[b])
            variance += factors[a] * factors[b] * products.cumsum()
        return np.maximum(variance, 0) * self._known
