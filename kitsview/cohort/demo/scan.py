"""The scanner: a patient's mask and CT, on a grid laid out like KiTS's."""

import math

import numpy as np

from kitsview.cohort.demo.canvas import Canvas, Field
from kitsview.cohort.demo.kidneys import Kidneys, draw_kidneys
from kitsview.cohort.demo.patients import COLUMNS, ROWS, Patient, draw_patient
from kitsview.cohort.demo.planted import NOISE_HU_AT_1_MM, PHASES
from kitsview.cohort.demo.renal_texture import clear_renal_space, paint_kidneys
from kitsview.cohort.demo.tissues import AIR, CORTICOMEDULLARY, FAT, NEPHROGRAPHIC, Enhancement
from kitsview.cohort.demo.trunk import paint_lung_bases, paint_trunk
from kitsview.cohort.demo.viscera import paint_great_vessels, paint_viscera
from kitsview.imaging.grid import Grid
from kitsview.imaging.volume import Volume

_TOP_MM, _LENGTH_MM = 125.0, 240.0
_CENTRE_Y_MM = 14.0
_THICKEST_LAYER_MM, _BACKGROUND_MM = 3.0, 2.5
_BLUR = (0.11, 0.78, 0.11)
_LOWEST_HU = -1024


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
    """Both phases share the mask's grid, but the patient has moved before the second."""
    patient = draw_patient(seed, number)
    grid, kidneys = grid_of(patient), draw_kidneys(patient)
    to_body, contrast, tumour_hu = grid.affine, CORTICOMEDULLARY, patient.tumour_hu
    if phase != PHASES[0]:
        to_body = np.linalg.inv(patient.movement) @ grid.affine
        contrast, tumour_hu = NEPHROGRAPHIC, patient.nephrographic_tumour_hu

    # A thick slice is the mean of thinner layers, which gives it its partial volumes.
    layers = math.ceil(patient.slice_mm / _THICKEST_LAYER_MM)
    to_body = to_body @ _slice_scaling(1 / layers)
    count = grid.shape[0] * layers
    # Only the kidneys are drawn on every thin layer; the rest is interpolated between fewer.
    stride = max(_BACKGROUND_MM * layers / patient.slice_mm, 1)
    coarse = np.full((math.ceil(count / stride) + 1, ROWS, COLUMNS), FAT, np.float32)
    background = _canvas(coarse, to_body @ np.diag([stride, 1, 1, 1]))
    _paint_background(background, patient, kidneys, contrast)
    tissue = coarse[:count] if stride == 1 else _interpolate(coarse, np.arange(count) / stride)
    paint_kidneys(_canvas(tissue, to_body), kidneys, patient, contrast, tumour_hu)
    return Volume(_acquire(tissue.reshape(-1, layers, ROWS, COLUMNS), patient, phase), grid.affine)


def _paint_background(
    canvas: Canvas, patient: Patient, kidneys: Kidneys, contrast: Enhancement
) -> None:
    rng = patient.stream("abdomen")
    standard = Canvas(canvas.values, canvas.x / patient.build, canvas.y / patient.build, canvas.z)
    paint_viscera(standard, contrast, rng)
    paint_lung_bases(standard)
    clear_renal_space(canvas, kidneys)
    hila = [kidney.place(np.array([0.55, 0, 0])) for kidney in (kidneys.right, kidneys.left)]
    scale = (patient.build, patient.build, 1)
    paint_great_vessels(standard, contrast, [hilum / scale for hilum in hila])
    paint_trunk(standard, patient, rng)


def _slice_scaling(factor: float) -> Field:
    """From the index of a layer to that of the slices which the layers divide."""
    scaling = np.diag([factor, 1, 1, 1])
    scaling[0, 3] = (factor - 1) / 2
    return scaling


def _interpolate(slices: Field, positions: Field) -> Field:
    result = np.empty((len(positions), ROWS, COLUMNS), np.float32)
    for plane, position in zip(result, positions.tolist(), strict=True):
        below = int(position)
        plane[...] = slices[below] + (position - below) * (slices[below + 1] - slices[below])
    return result


def _acquire(layers: Field, patient: Patient, phase: str) -> Field:
    """Add noise, then blur it with the tissue, as a reconstruction kernel does."""
    rng = patient.stream("CT" if phase == PHASES[0] else "nephrographic")
    noise_sd = NOISE_HU_AT_1_MM / math.sqrt(patient.slice_mm) / sum(w * w for w in _BLUR)
    image = np.empty((len(layers), ROWS, COLUMNS), np.int16)
    for plane, own in zip(image, layers, strict=True):
        values = own.mean(axis=0) if len(own) > 1 else own[0]
        body = values > AIR + 1  # flat air halves the size of the files
        values[body] += noise_sd * rng.standard_normal(np.count_nonzero(body), np.float32)
        _blur(values)
        sides = values[:, [0, -1]]
        _blur(values.reshape(-1))  # all rows as one is much quicker, but spoils their ends
        values[:, [0, -1]] = sides
        plane[...] = np.rint(values, out=values).clip(_LOWEST_HU, np.inf, out=values)
    return image


def _blur(values: Field) -> None:
    values[1:-1] = _BLUR[1] * values[1:-1] + _BLUR[0] * (values[:-2] + values[2:])


def _canvas(values: Field, to_body: Field) -> Canvas:
    """`to_body` takes an index to the RAS position that the tissue has in the first phase."""
    slices, rows, columns = np.ix_(*(np.arange(size, dtype=np.float32) for size in values.shape))
    right, front, up = to_body[:3].astype(np.float32)
    # Unless the body is rolled, x is one row and y one column, which spares most of the arithmetic.
    x, y = (
        -(sum(step * index for step, index in ((down, rows), (along, columns)) if step) + origin)
        for _, down, along, origin in (right, front)
    )
    return Canvas(values, x, y, up[0] * slices + up[3])
