"""Local intensity: the mean within a sphere of 1 cm³ around a voxel."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel
from kitsview.imaging.radiomics.preparation import PEAK_RADIUS_MM, Prepared
from kitsview.imaging.radiomics.voxels import flat
from kitsview.imaging.region import Region, Runs

Indices = NDArray[np.int64]

_WHOLE_VECTORS = 16
_MAX_GAP, _MAX_STRETCH = 48, 2048
_MAX_INT32_TERMS = 2**16


def peak_features(prepared: Prepared) -> dict[str, float]:
    """The sphere takes in every voxel of the image that is a number, inside the region or not."""
    image, region = prepared.intensities, prepared.intensity_region
    assert image is not None
    chords = _chords(tuple(map(tuple, prepared.grid.steps.tolist())), image.shape)
    reach = np.abs(chords).max(axis=0)
    reach = np.array([reach[:2].max() + 1, reach[2], reach[3]])
    voxels = int((chords[:, 1] - chords[:, 0]).sum())
    known = None if image.dtype == np.int16 else np.isfinite(image)
    if known is not None and not known.all():
        image = np.asfortranarray(np.where(known, image, 0))
    elif _fits(chords, region):
        sums = _sphere_sums(image, region, chords, reach, voxels)
        return _peaks(prepared, sums, voxels)
    else:
        known = np.ones(image.shape, bool, order="F")
    counts = _sphere_sums(known.astype(np.int16, order="F"), region, chords, reach, voxels)
    return _peaks(prepared, _sphere_sums(image, region, chords, reach, voxels) / counts, 1)


def _peaks(prepared: Prepared, sums: NDArray[Any], voxels: int) -> dict[str, float]:
    brightest = (prepared.values == prepared.values.max()).nonzero()[0]
    return {"loc_peak_loc": sums[brightest].max() / voxels, "loc_peak_glob": sums.max() / voxels}


def _fits(chords: Indices, region: Region) -> bool:
    """Whether every sphere lies within the array."""
    low, high = region.box
    ahead = -chords.min(axis=0)[[0, 2, 3]]
    return bool((low >= ahead).all() and (high + ahead <= region.grid.shape).all())


@lru_cache(maxsize=8)
def _chords(steps: tuple[tuple[float, ...], ...], shape: tuple[int, ...]) -> Runs:
    """The sphere as runs around (0, 0, 0), with empty ones added to make a multiple of four."""
    metric = np.transpose(steps) @ steps
    reach = np.minimum(PEAK_RADIUS_MM * np.linalg.inv(metric).diagonal() ** 0.5, shape).astype(int)
    k, j = np.mgrid[-reach[2] : reach[2] + 1, -reach[1] : reach[1] + 1].reshape(2, -1)
    middle = -(metric[0, 1] * j + metric[0, 2] * k) / metric[0, 0]
    across = metric[1, 1] * j * j + 2 * metric[1, 2] * j * k + metric[2, 2] * k * k
    half_squared = middle**2 + (PEAK_RADIUS_MM**2 - across) / metric[0, 0]
    half = np.sqrt(half_squared.clip(0))
    start = np.ceil(middle - half).clip(-reach[0])
    stop = np.floor(middle + half).clip(None, reach[0]) + 1
    runs = np.column_stack([start, stop, j, k])[(half_squared >= 0) & (start < stop)]
    return np.concatenate([runs, np.zeros((-len(runs) % 4, 4))]).astype(np.int64)


def _sphere_sums(
    image: NDArray[Any], region: Region, chords: Runs, reach: Indices, voxels: int
) -> NDArray[Any]:
    if voxels >= _MAX_INT32_TERMS:
        image = np.asfortranarray(image, np.float64)
    kind = np.int32 if image.dtype == np.int16 else np.float64
    low, high = region.box
    width, height, _ = (high - low + 2 * reach).tolist()
    ring = np.empty((2 * int(reach[2]) + 1) * height * width + _WHOLE_VECTORS, kind)
    sums = np.empty(region.voxels, kind)
    shape, ends = np.array(image.shape), np.empty(2 * len(chords), np.int64)
    _sum_chords(
        *flat(image), shape, region.runs, low, reach, width, height, chords, ends, ring, sums
    )
    return sums


@kernel
def _sum_chords(
    memory: NDArray[Any],
    row: int,
    slab: int,
    shape: Indices,
    runs: Runs,
    low: Indices,
    reach: Indices,
    width: int,
    height: int,
    chords: Runs,
    ends: Indices,
    ring: NDArray[Any],
    sums: NDArray[Any],
) -> None:
    """A chord's sum is the difference of two running sums, kept for the slabs within reach."""
    slabs, left, front = 2 * reach[2] + 1, low[0] - reach[0], low[1] - reach[1]
    first, last = max(left, 0), min(left + width - 1, shape[0])
    current = ready = -(2**31)
    voxel, following = np.uint64(0), 0
    stretch = np.empty(max(_MAX_STRETCH, width) + _WHOLE_VECTORS, ring.dtype)
    for n in range(len(runs)):
        if runs[n, 3] != current:
            current = runs[n, 3]
            for k in range(max(ready, current - reach[2]), current + reach[2] + 1):
                for j in range(front, front + height):
                    line = (k % slabs * height + j - front) * width - left
                    inside = (j >= 0) & (j < shape[1]) & (k >= 0) & (k < shape[2])
                    for i in range(left, first + 1):
                        ring[np.uint64(line + i)] = 0
                    total, stop = ring[line + first], last if inside else first
                    source, target = (
                        np.uint64(k * slab + j * row + first),
                        np.uint64(line + first + 1),
                    )
                    for at in range(np.uint64(stop - first)):
                        total += memory[source + at]
                        ring[target + at] = total
                    for i in range(stop + 1, left + width):
                        ring[np.uint64(line + i)] = total
            ready = current + reach[2] + 1
            for c in range(len(chords)):
                line = ((current + chords[c, 3]) % slabs * height + chords[c, 2]) * width
                ends[2 * c], ends[2 * c + 1] = line + chords[c, 0], line + chords[c, 1]

        if n < following:
            continue
        # Runs with little between them are done as one stretch, since each loop costs to start.
        here = (runs[n, 2] - front) * width + runs[n, 0] - left
        end, following = here, n
        while following < len(runs) and runs[following, 3] == current:
            origin = (runs[following, 2] - front) * width - left
            too_long = origin + runs[following, 1] - here > _MAX_STRETCH
            if following > n and (origin + runs[following, 0] - end > _MAX_GAP or too_long):
                break
            end = origin + runs[following, 1]
            following += 1
        padded = np.uint64(end - here + _WHOLE_VECTORS - 1 & -_WHOLE_VECTORS)
        for at in range(padded):
            stretch[at] = 0
        for c in range(0, len(ends), 8):
            a0, a1 = np.uint64(here + ends[c]), np.uint64(here + ends[c + 1])
            b0, b1 = np.uint64(here + ends[c + 2]), np.uint64(here + ends[c + 3])
            c0, c1 = np.uint64(here + ends[c + 4]), np.uint64(here + ends[c + 5])
            d0, d1 = np.uint64(here + ends[c + 6]), np.uint64(here + ends[c + 7])
            for at in range(padded):
                two = (ring[a1 + at] - ring[a0 + at]) + (ring[b1 + at] - ring[b0 + at])
                more = (ring[c1 + at] - ring[c0 + at]) + (ring[d1 + at] - ring[d0 + at])
                stretch[at] += two + more
        for m in range(n, following):
            origin = (runs[m, 2] - front) * width - left - here
            for i in range(runs[m, 0], runs[m, 1]):
                sums[voxel] = stretch[np.uint64(origin + i)]
                voxel += np.uint64(1)
