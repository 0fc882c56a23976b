"""Figures as plain data: a few marks, in panels, with labelled axes.

Marks hold values in the axis's own unit, on a log axis too. `series` picks a colour of the
theme, and None the neutral one. A mark with a `name` appears in the legend.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from numpy.typing import ArrayLike


@dataclass(frozen=True, kw_only=True)
class Mark:
    name: str = ""
    series: int | None = 0


@dataclass(frozen=True)
class Points(Mark):
    x: ArrayLike
    y: ArrayLike
    cases: Sequence[str] = ()
    """The patient behind each point, whom a click opens."""
    symbol: Literal["dot", "tick"] = "dot"


@dataclass(frozen=True)
class Line(Mark):
    x: ArrayLike
    y: ArrayLike
    steps: bool = False
    """Hold each y until the next x."""


@dataclass(frozen=True)
class Band(Mark):
    x: ArrayLike
    lower: ArrayLike
    upper: ArrayLike
    steps: bool = False


@dataclass(frozen=True)
class Intervals(Mark):
    """Estimates along x with their bounds, one at each y."""

    y: ArrayLike
    estimate: ArrayLike
    lower: ArrayLike
    upper: ArrayLike


@dataclass(frozen=True)
class Rule(Mark):
    """A dashed reference line across the panel, at an x or at a y."""

    x: float | None = None
    y: float | None = None


@dataclass(frozen=True)
class Texts(Mark):
    """Words centred on their positions."""

    x: ArrayLike
    y: ArrayLike
    texts: Sequence[str]


@dataclass(frozen=True)
class Axis:
    label: str = ""
    """With its unit, as `Column.title` gives it."""
    log: bool = False
    limits: tuple[float, float] | None = None
    ticks: Mapping[float, str] = field(default_factory=dict)
    """Fixed ticks, such as the names of rows. Empty leaves the choice to the plot."""


@dataclass(frozen=True)
class Panel:
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    title: str = ""
    text_rows: int = 0
    """Makes the panel a strip just tall enough for so many rows of Texts, as a risk table is."""
    margin: Mapping[float, str] = field(default_factory=dict)
    """Words at the right edge, by y, such as a forest plot's estimates."""


@dataclass(frozen=True)
class Figure:
    """Panels from top to bottom, on one shared x range."""

    name: str
    title: str
    panels: Sequence[Panel]
