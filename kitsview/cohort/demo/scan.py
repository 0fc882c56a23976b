"""The scanner: a patient's mask and CT, on a grid laid out like KiTS's."""

import math

import numpy as np

from kitsview.cohort.demo.canvas import Canvas, Field
from kitsview.cohort.demo.kidneys import draw_kidneys
from kitsview.cohort.demo.patients import COLUMNS, ROWS, Patient, draw_patient
from kitsview.cohort.demo.planted import PHASES
from kitsview.imaging.grid import Grid
from kitsview.imaging.volume import Volume

_TOP_MM, _LENGTH_MM = 125.0, 240.0
_CENTRE_Y_MM = 14.0


def grid_of(patient: Patient) -> Grid:
    """Axes run inferior, posterior and left. The world's origin is the body's."""
    pixel, thickness = patient.pixel_mm, patient.slice_mm
    affine = np.array(
        [
            [0, 0, -pixel, pixel * (COLUMNS - 1) / 2],
            [0, -pixel, 0, pixel * (ROWS - 1) / 2 - _CENTRE_Y_MM],
            [-thickness, 0, 0, _TOP_MM],
            [0, 0, 0, 1],
        ]
    )
    return Grid((math.ceil(_LENGTH_MM / thickness), ROWS, COLUMNS), affine)


def make_mask(seed: int, number: int) -> Volume:
    patient = draw_patient(seed, number)
    grid = grid_of(patient)
    labels = np.zeros(grid.shape, np.uint8, order="F")  # the file's order
    draw_kidneys(patient).label(_canvas(labels, grid.affine))
    return Volume(labels, grid.affine)


def make_ct(seed: int, number: int, phase: str = PHASES[0]) -> Volume:
    mask = make_mask(seed, number)
    return Volume(np.array([-100, 170, 100, 10], np.int16)[mask.array], mask.affine)


def _canvas(values: Field, to_body: Field) -> Canvas:
    """`to_body` takes an index to the RAS position that the tissue has in the first phase."""
    slices, rows, columns = np.indices(values.shape, np.float32, sparse=True)
    right, front, up = to_body[:3].astype(np.float32)
    x, y = (-(axis[1] * rows + axis[2] * columns + axis[3]) for axis in (right, front))
    return Canvas(values, x, y, up[0] * slices + up[3])
