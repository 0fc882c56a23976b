"""Cox's partial likelihood and its derivatives, with Efron's method for ties."""

import numpy as np


class RiskSets:
    """Patients in order of time. Each must be at risk at the first event, if at no other."""

    def __init__(self, time: np.ndarray, event: np.ndarray, matrix: np.ndarray) -> None:
        order = np.argsort(time, kind="stable")
        self.time, self.event, self.matrix = time[order], event[order], matrix[order]
        times, self.first_event, ties = np.unique(
            self.time[self.event], return_index=True, return_counts=True
        )
        self.first_patient = np.searchsorted(self.time, times)
        # A set's number is the position of its time among the distinct times of events.
        self.last_set = np.searchsorted(times, self.time, side="right") - 1
        self.event_set = self.last_set[self.event]
        tied_before = np.arange(len(self.event_set)) - self.first_event[self.event_set]
        self.tied_share = tied_before / ties[self.event_set]


class PartialLikelihood:
    """The likelihood at one set of coefficients.

    `weights`, one per event and equal among ties, give the derivatives for the covariates
    multiplied by a function of time.
    """

    def __init__(self, sets: RiskSets, coefficients: np.ndarray) -> None:
        self.sets, self.coefficients = sets, coefficients
        linear = sets.matrix @ coefficients
        # Hazards are relative to the highest in each set, so that no outlier can overflow.
        self._peak = np.maximum.accumulate(linear[::-1])[::-1][sets.first_patient]
        self._hazard = np.exp(linear - self._peak[sets.last_set])
        moments = np.column_stack([self._hazard, self._hazard[:, None] * sets.matrix])
        leaving = np.add.reduceat(moments, sets.first_patient)
        at_risk = _running_sum(leaving[::-1], self._peak[::-1])[::-1]
        tied = np.add.reduceat(moments[sets.event], sets.first_event)
        sums = at_risk[sets.event_set] - sets.tied_share[:, None] * tied[sets.event_set]
        self._total = sums[:, 0]
        self._mean = sums[:, 1:] / sums[:, :1]
        relative = linear[sets.event] - self._peak[sets.event_set]
        self.log_likelihood = float(np.sum(relative - np.log(self._total)))

    def score(self, weights: np.ndarray | float = 1.0) -> np.ndarray:
        residuals = self.sets.matrix[self.sets.event] - self._mean
        return (residuals.T * weights).sum(axis=1)

    def information(self, weights: np.ndarray | float = 1.0) -> np.ndarray:
        sets, jumps = self.sets, weights / self._total
        per_set = np.add.reduceat(jumps, sets.first_event)
        exposure = _running_sum(per_set[:, None], -self._peak)[sets.last_set, 0]
        spared = np.add.reduceat(jumps * sets.tied_share, sets.first_event)
        exposure[sets.event] -= spared[sets.event_set]
        second_moment = (sets.matrix.T * (self._hazard * exposure)) @ sets.matrix
        return second_moment - (self._mean.T * weights) @ self._mean


def _running_sum(rows: np.ndarray, log_unit: np.ndarray) -> np.ndarray:
    """A cumulative sum in which row i is counted in units of exp(log_unit[i]), which never fall."""
    if log_unit[-1] - log_unit[0] < 100:
        unit = np.exp(log_unit - log_unit[0])[:, None]
        return np.cumsum(rows * unit, axis=0) / unit
    sums, gap = rows.copy(), 1
    while gap < len(sums):
        sums[gap:] += sums[:-gap] * np.exp(log_unit[:-gap] - log_unit[gap:])[:, None]
        gap *= 2
    return sums
