"""Choices that a figure makes alike on screen and in a file."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kitsview.core.figures import (
    Axis,
    Band,
    Bars,
    HeatMap,
    Intervals,
    Line,
    Mark,
    Panel,
    Points,
    Rule,
)
from kitsview.core.folders import resource

SEQUENTIAL = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
"""Viridis, whose lightness rises evenly."""
DIVERGING = ("#2166ac", "#92c5de", "#f7f7f7", "#f4a582", "#b2182b")
"""ColorBrewer's blue to red, which stays readable with colour blindness."""
GREYS = ("#000000", "#ffffff")

POINT_SCALE = ("#2f7fe0", "#a25fc0", "#f08a24")
"""Blue to orange, at a lightness that shows on both a dark and a white background."""

_NARROW_DECADES = 0.3
_SHADE_STEPS = 32
_UNKNOWN_SHADE = "#909090"
CROWDED_POINTS = 2000
_UPRIGHT_CHARACTERS = 64


@cache
def themes() -> Mapping[str, Mapping[str, Any]]:
    return tomllib.loads(resource("themes", "themes.toml").read_text())


def shades(anchors: Sequence[str], fractions: ArrayLike) -> NDArray[np.uint8]:
    """RGB for each fraction of the way along a colour scale."""
    colors = np.array([list(bytes.fromhex(color[1:])) for color in anchors])
    places = np.linspace(0, 1, len(anchors))
    channels = [np.interp(np.asarray(fractions, float), places, values) for values in colors.T]
    return np.stack(channels, axis=-1).round().astype(np.uint8)


@dataclass(frozen=True)
class ColorScale:
    title: str
    limits: tuple[float, float]
    anchors: Sequence[str]


def color_scale(mark: Mark) -> ColorScale | None:
    if isinstance(mark, HeatMap):
        anchors = GREYS if mark.grey else DIVERGING if mark.diverging else SEQUENTIAL
        return ColorScale(mark.title, mark.limits, anchors)
    if isinstance(mark, Points) and mark.shade is not None:
        return ColorScale(mark.shade_title, mark.shade_limits, POINT_SCALE)
    return None


def color_bar(panel: Panel) -> ColorScale | None:
    return next((own for own in map(color_scale, panel.marks) if own and own.title), None)


def point_colors(mark: Points) -> list[str]:
    """Of shaded points, in few enough steps that a plot can reuse its symbols."""
    (low, high), values = mark.shade_limits, np.asarray(mark.shade, float)
    steps = np.rint(np.clip((values - low) / (high - low or 1), 0, 1) * _SHADE_STEPS)
    scale = shades(POINT_SCALE, np.linspace(0, 1, _SHADE_STEPS + 1))
    palette = [*(f"#{rgb.tobytes().hex()}" for rgb in scale), _UNKNOWN_SHADE]
    return [palette[step] for step in np.nan_to_num(steps, nan=-1).astype(int).tolist()]


def round_step(at_least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is this large."""
    power = 10 ** np.floor(np.log10(max(at_least, 1e-12)))
    return float(next(n * power for n in (1, 2, 5, 10) if n * power >= at_least))


def log_ticks(low: float, high: float) -> list[float]:
    """Round numbers between two logarithms."""
    if 0 < high - low < _NARROW_DECADES:
        step = round_step((10**high - 10**low) / 5)
        return (step * np.arange(np.ceil(10**low / step), 10**high / step)).round(12).tolist()
    decades = np.arange(np.floor(max(low, -300)), np.ceil(min(high, 300)) + 1)
    span = high - low
    steps = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9) if span < 0.6 else (1, 1.5, 2, 3, 5, 7)
    values = np.outer(10**decades, steps if span < 1.3 else (1, 2, 5) if span < 3 else (1,)).ravel()
    return [float(v) for v in values[:: len(decades) // 10 + 1] if low <= np.log10(v) <= high]


def is_turned(axis: Axis, columns: int) -> bool:
    """Whether the names along an x axis are too long to stand upright."""
    longest = max(map(len, axis.ticks.values()), default=0)
    return longest > 4 and (longest + 1) * len(axis.ticks) * columns > _UPRIGHT_CHARACTERS


def emptiest_corner(panel: Panel) -> tuple[bool, bool]:
    """Where a legend hides the least: whether at the right, and whether at the top."""
    places = [np.zeros((2, 0))]
    for mark in panel.marks:
        if isinstance(mark, Points | Line):
            places.append(np.array([mark.x, mark.y], float))
        elif isinstance(mark, Intervals):
            places += [
                np.array([x, mark.y], float) for x in (mark.lower, mark.estimate, mark.upper)
            ]
        elif isinstance(mark, Bars):
            for along in np.linspace(np.asarray(mark.base, float), np.asarray(mark.values), 5):
                own = np.array([mark.positions, along], float)
                places.append(own[::-1] if mark.horizontal else own)
        elif isinstance(mark, Band):
            places += [np.array([mark.x, y], float) for y in (mark.lower, mark.upper)]
    heights = np.hstack(places)[1]
    heights = np.sort(heights[np.isfinite(heights)])
    for mark in panel.marks if len(heights) else ():
        if isinstance(mark, Rule) and mark.x is not None:  # it runs from the top to the bottom
            places.append(np.array([[mark.x] * 8, heights[[0, -1] * 4]], float))
    fractions = []
    for axis, values in zip((panel.x, panel.y), np.hstack(places), strict=True):
        ends = np.array(axis.limits or (), float)
        with np.errstate(all="ignore"):
            values, ends = (np.log(each) if axis.log else each for each in (values, ends))
        span = ends if len(ends) else values[np.isfinite(values)]
        fractions.append(
            (values - span.min(initial=np.inf)) / (np.ptp(span) or 1) if len(span) else values
        )
    x, y = fractions
    corners = [(True, True), (False, True), (False, False), (True, False)]
    return min(corners, key=lambda c: ((abs(x - c[0]) < 0.4) & (abs(y - c[1]) < 0.3)).sum())
