"""Filters that are one pass along each axis in turn."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kitsview.imaging.radiomics.filters import Filter

Image = NDArray[np.float64]
Spacing = Sequence[float]
Chain = tuple[tuple[float, ...], ...]
"""The kernels that pass along one axis, each of odd length."""

_MODES = {"mirror": "reflect", "nearest": "nearest", "periodic": "wrap", "zero": "constant"}
_LAWS = {
    "L3": (1, 2, 1),
    "E3": (-1, 0, 1),
    "S3": (-1, 2, -1),
    "L5": (1, 4, 6, 4, 1),
    "E5": (-1, -2, 0, 2, 1),
    "S5": (-1, 0, 2, 0, -1),
    "W5": (-1, 2, 0, -2, 1),
    "R5": (1, -4, 6, -4, 1),
}


def mean(spec: Filter, image: Image, spacing: Spacing) -> Image:
    return _box_mean(spec, image, spec.support)


def laplacian_of_gaussian(spec: Filter, image: Image, spacing: Spacing) -> Image:
    """Second derivatives are per voxel, as IBSI has them. Where voxels are not cubes, they are
    per the finest step, so that the filter stays round in the patient."""
    axes = range(spec.dimensions)
    steps = np.array(spacing[: spec.dimensions])
    response = np.zeros_like(image)
    for axis in axes:
        response += (steps.min() / steps[axis]) ** 2 * ndimage.gaussian_filter(
            image,
            spec.sigma_mm / steps,
            order=[2 * (other == axis) for other in axes],
            mode=_MODES[spec.boundary],
            truncate=spec.cutoff,
            axes=axes,
        )
    return response


def laws(spec: Filter, image: Image, spacing: Spacing) -> Image:
    kernels = [np.array(_LAWS[spec.kernels[2 * n : 2 * n + 2]]) for n in range(spec.dimensions)]
    response = _pooled(spec, image, [(tuple(k / np.linalg.norm(k)),) for k in kernels])
    if not spec.energy_distance:
        return response
    return _box_mean(spec, np.abs(response), 2 * spec.energy_distance + 1)


def wavelet(spec: Filter, image: Image, spacing: Spacing) -> Image:
    """The undecimated transform: each level spreads the taps twice as far apart."""
    import pywt

    bank = pywt.Wavelet(spec.wavelet)
    taps = {"L": bank.dec_lo, "H": bank.dec_hi}

    def kernel(band: str, level: int) -> tuple[float, ...]:
        spread = np.zeros(bank.dec_len * 2**level + 1)
        spread[: -1 : 2**level] = taps[band]
        return tuple(spread)

    coarsening = [kernel("L", level) for level in range(spec.level - 1)]
    return _pooled(spec, image, [(*coarsening, kernel(b, spec.level - 1)) for b in spec.bands])


def _box_mean(spec: Filter, image: Image, width: int) -> Image:
    axes = range(spec.dimensions)
    return ndimage.uniform_filter(image, width, mode=_MODES[spec.boundary], axes=axes)


def _pooled(spec: Filter, image: Image, chains: list[Chain]) -> Image:
    turns = Counter([tuple(chains)] if spec.pooling == "none" else _right_angle_turns(chains))
    pooled = np.full_like(image, -np.inf if spec.pooling == "max" else 0)
    for turn, response in _responses(image, sorted(turns), _MODES[spec.boundary]):
        if spec.pooling == "max":
            np.maximum(pooled, response, out=pooled)
        else:
            pooled += response * (turns[turn] / turns.total())
    return pooled


def _right_angle_turns(chains: list[Chain]) -> Iterator[tuple[Chain, ...]]:
    """The 4 rotations of a square or the 24 of a cube, without their mirror images."""
    count = len(chains)
    for order in itertools.permutations(range(count)):
        for signs in itertools.product((1, -1), repeat=count):
            if np.linalg.det(np.eye(count)[list(order)] * signs) > 0:
                yield tuple(
                    tuple(kernel[::sign] for kernel in chains[source])
                    for source, sign in zip(order, signs, strict=True)
                )


def _responses(
    image: Image, turns: list[tuple[Chain, ...]], mode: str, axis: int = 0
) -> Iterator[tuple[tuple[Chain, ...], Image]]:
    """Sorted turns that begin alike share those passes."""
    if axis == len(turns[0]):
        yield turns[0], image
        return
    for chain, alike in itertools.groupby(turns, key=lambda turn: turn[axis]):
        passed = image
        for kernel in chain:
            passed = ndimage.convolve1d(passed, kernel, axis, mode=mode)
        yield from _responses(passed, list(alike), mode, axis + 1)
