"""One patient's prediction: how sure it is, what drives it, and what would change it."""

from dataclasses import dataclass

import numpy as np

from kitsview.core.columns import Column


@dataclass(frozen=True)
class Entry:
    """One input. A number is in its own unit, and a level is a key of `column.levels`."""

    name: str
    column: Column
    recorded: float | str | None
    value: float | str | None
    """With the what-if change, if there is one. None is a gap."""
    limits: tuple[float, float] | None
    """Of a number, in training. An input with levels has none."""
    push: float
    """Its SHAP value. The pushes add up to the estimate minus the base."""


@dataclass(frozen=True)
class Estimate:
    value: float
    """As `Outcome.score` gives it."""
    lower: float
    upper: float
    verdict: str
    """The conformal set or the risk group, in words. Empty for a number."""
    outputs: np.ndarray
    """Each class's probability, the number, or the chance of surviving to each outcome time."""


@dataclass(frozen=True)
class Account:
    case: str
    label: str
    """Of the values, with their unit."""
    share: bool
    """The values are probabilities."""
    recorded: Estimate
    changed: Estimate | None
    """After the what-if changes, if there are any. Pushes and novelty are then of this one."""
    base: float
    """The mean prediction for training patients."""
    entries: tuple[Entry, ...]
    """In the model's order."""
    held_out: bool
    source: str
    """A sentence on which fit made the prediction."""
    interval: str
    """A sentence on what the bounds mean."""
    novelty: str
    """A sentence or two on whether the patient is like the training patients."""
    unusual: bool
    notes: tuple[str, ...] = ()

    @property
    def drivers(self) -> list[Entry]:
        """The inputs that move the prediction, the strongest first."""
        return sorted((e for e in self.entries if e.push), key=lambda entry: -abs(entry.push))
