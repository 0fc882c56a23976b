"""A ball of radius R that moves out by d keeps its shape, and its area grows by (1 + d/R)²."""

import numpy as np
import pytest

import kitsview
from kitsview.cohort.perturbed import Redrawing, Scenario, perturb_cohort
from kitsview.cohort.presets import find_preset
from kitsview.core.context import LocalContext
from tests.masks import diagonal, save

RADIUS = 15.0
BIASES = np.array([-1, -0.25, -0.1, -0.02, 0.02, 0.1, 0.25, 1])
CASE = "case_00000"


def ball(spacing, jitter_mm):
    """Each voxel's radius errs on its own, as along an edge that was thresholded."""
    shape = (44 / np.array(spacing)).astype(int)
    places = (np.indices(shape).T - shape / 2 + 0.23) * spacing
    radii = np.linalg.norm(places, axis=-1).T
    return radii < RADIUS + np.random.default_rng(1).uniform(-jitter_mm, jitter_mm, radii.shape)


def cohort_of(folder, inside, spacing):
    save(folder / CASE / "segmentation.nii.gz", 2 * inside.astype("u1"), diagonal(spacing))
    (folder / "kits.json").write_text(f'[{{"case_id": "{CASE}"}}]')
    return kitsview.open_cohort(folder)


def redraw(cohort, biases, **more):
    """By column: its values as drawn, and then under each bias."""
    redrawing = Redrawing(2, [Scenario(float(bias)) for bias in (0, *biases)], **more)
    found = perturb_cohort(cohort, redrawing, LocalContext())
    return {name: found.column(name)[:, 0] for name in found.names}


@pytest.mark.parametrize("jitter_mm", [0, 0.4])
@pytest.mark.parametrize("slice_mm", [0.5, 3])
def test_an_offset_ball_keeps_its_shape_however_rough(tmp_path, slice_mm, jitter_mm):
    spacing = (0.8, 0.8, slice_mm)
    cohort = cohort_of(tmp_path, ball(spacing, jitter_mm), spacing)
    found = redraw(cohort, BIASES)
    stored = kitsview.run("measure", cohort).tables["measurements"].iloc[0]
    assert found["tumor_sphericity"][0] == stored["sphericity"]
    assert found["tumor_sphericity"] == pytest.approx(stored["sphericity"], rel=0.02)
    for name in ("tumor_surface_cm2", "tumor_total_surface_cm2"):
        expected = stored["surface_cm2"] * (1 + BIASES / RADIUS) ** 2
        assert found[name][1:] == pytest.approx(expected, rel=0.02)


def test_radiomic_shape_is_restored_too_and_its_formulas_still_hold(tmp_path):
    spacing = (0.8, 0.8, 0.8)
    cohort = cohort_of(tmp_path, ball(spacing, 0.5), spacing)
    preset = find_preset(None)[0].changed(families=["morphology"])
    found = redraw(cohort, (-0.25, 0.25), neighbours=True, preset=preset, labels=(2,))
    sphericity, area = found["tumor_morph_sphericity"], found["tumor_morph_area_mesh"]
    assert sphericity == pytest.approx(sphericity[0], rel=0.01)
    assert found["tumor_morph_asphericity"] == pytest.approx(1 / sphericity - 1)
    assert found["tumor_morph_comp_2"] == pytest.approx(sphericity**3)
    ideal = np.cbrt(36 * np.pi * found["tumor_morph_volume"] ** 2)
    assert ideal / area == pytest.approx(sphericity, rel=0.005)


def test_an_ensemble_closes_on_the_value_as_drawn(tmp_path):
    spacing = (0.8, 0.8, 0.5)
    cohort = cohort_of(tmp_path, ball(spacing, 0.4), spacing)
    for size in (0.02, 0.1, 0.4):
        result = kitsview.run("ensemble", cohort, case=CASE, random=size, draws=20)
        row = result.tables["intervals"].set_index("column").loc["tumor_sphericity"]
        assert row["median"] == pytest.approx(row["drawn"], rel=0.025)


def test_lesions_that_an_offset_joins_are_not_taken_for_smoothing(tmp_path):
    spacing = (0.8, 0.8, 0.8)
    inside = np.zeros((40, 30, 30), bool)
    inside[4:19, 4:26, 4:26] = inside[20:34, 4:26, 4:26] = True
    cohort = cohort_of(tmp_path, inside, spacing)
    found = redraw(cohort, (-1, 0.2))
    kitsview.perturb(cohort[CASE], 2, offset=-1, save=tmp_path / "less.nii.gz")
    plain = kitsview.measure(tmp_path / "less.nii.gz").tables["lesions"].iloc[0]
    assert found["tumor_components"].tolist() == [2, 2, 1]
    assert found["tumor_surface_cm2"][1] == pytest.approx(plain["surface_cm2"])
