"""Brings another phase of a scan onto the grid of the phase that the mask was drawn on."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.context import Progress, no_progress
from kitsview.core.errors import InputError
from kitsview.imaging.grid import Grid, box_corners
from kitsview.imaging.region import Box
from kitsview.imaging.volume import Volume

_LEVELS_MM = (8.0, 4.0, 2.0)
_MARGIN_MM = 25.0
_REACH_MM = 50.0
_SAMPLES = 20_000
_HISTOGRAM_BINS = 32
_ITERATIONS = 60
_LEAST_SIDE = 8
_SLAB_VOXELS = 1 << 22
_SEED = 1
_SUSPECT_DEGREES = 15.0


def align_rigidly(
    moving: Volume, fixed: Volume, region_box: Box | None = None, progress: Progress = no_progress
) -> Volume:
    """`moving`, shifted and turned to match `fixed`, on the grid of `fixed`.

    `region_box`, in the voxels of `fixed`, confines the matching to that box and a margin.
    """
    movement, centre = find_movement(moving, fixed, region_box, lambda done: progress(0.7 * done))
    aligned = _resample(moving, fixed.grid, movement, lambda done: progress(0.7 + 0.3 * done))
    shift = movement[:3, :3] @ centre + movement[:3, 3] - centre
    angle = np.degrees(np.arccos(np.clip((np.trace(movement[:3, :3]) - 1) / 2, -1, 1)))
    notes = [
        f"Aligned rigidly: this phase lay {np.linalg.norm(shift):.1f} mm away (right "
        f"{shift[0]:z.1f}, anterior {shift[1]:z.1f}, superior {shift[2]:z.1f}) and was turned by "
        f"{angle:.1f}°."
    ]
    if angle > _SUSPECT_DEGREES:
        notes.append("Patients seldom turn so far between phases: check the alignment by eye.")
    return replace(aligned, notes=(*aligned.notes, *notes))


def resample_onto(moving: Volume, grid: Grid, progress: Progress = no_progress) -> Volume:
    """`moving` on another grid, by position alone, with linear interpolation."""
    if moving.grid.same_as(grid):
        return replace(moving, affine=grid.affine)
    return _resample(moving, grid, np.eye(4), progress)


def find_movement(
    moving: Volume, fixed: Volume, region_box: Box | None = None, progress: Progress = no_progress
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The RAS affine that takes a point of `fixed` to the same anatomy in `moving`, and the
    centre of the part that was matched."""
    import SimpleITK as sitk

    whole = (np.zeros(3, np.int64), np.array(fixed.grid.shape))
    box = region_box if region_box is not None and (region_box[1] > region_box[0]).all() else whole
    target = _around(fixed, fixed.grid.to_world(box_corners(*box)), _MARGIN_MM)
    centre = _centre(target.grid)
    # Phases usually share their coordinates. Where an export has lost them, centres are a guide.
    shifts = [np.zeros(3)]
    if np.linalg.norm(offset := _centre(moving.grid) - _centre(fixed.grid)) > _LEVELS_MM[0]:
        shifts.append(offset)
    corners = target.grid.to_world(box_corners((0, 0, 0), target.grid.shape))
    source = _around(moving, np.vstack([corners + shift for shift in shifts]), _REACH_MM)
    if min(*target.grid.shape, *source.grid.shape) < 4:
        raise InputError(
            "There are too few slices to align.", "Use it without alignment.", moving.path
        )
    starts = [sitk.Euler3DTransform(centre.tolist(), 0, 0, 0, shift.tolist()) for shift in shifts]
    progress(0.0)
    finest = [_to_itk(_shrunk(volume, _LEVELS_MM[-1])) for volume in (target, source)]
    for level, size in enumerate(_LEVELS_MM):
        progress((level + 1) / (len(_LEVELS_MM) + 1))
        still, moved = (
            sitk.BinShrink(i, _factors(i.GetSize(), i.GetSpacing(), size)) for i in finest
        )
        scores = [_register(still, moved, start, size) for start in starts]
        if not np.isfinite(min(scores)):
            raise InputError(
                "It shows too little of the same anatomy as the mask's phase to be aligned.",
                "Check that both are of the same patient, or use it without alignment.",
                moving.path,
            )
        starts = [starts[int(np.argmin(scores))]]
    movement = np.eye(4)
    movement[:3, :3] = np.reshape(starts[0].GetMatrix(), (3, 3))
    movement[:3, 3] = starts[0].TransformPoint((0.0, 0.0, 0.0))
    return movement, centre


def _register(fixed: Any, moving: Any, transform: Any, size: float) -> float:
    """Improve `transform` in place. Returns the negated mutual information."""
    import SimpleITK as sitk

    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfThreads(1)  # threads would add up the metric in a varying order
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsMattesMutualInformation(_HISTOGRAM_BINS)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(1.0, _SAMPLES / fixed.GetNumberOfPixels()), _SEED)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(size / 2, size / 200, _ITERATIONS, 0.6, 1e-10)
    radius = float(np.linalg.norm(np.multiply(fixed.GetSize(), fixed.GetSpacing()))) / 4
    method.SetOptimizerScales([radius**2] * 3 + [1.0] * 3)
    method.SetInitialTransform(transform, inPlace=True)
    try:
        method.Execute(fixed, moving)
    except RuntimeError:  # the images do not overlap, or one is flat
        return np.inf
    return method.GetMetricValue()


def _centre(grid: Grid) -> NDArray[np.float64]:
    return grid.to_world((np.array(grid.shape) - 1) / 2)


def _around(volume: Volume, points: NDArray[np.float64], margin: float) -> Volume:
    """The part of a volume that holds some RAS points and a margin, without a copy."""
    grid = volume.grid
    indices, spare = grid.to_index(points), margin / np.array(grid.spacing)
    low = np.floor(indices.min(axis=0) - spare).clip(0, np.array(grid.shape) - 1).astype(int)
    high = np.ceil(indices.max(axis=0) + spare).clip(low + 1, grid.shape).astype(int)
    return Volume(volume.array[tuple(map(slice, low, high))], grid.box(low, high).affine)


def _factors(shape: Any, spacing: Any, size: float) -> list[int]:
    most = np.array(shape) // _LEAST_SIDE
    return np.minimum(np.rint(size / np.array(spacing)), most).clip(1).astype(int).tolist()


def _shrunk(volume: Volume, size: float) -> Volume:
    """Means over blocks about `size` mm wide, with metal and padding clipped off."""
    factors = np.array(_factors(volume.grid.shape, volume.spacing, size))
    shape = volume.grid.shape // factors
    total = np.zeros(
        shape, np.float32, order="F" if np.diff(volume.array.strides).sum() > 0 else "C"
    )
    for corner in np.ndindex(*factors):
        total += volume.array[tuple(map(slice, corner, shape * factors, factors))]
    np.nan_to_num(total, copy=False, posinf=0, neginf=0)
    total.clip(*np.percentile(total[::2, ::2, ::2], (0.5, 99.9)), out=total)
    scale = np.diag([*factors, 1.0])
    scale[:3, 3] = (factors - 1) / 2
    return Volume(total, volume.affine @ scale)


def _geometry(grid: Grid) -> dict[str, list[float]]:
    """ITK is given RAS where it expects LPS, which does no harm while every image is."""
    return {
        "Origin": grid.affine[:3, 3].tolist(),
        "Spacing": list(grid.spacing),
        "Direction": (grid.steps / grid.spacing).ravel().tolist(),
    }


def _to_itk(volume: Volume) -> Any:
    import SimpleITK as sitk

    image = sitk.GetImageFromArray(volume.array.T.astype(np.float32))
    for name, value in _geometry(volume.grid).items():
        getattr(image, f"Set{name}")(value)
    return image


def _resample(
    moving: Volume, grid: Grid, movement: NDArray[np.float64], progress: Progress
) -> Volume:
    """A slab at a time, so that no whole copy in floating point exists."""
    import SimpleITK as sitk

    moved = Volume(moving.array, np.linalg.solve(movement, moving.affine).astype(np.float64))
    array = np.empty(grid.shape, moving.array.dtype, order="F")
    lowest, outside = np.nanmin(moving.array), 0
    depth = max(1, _SLAB_VOXELS // (grid.shape[0] * grid.shape[1]))
    for first in range(0, grid.shape[2], depth):
        progress(first / grid.shape[2])
        slab = grid.box((0, 0, first), (*grid.shape[:2], min(first + depth, grid.shape[2])))
        corners = slab.to_world(box_corners((0, 0, 0), slab.shape))
        resampler = sitk.ResampleImageFilter()
        resampler.SetSize(slab.shape)
        resampler.SetDefaultPixelValue(np.nan)
        for name, value in _geometry(slab).items():
            getattr(resampler, f"SetOutput{name}")(value)
        source = _to_itk(_around(moved, corners, 2 * max(moved.spacing)))
        values = sitk.GetArrayFromImage(resampler.Execute(source)).T
        uncovered = np.isnan(values)
        outside += int(uncovered.sum())
        values[uncovered] = lowest
        array[:, :, first : first + depth] = values if array.dtype.kind == "f" else np.rint(values)
    if outside == array.size:
        raise InputError(
            "It does not overlap the mask's phase.", "Align it, or check the files.", moving.path
        )
    notes = ["Resampled onto the grid of the mask's phase, with linear interpolation."]
    if outside:
        share = 100 * outside / array.size
        notes.append(f"{share:.3g}% of that grid lies outside this phase, and reads {lowest:g}.")
    return Volume(array, grid.affine, moving.path, (*moving.notes, *notes))
