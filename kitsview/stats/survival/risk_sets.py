"""Who is at risk at each event. This is the only sort that a model and its resamples need."""

import numpy as np


class RiskSets:
    """One set for each stratum and time of an event, numbered in that order.

    A row is at risk after its `entry`, up to and including its `time`. Rows that are in no set
    are left out, and the arrays by row follow `order`.
    """

    def __init__(
        self,
        time: np.ndarray,
        event: np.ndarray,
        entry: np.ndarray | None = None,
        strata: np.ndarray | None = None,
    ) -> None:
        self.size = len(time)
        by_time = np.argsort(time)  # searches for values in order are several times faster
        time, event = time[by_time], (event if entry is None else event & (entry < time))[by_time]
        times = np.unique(time[event])
        span = len(times) + 1
        origin = np.zeros(len(time), int) if strata is None else span * strata[by_time].astype(int)
        ends = origin + np.searchsorted(times, time, "right")
        starts = (
            origin if entry is None else origin + np.searchsorted(times, entry[by_time], "right")
        )
        keys = np.unique(ends[event])
        first, last = np.searchsorted(keys, [starts, ends], "right")
        inside = np.flatnonzero(first < last)
        inside = inside[np.argsort(last[inside], kind="stable")]

        self.order, self.event = by_time[inside], event[inside]
        self.first, self.last = first[inside], last[inside] - 1
        """Each row's first and last set."""
        self.time, self.stratum = times[keys % span - 1], keys // span
        """Of each set."""
        self.opening = np.searchsorted(self.stratum, self.stratum)
        """For each set, the first of its stratum."""
        self.late = np.flatnonzero(self.first > self.opening[self.first])
        self.late = self.late[np.argsort(self.first[self.late], kind="stable")]
        """The rows that miss their stratum's first set, in order of entry."""
        numbers = np.arange(len(keys) + 1)
        self.bounds = np.searchsorted(self.last, numbers)
        """The rows whose last set is s run from bounds[s] to bounds[s + 1]."""
        self.late_bounds = np.searchsorted(self.first[self.late], numbers)
        self.stratum_end = self.bounds[np.searchsorted(self.stratum, self.stratum, "right")]
        """For each set, the row after its stratum's last."""

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """What a kernel needs to walk the sets from the last to the first."""
        return self.event, self.first, self.bounds, self.late, self.late_bounds, self.stratum_end

    def unsorted(self, values: np.ndarray) -> np.ndarray:
        """Values by row in the caller's order, with 0 for a row that is in no set."""
        restored = np.zeros((self.size, *values.shape[1:]))
        restored[self.order] = values
        return restored
