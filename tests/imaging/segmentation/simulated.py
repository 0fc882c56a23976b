"""A fixed rule for the few strokes that a user would draw, given the true lesion.

On a plane through the lesion's centre there are two strokes of a 2 mm pen. Inside is a straight
line over the middle 70% of the long axis. Outside is a loose loop, whose gap from the convex
outline wanders between 2 and 8 mm.
"""

import itertools
from functools import reduce

import numpy as np

from kitsview.imaging.editing.drawing import swept
from kitsview.imaging.editing.edges import common, joined, voxels_of, without
from kitsview.imaging.region import Region
from kitsview.imaging.segmentation.strokes import Strokes

AXIAL, CORONAL = 2, 1
PEN_MM = 2.0


def simulated_strokes(lesion, normals=(AXIAL, CORONAL), seed=0):
    """No stroke is on the wrong side of the outline."""
    grid, rng = lesion.grid, np.random.default_rng(seed)
    middle = lesion.nearest_voxel(grid.to_world(voxels_of(lesion).mean(axis=0)))
    spacing, inside, outside = np.array(grid.spacing), Region.empty(grid), Region.empty(grid)
    for axis in (grid.anatomical_axes[normal] for normal in normals):
        points = voxels_of(lesion.section(axis, middle[axis])) * spacing
        centre = points.mean(axis=0)
        flat = np.delete(np.eye(3), axis, axis=0)
        offsets = (points - centre) @ flat.T
        long = np.linalg.eigh(offsets.T @ offsets)[1][:, 1]
        line = 0.7 * np.outer([(offsets @ long).min(), (offsets @ long).max()], long)
        angles = np.linspace(0, 2 * np.pi, 37)
        ways = np.column_stack([np.cos(angles), np.sin(angles)])
        gaps = 5 + 3 * np.sin(3 * angles + rng.uniform(0, 2 * np.pi))
        loop = ways * ((offsets @ ways.T).max(axis=0) + gaps)[:, None]
        inside = joined(inside, _pen(grid, (centre + line @ flat) / spacing, axis))
        outside = joined(outside, _pen(grid, (centre + loop @ flat) / spacing, axis))
    return Strokes(common(inside, lesion), without(outside, lesion))


def _pen(grid, path, axis):
    return reduce(joined, (swept(grid, *ends, PEN_MM, axis) for ends in itertools.pairwise(path)))
