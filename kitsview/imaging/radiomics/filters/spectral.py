"""Filters that are applied in the Fourier domain."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import fft

from kitsview.imaging.radiomics.filters import Filter
from kitsview.imaging.radiomics.filters.separable import Image, Spacing

_PADDING = {"mirror": "symmetric", "nearest": "edge", "periodic": "wrap", "zero": "constant"}
_AXIAL, _CORONAL, _SAGITTAL = (0, 1), (0, 2), (1, 2)


def gabor(spec: Filter, image: Image, spacing: Spacing) -> Image:
    """The modulus of the complex response, pooled over directions and averaged over planes."""
    planes = [_AXIAL] if spec.dimensions == 2 else [_AXIAL, _CORONAL, _SAGITTAL]
    response = np.zeros_like(image)
    for plane in planes:
        slices, sums = (np.moveaxis(array, plane, (1, 2)) for array in (image, response))
        steps = [spacing[axis] for axis in plane]
        reach = spec.reach(steps)
        size = [fft.next_fast_len(n + 2 * r) for n, r in zip(slices.shape[1:], reach, strict=True)]
        spectra = fft.fft2(np.array(list(_gabor_kernels(spec, steps, reach)), np.complex64), size)
        inside = [slice(2 * r, 2 * r + n) for n, r in zip(slices.shape[1:], reach, strict=True)]
        for own, total in zip(slices, sums, strict=True):
            spectrum = fft.fft2(_padded(spec, own.astype(np.float32), reach), size)
            moduli = np.abs(fft.ifft2(spectra * spectrum, overwrite_x=True)[:, *inside])
            total += moduli.max(axis=0) if spec.pooling == "max" else moduli.mean(axis=0)
    return response / len(planes)


def _gabor_kernels(spec: Filter, steps: Spacing, reach: Sequence[int]) -> Iterator[Image]:
    x, y = np.ix_(*(np.arange(-r, r + 1) * step for r, step in zip(reach, steps, strict=True)))
    if spec.pooling == "none":
        angles = np.array([spec.angle])
    else:  # opposite directions have the same modulus
        angles = np.unique(np.arange(0, 360, spec.angle).round(6) % 180)
    for angle in np.radians(angles):
        along = x * math.cos(angle) + y * math.sin(angle)
        across = x * math.sin(angle) - y * math.cos(angle)
        envelope = -(along**2 + (spec.gamma * across) ** 2) / (2 * spec.sigma_mm**2)
        yield np.exp(envelope + 2j * np.pi * along / spec.wavelength_mm)


def simoncelli(spec: Filter, image: Image, spacing: Spacing) -> Image:
    """One isotropic band, two octaves wide. Level 1 ends at the Nyquist frequency."""
    axes = range(spec.dimensions)
    wraps = spec.boundary == "periodic"
    reach = [0 if wraps or n not in axes else r for n, r in enumerate(spec.reach(spacing))]
    padded = _padded(spec, image.astype(np.float32), reach)
    # IBSI's reference maps sample the band from -π to π with both ends included.
    samples = [
        fft.ifftshift(np.linspace(-1, 1, n, dtype=np.float32)) if axis in axes and n > 1 else [0.0]
        for axis, n in enumerate(padded.shape)
    ]
    frequency = np.sqrt(sum(along**2 for along in np.ix_(*samples))) * 2 ** (spec.level - 1)
    band = np.cos(np.pi / 2 * np.log2(2 * frequency.clip(0.25, 1)))
    spectrum = fft.fftn(padded, axes=axes)
    spectrum *= band
    response = fft.ifftn(spectrum, axes=axes, overwrite_x=True).real
    inside = tuple(slice(r, r + n) for r, n in zip(reach, image.shape, strict=True))
    return response[inside].astype(np.float64)


def _padded(spec: Filter, array: np.ndarray, reach: Sequence[int]) -> np.ndarray:
    return np.pad(array, [(r, r) for r in reach], _PADDING[spec.boundary])  # type: ignore[call-overload]
