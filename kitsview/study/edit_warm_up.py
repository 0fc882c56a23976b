"""Loads what the first stroke and the first fill would otherwise wait for."""

import importlib

import numpy as np

from kitsview.imaging.grid import Grid
from kitsview.imaging.region import Region


def warm_up() -> None:
    grid = Grid((2, 2, 2), np.eye(4))
    # A single row is an array of another layout, for which painting is compiled anew.
    for runs in ([(0, 1, 0, 0)], [(0, 2, 0, 0), (0, 2, 1, 0)]):
        Region(grid, np.array(runs, np.int64)).cropped()
    for module in ("kitsview.imaging.editing.filling", "filelock"):
        importlib.import_module(module)
