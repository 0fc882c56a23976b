"""The noise of four kinds of scanner, with the mean and variance that each should give."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Model = Literal["gaussian", "poisson", "rician", "speckle"]

POISSON_REFERENCE = 100.0
"""The signal at which counting noise has the standard deviation `sigma`."""
_FAINTEST_SIGMA = 1e-3


@dataclass(frozen=True)
class Noise:
    """Counts and magnitudes cannot be negative, so all but the Gaussian see such values as 0."""

    model: Model
    sigma: float = 20.0
    looks: int = 4
    """How many independent speckle patterns are averaged."""

    def add(self, signal: NDArray[Any], rng: np.random.Generator, grain: ArrayLike = 0) -> Floats:
        """`grain` is the SD, in pixels, of a Gaussian that makes neighbours' noise alike.

        It leaves each pixel's own distribution as it is. Counts stay independent.
        """
        clean = self._clean(signal)

        def normal() -> Floats:
            return _grainy(rng.standard_normal(clean.shape), grain)

        match self.model:
            case "gaussian":
                return clean + self.sigma * normal()
            case "poisson":
                counts = (clean / self._quantum).clip(0, 1e18)
                return rng.poisson(counts).astype(float) * self._quantum if self.sigma else clean
            case "rician":
                return np.hypot(clean + self.sigma * normal(), self.sigma * normal())
        power = sum(normal() ** 2 for _ in range(2 * self.looks)) / (2 * self.looks)
        return clean * np.sqrt(power) / self._mean_amplitude

    def moments(self, signal: NDArray[Any]) -> tuple[float, float]:
        """The expected mean and variance over these pixels, with their own spread included."""
        from scipy.special import i0e, i1e

        means = clean = self._clean(signal)
        match self.model:
            case "gaussian":
                squares = clean**2 + self.sigma**2
            case "poisson":
                squares = clean**2 + clean * self._quantum
            case "rician":
                sigma = max(self.sigma, _FAINTEST_SIGMA)
                z = (clean / sigma) ** 2 / 4
                means = sigma * np.sqrt(np.pi / 2) * ((1 + 2 * z) * i0e(z) + 2 * z * i1e(z))
                squares = clean**2 + 2 * sigma**2
            case "speckle":
                squares = (clean / self._mean_amplitude) ** 2
        return float(means.mean()), max(float(squares.mean() - means.mean() ** 2), 0.0)

    def _clean(self, signal: NDArray[Any]) -> Floats:
        return signal.astype(float).clip(None if self.model == "gaussian" else 0, np.inf)

    @property
    def _quantum(self) -> float:
        """What one count is worth."""
        return max(self.sigma, _FAINTEST_SIGMA) ** 2 / POISSON_REFERENCE

    @property
    def _mean_amplitude(self) -> float:
        """Of a Nakagami distribution with unit power, which for one look is Rayleigh's."""
        from scipy.special import poch

        return float(poch(self.looks, 0.5) / np.sqrt(self.looks))


def snr(mean: float, variance: float) -> float:
    return mean / variance**0.5 if variance > 0 else np.nan


def cnr(one: tuple[float, float], other: tuple[float, float]) -> float:
    """Of two regions' means and variances. The noise is the root of their mean variance."""
    return snr(abs(one[0] - other[0]), (one[1] + other[1]) / 2)


def _grainy(white: Floats, grain: ArrayLike) -> Floats:
    if not np.any(grain):
        return white
    from scipy import fft, ndimage

    gain = ndimage.fourier_gaussian(np.ones(white.shape), grain)
    return fft.ifftn(fft.fftn(white) * gain).real / np.sqrt((gain**2).mean())
