"""What a learner is given, and what it gives back.

A prediction is always rows × outputs: a probability for each class, one column for a number, or
the chance of surviving to each of the target's `times`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Literal, Protocol

import numpy as np

from kitsview.core.context import Progress, no_progress

TargetKind = Literal["classes", "number", "survival"]
Setting = Mapping[str, float]
Matrix = np.ndarray | Callable[[np.ndarray], np.ndarray]
"""Rows × inputs. Where measuring them takes something that is learnt, as a co-occurrence matrix
takes grey levels, it is a function from the training rows, marked true, to every row's inputs."""

_WATCHER: ContextVar[Progress] = ContextVar("watcher", default=no_progress)
"""Of the pipeline that this thread is fitting."""


@contextmanager
def watched_by(progress: Progress) -> Iterator[None]:
    earlier = _WATCHER.set(progress)
    try:
        yield
    finally:
        _WATCHER.reset(earlier)


def allow_cancel() -> None:
    """For a long fit to call now and then. It raises CancelledError once the user has cancelled."""
    _WATCHER.get()(0.0)


def measured(x: Matrix, trained: np.ndarray) -> np.ndarray:
    return x(trained) if callable(x) else x


@dataclass(frozen=True)
class Target:
    kind: TargetKind
    values: np.ndarray
    """The class's position, the number, or the time. Of two classes, 1 is the positive one."""
    classes: int = 0
    exact: np.ndarray | None = None
    """False where the truth lies above the value: a censored time, or a number at its cap."""
    times: np.ndarray | None = None
    """Rising, for survival."""
    entry: np.ndarray | None = None
    """For survival, if any row entered late: it is at risk only after this."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray) -> "Target":
        exact = None if self.exact is None else self.exact[rows]
        entry = None if self.entry is None else self.entry[rows]
        return replace(self, values=self.values[rows], exact=exact, entry=entry)


class Predictor(Protocol):
    """A frozen dataclass of arrays, numbers, text and such dataclasses, so it is saved as data."""

    def predict(self, x: np.ndarray) -> np.ndarray: ...

    def importance(self) -> np.ndarray | None:
        """The model's own measure for each column of `x`, if it has one."""


@dataclass(frozen=True)
class Learner:
    """Its `x` is rows × terms, finite and standardised. A column may be constant."""

    title: str
    kinds: tuple[TargetKind, ...]
    grid: Callable[[int, int], Sequence[Setting]]
    """The settings to try with so many rows and terms, the simplest model first."""
    fit: Callable[[np.ndarray, Target, Setting, int], Predictor]
    """With a seed."""
    trial: Callable[[np.ndarray, Target, Sequence[Setting], int, np.ndarray], np.ndarray] | None = (
        None
    )
    """Settings × rows × outputs for the last argument, where that is quicker than a fit each."""
    calibrated: bool = True
    """False if its probabilities are only scores until they are recalibrated."""
    holds_rows: bool = False
    """Its predictor contains training rows, as nearest neighbours and support vectors do."""
