"""The shapes of the kidneys, tumours and cysts, which the mask and the CT share."""

import math
from dataclasses import dataclass

import numpy as np

from kitsview.cohort.demo.canvas import Canvas, Field, Patch, carve, ellipsoid
from kitsview.cohort.demo.patients import Patient

KIDNEY, TUMOUR, CYST = 1, 2, 3

CAVITY_MM = (138.0, 84.0)
"""Half the width and depth of the standard abdomen, inside its muscles."""
CAVITY_SQUARENESS = 2.4

_RADII_MM = np.array([30.0, 25.5, 55.0])
_BEND_MM = 12.0
_BLUNTNESS = 0.3
_CLEAR_SITE = np.array([[-0.62, 0, -0.72]])
"""Low on the outer border, where one coronal plane shows the tumour and both kidneys."""


def sphere_points(count: int) -> Field:
    """Unit vectors spread evenly, along a golden spiral."""
    height = np.linspace(1 / count - 1, 1 - 1 / count, count)
    turn = np.arange(count) * math.pi * (3 - math.sqrt(5))
    ring = np.sqrt(1 - height**2)
    return np.column_stack([ring * np.cos(turn), ring * np.sin(turn), height])


_DIRECTIONS = sphere_points(200)


@dataclass(frozen=True)
class Kidney:
    centre: Field
    axes: Field
    """Rows: towards the hilum, across, and towards the upper pole."""
    radii: Field

    @property
    def reach(self) -> Field:
        return np.linalg.norm(self.axes.T * self.radii, axis=1) + 8

    def local(self, patch: Patch) -> tuple[Field, Field, Field]:
        """Coordinates in which the bean is a straight ellipsoid."""
        x, y, z = patch.offsets(self.centre)
        u, v, w = ((a * x + b * y) + c * z for a, b, c in self.axes.tolist())
        polar = np.minimum((w / float(self.radii[2])) ** 2, 1)
        swell = 1 + _BLUNTNESS * polar
        return (u - _BEND_MM * (polar - 0.3)) / swell, v / swell, w

    def place(self, unit: Field) -> Field:
        """Where points of the unit ball lie in the body."""
        local = unit * self.radii
        polar = unit[..., 2] ** 2
        local[..., :2] *= 1 + _BLUNTNESS * polar[..., None]
        local[..., 0] += _BEND_MM * (polar - 0.3)
        return self.centre + local @ self.axes

    def distances(self, patch: Patch) -> tuple[Field, Field]:
        """To the capsule, and to the parenchyma, which leaves out the fatty sinus."""
        u, v, w = self.local(patch)
        capsule = ellipsoid(u, v, w, self.radii)
        sinus = ellipsoid(u - 0.5 * float(self.radii[0]), v, w, self.radii * (0.78, 0.3, 0.44))
        hilum = ellipsoid(u - 1.1 * float(self.radii[0]), v, w, self.radii * (0.75, 0.55, 0.3))
        return capsule, carve(capsule, np.minimum(sinus, hilum), 5)


@dataclass(frozen=True)
class Lesion:
    label: int
    centre: Field
    radius: float
    waves: Field
    """One row per ripple of the outline: its wave vector, phase and height."""

    @property
    def reach(self) -> float:
        return self.radius * float(_outline(self.waves, *_DIRECTIONS.T).max()) + 2

    def distance(self, patch: Patch) -> Field:
        x, y, z = patch.offsets(self.centre)
        length = np.sqrt((x * x + y * y) + (z * z + 1e-6))
        return length - self.radius * _outline(self.waves, x / length, y / length, z / length)


@dataclass(frozen=True)
class Kidneys:
    right: Kidney
    left: Kidney
    lesions: list[Lesion]
    """The recorded tumour is the first."""

    def label(self, canvas: Canvas) -> None:
        for kidney in (self.right, self.left):
            patch = canvas.around(kidney.centre, kidney.reach)
            patch.values[kidney.distances(patch)[1] < 0] = KIDNEY
        for lesion in reversed(self.lesions):
            patch = canvas.around(lesion.centre, lesion.reach)
            patch.values[lesion.distance(patch) < 0] = lesion.label


def draw_kidneys(patient: Patient) -> Kidneys:
    rng = patient.stream("kidneys")
    volume = (1 + 0.1 * patient.male + 0.004 * (patient.preop_egfr - 76)) * rng.lognormal(0, 0.07)
    right, left = (_draw_kidney(rng, side, patient.build, volume) for side in (-1, 1))
    host, other = (right, left) if patient.side == "right" else (left, right)
    lobulation = 0.05 if patient.malignant else 0.03
    wanted = [(TUMOUR, host, patient.diameter_mm, lobulation)]
    if patient.tumours > 1:
        diameter = min(rng.uniform(0.45, 0.65) * patient.diameter_mm, 30)
        wanted.append((TUMOUR, other, diameter, lobulation))
    for _ in range(patient.cysts):
        is_crowded = patient.diameter_mm > 60 or rng.random() < 0.6
        wanted.append((CYST, other if is_crowded else host, rng.uniform(10, 27), 0.008))
    lesions: list[Lesion] = []
    for label, kidney, diameter, ripple in wanted:
        waves = _draw_waves(rng, ripple)
        sites = _draw_sites(rng, kidney, diameter / 2)
        if patient.number == 0 and not lesions:
            sites = kidney.place(_CLEAR_SITE)
        centre = _find_room(sites, diameter / 2, lesions, patient.build)
        lesions.append(Lesion(label, centre, diameter / _diameter(waves), waves))
    return Kidneys(right, left, lesions)


def _draw_kidney(rng: np.random.Generator, side: int, build: float, volume: float) -> Kidney:
    """`side` is the sign of x. The upper pole leans in and back; the hilum faces in and forward."""
    centre = np.array([side * 77 * build, 36 * build, 7 * side - 6]) + rng.normal(0, (2, 1.5, 5))
    pole = _unit(np.array([-0.2 * side, 0.22, 1]) + rng.normal(0, 0.04, 3))
    hilum = np.array([-side, -rng.uniform(0.25, 0.7), 0])
    across = _unit(np.cross(pole, hilum))
    radii = _RADII_MM * volume ** (1 / 3) * rng.lognormal(0, 0.03, 3)
    return Kidney(centre, np.array([np.cross(across, pole), across, pole]), radii)


def _draw_waves(rng: np.random.Generator, ripple: float) -> Field:
    frequencies = np.array([1.6, 2.5, 3.5, 4.5, 5.5, 7.0])
    vectors = _unit(rng.normal(size=(6, 3))) * frequencies[:, None]
    heights = ripple * np.array([2.2, 1.2, 1.0, 0.9, 0.7, 0.5])
    return np.column_stack([vectors, rng.uniform(0, 2 * math.pi, 6), heights])


def _outline(waves: Field, x: Field, y: Field, z: Field) -> Field:
    """The relative radius in each direction."""
    radius = np.ones_like(x)
    for a, b, c, phase, height in waves.tolist():
        radius += height * np.cos(a * x + b * y + c * z + phase)
    return radius


def _diameter(waves: Field) -> float:
    from_centre = _DIRECTIONS * _outline(waves, *_DIRECTIONS.T)[:, None]
    squares = (from_centre**2).sum(axis=1)
    return math.sqrt((squares[:, None] + squares - 2 * from_centre @ from_centre.T).max())


def _draw_sites(rng: np.random.Generator, kidney: Kidney, radius: float) -> Field:
    """Centres near the capsule and away from the hilum. Large masses grow outwards."""
    towards = _unit(rng.normal(size=(96, 3)))
    towards = towards[(towards[:, 0] < 0.35) | (np.abs(towards[:, 2]) > 0.7)]
    surface = kidney.place(towards)
    outward = _unit(towards / kidney.radii) @ kidney.axes
    bulge = rng.uniform(-0.5, 0.4) * min(radius, 20) + 0.7 * max(radius - 20, 0)
    sites = surface + bulge * outward
    # Where none of these has room, the mass leans towards the middle of the flank.
    lean = (kidney.centre * (1, -0.1, 1) - sites) * min(radius / 60, 1) ** 2
    return np.vstack([sites + share * lean for share in (0, 0.3, 0.6, 0.9)])


def _find_room(centres: Field, radius: float, taken: list[Lesion], build: float) -> Field:
    """The first centre that is clear of the wall, spine and other lesions, else the clearest."""
    x, y, z = np.abs(centres.T) / [[build], [build], [1]]
    width, depth = np.subtract(CAVITY_MM, radius)
    filled = ((x / width) ** CAVITY_SQUARENESS + (y / depth) ** CAVITY_SQUARENESS) ** (
        1 / CAVITY_SQUARENESS
    )
    gaps = [
        4 * (1 - filled) * depth,  # the wall yields least
        np.hypot(x - 24, np.minimum(centres[:, 1] - 20, 0)) - 22 - radius,
        108 - z - radius,
        *(np.linalg.norm(centres - old.centre, axis=1) - old.reach - radius - 3 for old in taken),
    ]
    return centres[np.minimum(np.min(gaps, axis=0), 0).argmax()]


def _unit(vectors: Field) -> Field:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
