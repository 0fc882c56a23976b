"""Reads a small box of a large image. A NIfTI streams past, and is never whole in memory."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from kitsview.core.context import Progress
from kitsview.imaging.formats import nifti, opening, read_volume
from kitsview.imaging.formats.problems import cut_short
from kitsview.imaging.formats.voxels import decoded
from kitsview.imaging.grid import Grid
from kitsview.imaging.region import Box
from kitsview.imaging.volume import Volume


def read_box(path: Path, choose: Callable[[Grid], Box], progress: Progress) -> Volume:
    """`choose` is given the image's grid, and picks a box within it."""
    with opening(path) as name:
        if name != "nifti":
            return box_of(read_volume(path, progress=progress), choose)
        layout = nifti.read_layout(path)
        low, high = choose(layout.grid)
        slab = np.empty(layout.grid.shape[1::-1], layout.dtype)
        array = np.empty(high - low, np.float32)
        with decoded(layout.data_path, layout.encoding, layout.start) as stream:
            stream.seek(layout.skip, 1)
            for k in range(high[2]):
                progress(k / high[2])
                if stream.readinto(slab.reshape(-1).view(np.uint8)) < slab.nbytes:
                    raise cut_short(path)
                if k >= low[2]:
                    array[..., k - low[2]] = slab.T[low[0] : high[0], low[1] : high[1]]
    slope, intercept = layout.scaling
    return Volume(array * slope + intercept, layout.grid.box(low, high).affine)


def box_of(volume: Volume, choose: Callable[[Grid], Box]) -> Volume:
    low, high = choose(volume.grid)
    array = volume.array[tuple(map(slice, low, high))].astype(np.float32)
    return Volume(array, volume.grid.box(low, high).affine)
