"""The body wall, spine, ribs and muscles, and the table under them."""

import numpy as np

from kitsview.cohort.demo.canvas import Canvas, Field, Patch, blend, carve, cover
from kitsview.cohort.demo.kidneys import CAVITY_MM, CAVITY_SQUARENESS
from kitsview.cohort.demo.patients import Patient
from kitsview.cohort.demo.tissues import AIR, CORTICAL_BONE, DISC, FAT, LUNG, MARROW, MUSCLE

_VERTEBRA_MM, _RIB_PITCH_MM = 34.0, 29.0
_WHOLE_LENGTH = (-200, 200)


def paint_trunk(canvas: Canvas, patient: Patient, rng: np.random.Generator) -> None:
    """The canvas is in the standard anatomy's millimetres, and already holds the organs."""
    level = rng.uniform(0, _VERTEBRA_MM)
    _paint_wall(canvas, patient.fat_mm)
    _paint_ribs(canvas.between((-200, -200, -20), (200, 200, 200)), level)
    back, bulk = _whole_length(canvas, 88, 18, 116), 1 + 0.08 * patient.male
    for slab in _whole_length(back, 90, 56, 125).slabs():
        _paint_erectors(slab, bulk, patient.age_at_nephrectomy)
    for side in (-1, 1):
        _paint_quadratus(_half(back, side, (24, 90), (50, 84), _WHOLE_LENGTH))
        _paint_psoas(_half(back, side, (18, 66), (10, 66), _WHOLE_LENGTH), bulk)
    for slab in _whole_length(canvas, 46, 8, 114).slabs():
        _paint_spine(slab, level)


def paint_lung_bases(canvas: Canvas) -> None:
    """The recesses behind and beside the diaphragm."""
    for side in (-1, 1):
        patch = _half(canvas, side, (24, 150), (-30, 95), (60, 200))
        rim = np.maximum(inside_cavity(patch), 0) + np.maximum(48 - np.abs(patch.x), 0)
        diaphragm = 88 + 1.6 * rim + 0.5 * np.maximum(70 - patch.y, 0) - patch.z
        patch.paint(diaphragm - 5, MUSCLE, 3)
        patch.paint(diaphragm, LUNG, 4)


def spine_curve(z: Field) -> Field:
    """How far behind its lumbar place the spine lies."""
    return 11 * ((z + 50) / 170) ** 2


def inside_cavity(patch: Patch) -> Field:
    """How far each voxel lies within the body wall."""
    back = np.clip(patch.y / 60, 0, 1)
    return _girth(patch.z) * (1 - back) - _outside(patch.x, patch.y, *CAVITY_MM)


def _outside(x: Field, y: Field, width: float, depth: float) -> Field:
    """The distance, along the radius, beyond a rounded oblong."""
    power = CAVITY_SQUARENESS
    ratio = (np.abs(x / width) ** power + np.abs(y / depth) ** power) ** (1 / power) + 1e-6
    return np.maximum(np.hypot(x, y) * (1 - 1 / ratio), -60)


def _bump(position: Field, centre: float, width: float) -> Field:
    return np.exp(-(((position - centre) / width) ** 2))


def _girth(z: Field) -> Field:
    """The wall moves out over the rib cage and in at the waist."""
    return 4 * _bump(z, 85, 70) - 3 * _bump(z, -60, 55)


def _paint_wall(canvas: Canvas, fat_mm: float) -> None:
    x, y = np.abs(canvas.x), canvas.y
    cavity = _outside(x, y, *CAVITY_MM)
    flank, front, back = _bump(x, 135, 48), y < 0, np.clip(y / 60, 0, 1)
    rectus = np.sqrt(np.maximum(1 - ((x - 37) / 34) ** 2, 0)) * front
    thickness = 2 + 14 * flank + 9 * rectus + 4 * back
    skin = _outside(x, y - 10, CAVITY_MM[0] + 14 + fat_mm, CAVITY_MM[1] + 16 + 0.75 * fat_mm)
    skin = -blend(-skin, 116 + 0.45 * fat_mm - 4 * _bump(x, 0, 12) - y, 22)  # flat on the table
    table = 122 + 0.45 * fat_mm - 34 * (x / 165) ** 3 - y
    room = AIR + 1300 * cover(np.maximum(np.abs(table) - 1.5, x - 160))
    for slab in canvas.slabs():
        depth = cavity - _girth(slab.z) * (1 - back)
        muscle = thickness + 3 * flank * np.tanh(-slab.z / 60)
        muscle += 8 * back * np.clip(slab.z / 60 + 0.3, 0, 1)  # latissimus dorsi
        planes = np.abs(np.abs(depth - muscle / 2) - muscle / 6)
        slab.paint(-depth, MUSCLE - 75 * flank * cover(planes - 0.2))
        slab.paint(muscle - depth, FAT)
        spread = _girth(slab.z) + 0.3 * fat_mm * (_bump(slab.z, -125, 75) - 0.8)
        surface = skin - spread * (1 - back * (1 - flank))
        slab.paint(-surface - 2.6, 60.0)
        slab.paint(-surface, room)


def _paint_ribs(canvas: Canvas, level: float) -> None:
    """Ribs slope down towards the front. The lower a rib, the sooner it ends."""
    cavity = _outside(canvas.x, canvas.y, *CAVITY_MM)[0]
    ring = (cavity > -6) & (cavity < 16) & (np.abs(canvas.x[0]) > 30)
    x, y = (np.broadcast_to(own[0], ring.shape)[ring] for own in (canvas.x, canvas.y))
    patch = Patch(canvas.values[:, ring], x, y, canvas.z[:, 0])
    turn = np.arctan2(np.abs(x) / CAVITY_MM[0], y / CAVITY_MM[1])
    number = (patch.z + 48 * turn - 55 - level / 2) / _RIB_PITCH_MM
    rib = np.rint(number)
    depth = cavity[ring] - _girth(patch.z) * (1 - np.clip(y / 60, 0, 1)) - 4
    bone = np.hypot(depth, 0.55 * _RIB_PITCH_MM * (number - rib)) - 3.8
    bone = np.maximum(bone, 60 * (turn - np.where(rib < 0, -1, np.minimum(1.1 + 0.4 * rib, 2.2))))
    patch.paint(bone, CORTICAL_BONE)
    patch.paint(bone + 2, MARROW)
    canvas.values[:, ring] = patch.values


def _half(canvas: Canvas, side: int, *ranges: tuple[float, float]) -> Patch:
    (near, far), y, z = ranges
    x = sorted((side * near, side * far))
    return canvas.between((x[0], y[0], z[0]), (x[1], y[1], z[1]))


def _oval(x: Field, y: Field, width: Field | float, depth: Field | float) -> Field:
    return (np.sqrt((x / width) ** 2 + (y / depth) ** 2) - 1) * np.minimum(width, depth)


def _whole_length(canvas: Canvas, reach: float, front: float, back: float) -> Canvas:
    return canvas.between((-reach, front, _WHOLE_LENGTH[0]), (reach, back, _WHOLE_LENGTH[1]))


def _fibres(patch: Patch) -> Field:
    return patch.texture(4.5, stretch=9)


def _lowness(z: Field) -> Field:
    return np.clip((75 - z) / 170, 0.02, 1)


def _paint_erectors(patch: Patch, bulk: float, age: int) -> None:
    x, y, z, grain = np.abs(patch.x), patch.y, patch.z, _fibres(patch)
    marbled = MUSCLE + 3 * grain - 75 * np.clip(grain - 2.3 + age / 75, 0, 1.3)
    erector = blend(_oval(x - 19, y - 89, 19, 22), _oval(x - 47, y - 90, 27, 18 * bulk), 7)
    septum = np.abs(x - 0.45 * y + 8 + 1.2 * grain) + 0.1
    patch.paint(erector - 1.5, FAT)
    patch.paint(erector + 3 * np.tanh(z / 90), marbled - 110 * cover(septum - 0.5))


def _paint_quadratus(patch: Patch) -> None:
    x, y, z, lower = np.abs(patch.x), patch.y, patch.z, _lowness(patch.z)
    quadratus = _oval(x - 52 - 10 * lower, y - 66 - 0.2 * (x - 50), 24 * lower**0.5, 7 * lower)
    patch.paint(quadratus + 3 * (z > 45), MUSCLE + 3 * _fibres(patch))


def _paint_psoas(patch: Patch, bulk: float) -> None:
    x, y, z, lower = np.abs(patch.x), patch.y, patch.z, _lowness(patch.z)
    psoas = _oval(
        x - 23 - 19 * lower, y - 47 + 9 * lower, 18 * bulk * lower, 22 * bulk * lower**0.6
    )
    patch.paint(psoas + 2 * (z > 60), MUSCLE + 4 + 3 * _fibres(patch))


def _paint_spine(patch: Patch, level: float) -> None:
    x, y = np.abs(patch.x) * (1 + patch.z / 1100), patch.y - spine_curve(patch.z)
    height = (patch.z + level) % _VERTEBRA_MM - _VERTEBRA_MM / 2
    flare = 2.6 * np.minimum(np.abs(height) / 13, 1) ** 2
    canal = _oval(x, y - 56, 10.5, 8.5)
    column = carve(_oval(x, y - 31, 20.5 + flare, 17 + 0.6 * flare), canal, 5)
    patch.paint(column, DISC)
    patch.paint(canal - 3, MUSCLE)
    patch.paint(canal, FAT / 2)
    patch.paint(canal + 1.5, 22.0)

    def storey(shape: Field, middle: Field | float, half_height: float) -> Field:
        away = (height - middle + _VERTEBRA_MM / 2) % _VERTEBRA_MM - _VERTEBRA_MM / 2
        return carve(shape, half_height - np.abs(away), 3)

    ring = np.abs(canal - 3) - 3
    pedicles = storey(np.maximum(ring, 44 - y), 4, 8)
    laminae = storey(np.maximum(ring, 60 - y), -3, 12)
    wings = storey(_oval(x - 26, y - 55 - 0.3 * x, 18 - np.maximum(patch.z, 0) / 16, 3.2), 4, 5.5)
    facets = storey(_oval(x - 15, y - 68, 6, 7), 15, 8)
    spinous = storey(_oval(x, y - 84 + np.maximum(patch.z, 0) / 20, 3.6, 19), -8 - (y - 75) / 5, 9)
    arch = blend(np.minimum(pedicles, laminae), np.minimum(wings, np.minimum(facets, spinous)), 3)
    body = np.maximum(column, np.abs(height) - 13 + 1.2 * _bump(np.hypot(x, y - 31), 0, 14))
    bone = np.minimum(body, arch)
    patch.paint(bone, CORTICAL_BONE * 0.8)
    patch.paint(np.minimum(body + 1.4, arch + 2.2), MARROW + 26 * patch.texture(2.5))
