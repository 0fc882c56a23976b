"""Clusters of the voxels of a small image, and the piece of one that holds a seed point."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from kitsview.core.context import Progress, no_progress
from kitsview.core.errors import InputError
from kitsview.imaging.editing.drawing import swept
from kitsview.imaging.editing.edges import from_array, voxels_of
from kitsview.imaging.region import Region
from kitsview.imaging.segmentation import spectral
from kitsview.imaging.segmentation.block import Block, known_values
from kitsview.imaging.volume import Volume

_SEED_MM = 6.0
"""The seed's cluster is the commonest in a ball this wide, since one voxel is mostly noise."""


@dataclass(frozen=True, eq=False)
class Clusters:
    image: Volume
    """As it was clustered, which is as `smoothed` gives it."""
    numbers: NDArray[np.uint8]
    """Each voxel's cluster, from 0 for the darkest."""

    @classmethod
    def by_graph(
        cls,
        image: Volume,
        count: int,
        contrast: float,
        cell_mm: float | None = None,
        progress: Progress = no_progress,
    ) -> "Clusters":
        """The graph's cells are `cell_mm` wide, or wider if there would be too many."""
        shape = np.array(image.grid.shape)
        wanted = shape.prod() * image.grid.voxel_volume / cell_mm**3 if cell_mm else np.inf
        most = int(np.clip(wanted, 64, spectral.MOST_CELLS))
        block = Block.of(image, (0 * shape, shape), most)
        if block.values.size < 2 * count:
            raise InputError("The box holds too few voxels.", "Make it larger.")
        spatial_mm = float(block.spacing.prod()) ** (1 / 3)
        graph = spectral.affinities(block, spatial_mm, contrast)
        scores = spectral.memberships(spectral.embedding(graph, count, progress))
        chosen = np.eye(count)[scores.argmax(axis=1)].T
        means = chosen @ block.values.ravel() / chosen.sum(axis=1).clip(1)
        numbers, best = np.zeros(shape, np.uint8), np.full(shape, -1, np.float32)
        for number, cluster in enumerate(np.argsort(means)):
            progress(0.9)
            own = block.on_voxels(scores[:, cluster].reshape(block.values.shape))
            numbers[own > best] = number
            np.maximum(best, own, out=best)
        return cls(image, numbers)

    def piece_at(self, index: ArrayLike) -> tuple[int, Region]:
        """The cluster at a point, and its voxels that are joined to the point by faces."""
        grid = self.image.grid
        near = tuple(voxels_of(swept(grid, index, index, _SEED_MM)).T)
        cluster = int(np.bincount(self.numbers[near]).argmax())
        pieces = ndimage.label(self.numbers == cluster)[0]
        piece = np.bincount(pieces[near])[1:].argmax() + 1
        return cluster, from_array(grid, pieces == piece, (0, 0, 0))


def smoothed(image: Volume, sigma_mm: float) -> Volume:
    values, sigmas = known_values(image.array), sigma_mm / np.array(image.spacing)
    return Volume(ndimage.gaussian_filter(values, sigmas, mode="nearest"), image.affine)
