"""How the kidneys, tumours and cysts look on CT."""

import numpy as np

from kitsview.cohort.demo.canvas import Canvas, Field, Patch, blend, cover, ellipsoid
from kitsview.cohort.demo.kidneys import CYST, Kidney, Kidneys, Lesion, sphere_points
from kitsview.cohort.demo.patients import Patient
from kitsview.cohort.demo.tissues import FAT, FLUID, Enhancement

_CORTEX_MM = 5.0
_NECROSIS_HU = 24.0
_PYRAMIDS = sphere_points(22)


def clear_renal_space(canvas: Canvas, kidneys: Kidneys) -> None:
    """Fat around the kidneys and their masses, where other organs give way."""
    for kidney in (kidneys.right, kidneys.left):
        patch = canvas.around(kidney.centre, kidney.reach + 8)
        patch.paint(kidney.distances(patch)[0] - 3, FAT)
    for lesion in kidneys.lesions:
        patch = canvas.around(lesion.centre, lesion.reach + 5)
        patch.paint(np.minimum(lesion.distance(patch) - 3, 9), FAT)


def paint_kidneys(
    canvas: Canvas, kidneys: Kidneys, patient: Patient, contrast: Enhancement, tumour_hu: float
) -> None:
    rng = patient.stream("texture")
    uptake = rng.normal(1, 0.06)
    for kidney in (kidneys.right, kidneys.left):
        _paint_kidney(canvas, kidney, contrast, uptake, rng)
    for lesion in reversed(kidneys.lesions):
        patch = canvas.around(lesion.centre, lesion.reach)
        distance = lesion.distance(patch)
        if lesion.label == CYST:
            patch.paint(distance, rng.normal(FLUID, 4))
        else:
            patch.paint(distance, _tumour(patch, lesion, distance, patient, tumour_hu, rng))


def _paint_kidney(
    canvas: Canvas, kidney: Kidney, contrast: Enhancement, uptake: float, rng: np.random.Generator
) -> None:
    patch = canvas.around(kidney.centre, kidney.reach)
    capsule, parenchyma = kidney.distances(patch)
    u, v, w = kidney.local(patch)
    grain = patch.texture(5, rng.uniform(0, 48))
    pelvis = ellipsoid(u - 12, v, w + 4, (16, 4, 9))
    patch.paint(np.minimum(pelvis, np.maximum(2.6 - 2 * grain, capsule + 6)), FLUID + 15)
    patch.paint(np.maximum(2.4 + 2 * grain, capsule + 4), contrast.renal_vein)

    # Pyramids point at the sinus, with columns of cortex between them.
    a, b, c = (kidney.radii * (1, 0.9, 0.75)).tolist()
    x, y, z = u / a - 0.15, v / b, w / c
    closest = np.full_like(capsule, -1e3)
    for p, q, r in (_PYRAMIDS + rng.normal(0, 0.05, _PYRAMIDS.shape)).tolist():
        if p < 0.6:
            np.maximum(
                closest, (p * x + q * y + r * z) / np.linalg.norm([p, q, r]).item(), out=closest
            )
    angle = np.arccos(np.clip(closest / np.sqrt(x * x + y * y + z * z + 1e-6), -1, 1))
    pyramid = -blend(-20 * (angle - 0.35), -capsule - _CORTEX_MM, 4) + 0.7 * grain
    tissue = contrast.cortex + (contrast.medulla - contrast.cortex) * cover(pyramid, 3)
    patch.paint(parenchyma, uptake * tissue + 5 * grain)


def _tumour(
    patch: Patch,
    lesion: Lesion,
    distance: Field,
    patient: Patient,
    mean_hu: float,
    rng: np.random.Generator,
) -> Field:
    coarse = patch.texture(4 + lesion.radius / 4, rng.uniform(0, 48))
    fine = patch.texture(3.5, rng.uniform(0, 48))
    spread = patient.heterogeneity_hu * (mean_hu + 60) / (patient.tumour_hu + 60)
    tissue = mean_hu + spread * (0.8 * coarse + 0.6 * fine)
    if patient.necrosis:
        core = distance + lesion.radius * (0.55 + 0.13 * coarse) + 0.5 * fine
        tissue += (_NECROSIS_HU + 4 * fine - tissue) * cover(core, 4)
    return tissue - 0.35 * mean_hu * cover(-distance - 1.6)  # the pseudocapsule
