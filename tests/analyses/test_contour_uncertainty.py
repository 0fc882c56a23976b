"""`perturb`, `sweep` and `ensemble`, as a user calls them."""

from dataclasses import replace

import numpy as np
import pytest

import kitsview
from kitsview.analyses.ensembles import draw_ensemble
from kitsview.analyses.modelling.account import account
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.derived import log_of
from kitsview.cohort.kept_features import KeptFeatures
from kitsview.cohort.presets import find_preset
from kitsview.core.context import LocalContext
from kitsview.core.errors import InputError
from kitsview.imaging.perturbing.catalogue import STEPS
from kitsview.imaging.perturbing.masks import draw_seed, perturbed_mask
from tests.masks import cube, mask_of

CASE = "case_00001"


@pytest.fixture(scope="module")
def ball():
    inside = np.linalg.norm(np.indices((40, 40, 40)).T - (19.3, 19.6, 20.1), axis=-1) < 14
    return Case("ball", masks={"mask": mask_of(inside.astype(np.uint8))})


@pytest.mark.parametrize(
    ("options", "published"),
    [
        ({"dilate_voxels": 1}, [0.944, 0.894, 1.047, 0.92, 0.725, 11.9]),
        ({"erode_voxels": 1}, [0.939, 0.885, 1.047, 0.92, 0.728, -11.531]),
        ({"dilate_voxels": 2}, [0.893, 0.806, 1.907, 1.84, 1.37, 24.077]),
        ({"shift_voxels": (0, 0, -2)}, [0.946, 0.898, 1, 1, 0.509, 0]),
    ],
)
def test_one_voxel_steps_on_a_real_slice_give_the_published_scores(shared, options, published):
    result = kitsview.perturb(shared / "data/kits19/case_00000", plane="sagittal", **options)
    row = result.tables["agreement"].iloc[0]
    fields = ["dice", "jaccard", "hausdorff_mm", "hd95_mm", "assd_mm", "volume_change_percent"]
    assert row[fields].tolist() == pytest.approx(published, abs=5e-4)
    assert row["area_mm2"] == pytest.approx(498.5977, abs=1e-4)


def test_an_offset_of_zero_is_a_change_that_was_named(ball):
    assert kitsview.perturb(ball, offset=0).tables["agreement"]["dice"][0] == 1


def test_only_a_moved_surface_hands_its_voxels_to_the_neighbour():
    inside = mask_of(np.pad(cube() + 1, 3, constant_values=1))
    assert kitsview.perturb(inside, 2, offset=-1).artefacts["mask"].to_volume().array.all()
    assert not kitsview.perturb(inside, 2, erode=1).artefacts["mask"].to_volume().array.all()
    assert kitsview.perturb(inside, 2, dilate=2, keep_out=[1]).tables["agreement"]["dice"][0] == 1


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("perturb", {"slice": 3}, "needs its plane"),
        ("perturb", {"plane": "axial", "slice": 2}, "between slices 7 and 34"),
        ("perturb", {"keep_out": [4]}, "no label 4"),
        ("sweep", {"perturbation": "dilate", "range": (-1, 2)}, "from 0 to 100 mm"),
        ("sweep", {"perturbation": "miss", "sizes": [0.5]}, "whole numbers"),
        ("ensemble", {"columns": ["label_1_volume"], "draws": 20}, "label_1_volume_cm3"),
    ],
)
def test_bad_options_get_a_message(ball, name, options, said):
    with pytest.raises(InputError, match=said):
        kitsview.run(name, ball, **options)


def test_a_sweep_of_a_ball_follows_the_formulas(ball):
    table = kitsview.run("sweep", ball, range=(-3, 3)).tables["sweep"]
    ratio = (1 + table["size"] / 14) ** 3
    assert table["volume_change_percent"].to_numpy() == pytest.approx(100 * (ratio - 1), abs=2.5)
    assert table["dice"].to_numpy() == pytest.approx(
        2 * ratio.clip(upper=1) / (1 + ratio), abs=0.01
    )


@pytest.mark.parametrize("name", STEPS)
def test_a_sweep_of_any_step_starts_from_the_original(ball, name):
    result = kitsview.run("sweep", ball, perturbation=name, sizes=[0, 1], repeats=2)
    assert result.tables["sweep"]["dice"][0] == 1
    assert ("draws" in result.tables) == STEPS[name].seeded


def test_perturb_repeats_a_draw_of_a_sweep(ball):
    last = kitsview.run("sweep", ball, perturbation="random", sizes=[1]).tables["draws"].iloc[-1]
    again = kitsview.perturb(ball, random=1, seed=int(last["seed"]))
    assert again.tables["agreement"]["assd_mm"][0] == last["assd_mm"]


def test_for_volume_both_methods_agree_and_the_overlay_holds_the_mean(ball):
    result = kitsview.run("ensemble", ball, draws=200, offset=0.5)
    volume = result.tables["intervals"].iloc[0]
    assert volume["drawn"] == pytest.approx(4 / 3 * np.pi * 1.4**3, rel=0.005)
    assert volume["sd"] == pytest.approx(volume["delta_sd"], rel=0.15)  # three standard errors
    for end in ("lower", "upper"):
        assert volume[end] == pytest.approx(volume[f"delta_{end}"], abs=0.6 * volume["sd"])
    shares = result.artefacts["probability"].array
    mean = result.tables["draws"]["label_1_volume_cm3"].mean()
    assert np.nansum(shares) / 1000 == pytest.approx(mean, rel=1e-5)
    assert mean == pytest.approx(4 / 3 * np.pi * 1.45**3, rel=0.01)


def test_the_delta_method_sees_what_an_even_offset_does_not_move(ball):
    rows = kitsview.run("ensemble", ball, draws=100).tables["intervals"].set_index("column")
    centres = rows.loc[[f"label_1_centroid_{axis}_mm" for axis in "ras"]]
    assert centres["delta_sd"].mean() == pytest.approx(centres["sd"].mean(), rel=0.2)


def test_draws_in_which_the_label_vanishes_are_counted():
    speck = Case("speck", masks={"mask": mask_of(cube())})
    result = kitsview.run("ensemble", speck, offset=-2, draws=20)
    gone = (result.tables["draws"]["label_1_volume_cm3"] == 0).sum()
    assert gone
    assert f"vanished in {gone} draws" in " ".join(result.notes)


def test_rows_are_what_the_cohort_would_measure_with_each_mask(demo):
    cohort = demo.subset(demo.record["case_id"] == CASE, "one")
    cohort = replace(cohort, origin="", features=KeptFeatures())
    cohort = replace(cohort, pending=(log_of("tumor_stat_mean"),))
    context, preset = LocalContext(), find_preset()[0]
    cohort.features.extract(cohort, preset, context)
    names = ["log_tumor_stat_mean", "tumor_cm_contrast_3D_avg", "kidney_volume_cm3", "gender"]
    ensemble = draw_ensemble(cohort, CASE, context, names=names, draws=2, seed=4)
    assert ensemble.drawn[names].tolist() == cohort.table[names].iloc[0].tolist()
    mask = perturbed_mask(cohort[CASE].read_mask(), 2, seed=draw_seed(4, CASE, 1))
    redrawn = Cohort.of_cases([replace(cohort[CASE], masks={"mask": mask})], "redrawn")
    expected = kitsview.measure(redrawn, features="radiomics", keep=True).tables["cases"].iloc[0]
    assert ensemble.rows[names[1:3]].iloc[1].tolist() == expected[names[1:3]].tolist()
    assert ensemble.rows[names[0]][1] == np.log(expected["tumor_stat_mean"])


def test_a_training_patient_gets_an_interval_round_the_held_out_prediction(demo):
    predictors = ["tumor_volume_cm3", "tumor_equivalent_diameter_mm", "gender"]
    fitted = kitsview.run("classify", demo, predictors=predictors, models=["logistic"], repeats=1)
    model = fitted.artefacts["model"]
    cases, x = model.encode(demo, LocalContext())
    held_out = model.predict(x, model.folds_of(demo, x))[cases == CASE, 1]
    result = kitsview.run("ensemble", demo, case=CASE, model=fitted, draws=40)
    row = result.tables["intervals"].set_index("column").loc["prediction"]
    assert row["drawn"] == pytest.approx(held_out[0])
    assert row["lower"] < row["drawn"] < row["upper"]
    assert row["delta_sd"] == pytest.approx(row["sd"], rel=0.1)
    stranger = kitsview.run("ensemble", demo[CASE], model=model, draws=20)
    assert "no prediction" in stranger.summary
    assert "Gender" in stranger.summary


def test_of_several_classes_the_interval_is_round_the_one_that_the_model_panel_shows(demo):
    options = {"predictors": ["tumor_volume_cm3"], "models": ["logistic"], "repeats": 1}
    model = kitsview.run("classify", demo, outcome="tumor_isup_grade", **options).artefacts["model"]
    shown = account(model, demo, CASE, {}, LocalContext())
    result = kitsview.run("ensemble", demo, case=CASE, model=model, draws=20)
    row = result.tables["intervals"].set_index("column").loc["prediction"]
    assert row["drawn"] == pytest.approx(shown.recorded.outputs.max())
    assert row["name"] == shown.label
