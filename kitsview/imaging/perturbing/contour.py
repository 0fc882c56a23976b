"""A region prepared once, from which offset and randomly displaced contours are drawn cheaply."""

import threading
from collections.abc import Sequence
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from kitsview.core.context import Progress, no_progress
from kitsview.core.jit import kernel
from kitsview.imaging.bitmap import Words
from kitsview.imaging.perturbing.crossings import Floats, Indices
from kitsview.imaging.perturbing.disagreement import CORRELATION_MM, WHOLE_SHARE
from kitsview.imaging.perturbing.distance import Shell, SmoothSurface
from kitsview.imaging.region import Region

Seed = int | Sequence[int]

CUT_SIGMAS = 3.0
"""No displacement is larger than this many standard deviations."""

_KNOTS = 32
"""Along each of the patient's axes, after which the pattern repeats."""
_KNOTS_PER_LENGTH = 2.0
_HIGHEST_WAVE = 11
_SPARE_REACH = 1.5
_SAMPLED_POINTS = 1000

_PREPARED: WeakKeyDictionary[Region, "Contour"] = WeakKeyDictionary()


class Contour:
    """Threads may share one."""

    def __init__(self, region: Region) -> None:
        self.region = Region(region.grid, region.runs)  # a copy lets `of` forget the original
        self._lock = threading.Lock()
        self._surface: SmoothSurface | None = None
        self._shell: Shell | None = None

    @classmethod
    def of(cls, region: Region) -> "Contour":
        """The same one for as long as the region lives."""
        return _PREPARED.get(region) or _PREPARED.setdefault(region, cls(region))

    def shell(self, low: float, high: float, progress: Progress = no_progress) -> Shell:
        """One that covers these distances. Asking for the widest first saves work."""
        with self._lock:
            self._surface = self._surface or SmoothSurface(self.region)
            shell = self._shell
            if not shell:
                shell = self._surface.shell(low, high, progress)
            elif low < shell.low or high > shell.high:
                low = low * _SPARE_REACH if low < shell.low else shell.low
                high = high * _SPARE_REACH if high > shell.high else shell.high
                shell = self._surface.shell(low, high, progress)
            self._shell = shell
            return shell

    def moved(
        self,
        offset_mm: float = 0.0,
        random_mm: float = 0.0,
        seed: Seed = 0,
        correlation_mm: float = CORRELATION_MM,
        whole_share: float = WHOLE_SHARE,
        progress: Progress = no_progress,
    ) -> Region:
        """The surface moved outwards by the offset plus a smooth Gaussian field of that SD.

        A negative SD gives the same field with its sign turned.
        """
        if not (self.region.voxels and (offset_mm or random_mm)):
            return self.region
        reach = CUT_SIGMAS * abs(random_mm)
        low, high = offset_mm - reach, offset_mm + reach
        shell = self.shell(low, high, progress)
        frame, words = shell.frame, shell.words.copy()
        knots = np.zeros(0)
        if random_mm:
            rng = np.random.default_rng(seed)
            offset_mm += random_mm * whole_share**0.5 * rng.standard_normal()
            knots = _smooth_noise(rng, random_mm * (1 - whole_share) ** 0.5)
        _displace(
            shell.voxels,
            shell.distances,
            np.searchsorted(shell.distances, [min(low, 0), low, high, max(high, 0)]),
            float(offset_mm),
            knots,
            np.ascontiguousarray(frame.grid.affine * (_KNOTS_PER_LENGTH / correlation_mm), float),
            np.array([frame.low, frame.size]),
            words,
        )
        return frame.region(words)

    def mean_displacement_sd(self, random_mm: float, correlation_mm: float) -> float:
        """Of the random displacement's mean over the surface, where local errors partly cancel."""
        grid = self.region.grid
        shell = self.shell(0, 0)
        near = shell.voxels[np.abs(shell.distances) < min(grid.spacing)]
        if len(near) < 2:
            return random_mm
        points = grid.to_world(near[:: -(-len(near) // _SAMPLED_POINTS)]) / correlation_mm
        squares = sum(np.subtract.outer(along, along) ** 2 for along in points.T)
        local = (np.exp(-squares).sum() - len(points)) / (len(points) * (len(points) - 1))
        return random_mm * float(WHOLE_SHARE + (1 - WHOLE_SHARE) * local) ** 0.5


def _smooth_noise(rng: np.random.Generator, sd: float) -> Floats:
    """At the knots, flat, with the correlation exp(-(distance / length)²).

    Each value sums thousands of waves, so it is Gaussian though their amplitudes are uniform.
    """
    waves = _waves()
    count = waves.shape[1]
    amplitudes = sd * 3**0.5 * rng.uniform(-1, 1, (count, count * count))
    return (waves @ (waves @ amplitudes).reshape(_KNOTS, count, count) @ waves.T).ravel()


@cache
def _waves() -> Floats:
    """Knots × the waves that matter along one axis, scaled so that their squares sum to 1."""
    frequencies = 2 * np.pi * np.arange(-_HIGHEST_WAVE, _HIGHEST_WAVE + 1) / _KNOTS
    power = np.exp(-((frequencies * _KNOTS_PER_LENGTH / 2) ** 2))
    phases = np.outer(range(_KNOTS), frequencies)
    return (np.cos(phases) + np.sin(phases)) * np.sqrt(power / power.sum())


_NEIGHBOURS_UNSHARED = 2 * (1 - np.exp(-(_KNOTS_PER_LENGTH**-2)))


@kernel
def _displace(
    voxels: NDArray[np.uint16],
    distances: Floats,
    bounds: Indices,
    offset: float,
    knots: Floats,
    to_knots: Floats,
    layout: Indices,
    words: Words,
) -> None:
    """Flip the voxels that the surface passes. Those between the middle bounds are in doubt."""

    def locate(axis: int, i: int, j: int, k: int) -> tuple[int, int, float, float]:
        at = to_knots[axis, 0] * i + to_knots[axis, 1] * j + to_knots[axis, 2] * k
        at += to_knots[axis, 3]
        knot = int(np.floor(at))
        part = at - knot
        variance = 1 - _NEIGHBOURS_UNSHARED * part * (1 - part)
        return knot & _KNOTS - 1, knot + 1 & _KNOTS - 1, part, variance

    def along(row: int, first: int, second: int, part: float) -> float:
        start = knots[np.uint64(row * _KNOTS + first)]
        return start + part * (knots[np.uint64(row * _KNOTS + second)] - start)

    for n in range(bounds[0], bounds[3]):
        i, j, k = voxels[n, 0] + 0, voxels[n, 1] + 0, voxels[n, 2] + 0  # widened, with a sign
        inside = n < bounds[1]
        if bounds[1] <= n < bounds[2]:
            r0, r1, r, r_variance = locate(0, i, j, k)
            a0, a1, a, a_variance = locate(1, i, j, k)
            s0, s1, s, s_variance = locate(2, i, j, k)
            near = (1 - a) * along(r0 * _KNOTS + a0, s0, s1, s)
            near += a * along(r0 * _KNOTS + a1, s0, s1, s)
            far = (1 - a) * along(r1 * _KNOTS + a0, s0, s1, s)
            far += a * along(r1 * _KNOTS + a1, s0, s1, s)
            # Interpolation lowers the variance between knots, so it is restored.
            field = (near + r * (far - near)) / np.sqrt(r_variance * a_variance * s_variance)
            inside = distances[n] < offset + field
        row = (k - layout[0, 2]) * layout[1, 1] + j - layout[0, 1]
        bit = np.uint64(row * layout[1, 0] + i - layout[0, 0])
        flip = np.uint64(inside != (distances[n] < 0))
        words[bit >> np.uint64(6)] ^= flip << (bit & np.uint64(63))
