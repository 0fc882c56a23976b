import numpy as np
import pytest
from sklearn.cluster import KMeans

import kitsview
from kitsview.analyses.imaging._segmented import by_intensity
from kitsview.analyses.imaging._slices import PLANES, flat, pixel_size
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.gui.viewer import planes
from kitsview.imaging import formats
from kitsview.imaging.grid import Grid
from kitsview.imaging.volume import Volume
from tests.masks import save

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

AFFINE = np.diag([1.0, 1.0, 2.0, 1.0])
_I, _J, _K = np.indices((60, 50, 24))
BALL = (_I - 30) ** 2 + (_J - 20) ** 2 + (2 * _K - 24) ** 2 <= 81
LABELS = np.where(BALL, 2, _I < 25).astype(np.uint8)
CT = np.int16([-80, 160, 60])[LABELS] + np.random.default_rng(0).integers(-9, 10, BALL.shape, "i2")
K_MEANS = {"method": "k-means", "clusters": 3}


def case_of(folder, image=CT, mask=LABELS):
    for name, array in (("imaging", image), ("segmentation", mask)):
        if array is not None:
            save(folder / "case_00007" / f"{name}.nii.gz", array, AFFINE)
    return kitsview.open_cohort(folder / "case_00007")


def found(result):
    return result.artefacts["masks"]["case_00007"].to_volume().array == 2


@pytest.mark.parametrize("method", ["k-means", "mixture", "spectral"])
def test_clusters_find_the_ball_with_or_without_its_mask(tmp_path, method):
    options = {"method": method, "clusters": 3, "smoothing_mm": 0, "size_mm": 22}
    result = kitsview.run("segment", case_of(tmp_path / "a"), **options)
    dice = 2 * (found(result) & BALL).sum() / (found(result).sum() + BALL.sum())
    assert result.tables["agreement"]["dice"][0] == pytest.approx(dice)
    assert dice > 0.9
    bare = case_of(tmp_path / "b", mask=None)
    alone = kitsview.run("segment", bare, centre=(30, 20, 24), **options)
    assert np.array_equal(found(alone), found(result))
    assert alone.tables["agreement"].empty


def test_k_means_is_as_tight_as_scikit_learns():
    values = np.random.default_rng(0).gamma(2, 40, (20, 20, 20)).astype(np.float32)
    numbers = by_intensity(Volume(values, AFFINE), 5, mixed=False)[0].numbers
    within = sum(values[numbers == n].var() * (numbers == n).sum() for n in range(5))
    assert within < 1.001 * KMeans(5, n_init=5, random_state=0).fit(values.reshape(-1, 1)).inertia_


def test_the_seed_picks_the_cluster_even_where_the_reference_disagrees(tmp_path):
    result = kitsview.run("segment", case_of(tmp_path), centre=(15, 20, 24), **K_MEANS)
    assert result.tables["found"]["mean"][0] == pytest.approx(160, abs=3)
    assert result.tables["agreement"]["dice"][0] < 0.01


def test_restating_gives_what_a_new_run_does(tmp_path):
    cohort = case_of(tmp_path)
    restated = kitsview.restate(kitsview.run("segment", cohort), cohort, clusters=2)
    assert np.array_equal(found(restated), found(kitsview.run("segment", cohort, clusters=2)))


def test_scribbles_on_a_grid_of_their_own_give_a_saved_mask(tmp_path):
    strokes, affine = np.zeros((60, 50, 1), np.uint8), AFFINE.copy()
    strokes[16:45, 6:35], affine[2, 3] = 2, 24
    strokes[17:44, 7:34], strokes[25:36, 20] = 0, 1
    path, output = tmp_path / "strokes.nii.gz", tmp_path / "found.nii.gz"
    save(path, strokes, affine)
    cohort = case_of(tmp_path)
    result = kitsview.run("segment", cohort, scribbles=path, save=output)
    assert result.tables["agreement"]["dice"][0] > 0.9
    assert np.array_equal(formats.read_volume(output).array == 2, found(result))
    own = cohort["case_00007"].mask_path
    for options in ({"scribbles": own}, {"save": own}, {"scribbles": path, "save": path}):
        with pytest.raises(InputError):
            kitsview.run("segment", cohort, **options)


def test_segment_asks_for_what_it_lacks(tmp_path):
    bare = case_of(tmp_path, np.zeros_like(CT), None)
    with pytest.raises(ChoiceNeededError, match="--centre"):
        kitsview.run("segment", bare)
    with pytest.raises(ChoiceNeededError, match="--scribbles"):
        kitsview.run("segment", bare, method="random-walker")
    with pytest.raises(InputError, match="outside the scan of case_00007"):
        kitsview.run("segment", bare, centre=(-9, 0, 0))
    with pytest.raises(InputError, match="same value"):
        kitsview.run("segment", bare, centre=(9, 9, 9))


@pytest.mark.parametrize("name", ["segment", "convolve", "noise", "augment"])
def test_a_case_without_ct_is_named(tmp_path, name):
    with pytest.raises(InputError, match="case_00007 has no image"):
        kitsview.run(name, case_of(tmp_path, image=None))


@pytest.mark.parametrize("name", ["convolve", "noise", "augment"])
@pytest.mark.parametrize("image", [CT, np.zeros_like(CT), np.where(BALL, np.nan, CT)])
def test_a_bare_blank_or_holed_scan_can_be_previewed(tmp_path, name, image):
    result = kitsview.run(name, case_of(tmp_path, image, None), plane="coronal")
    assert "coronal slice 26 of case_00007" in result.summary
    assert "nan" not in result.summary


@pytest.mark.parametrize("plane", PLANES)
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
@pytest.mark.parametrize("steps", [(1, 2, 3), (-1, 2, -3), (1, -2, 3)])
def test_a_slice_is_the_way_up_that_the_viewer_shows_it(plane, order, steps):
    array = np.arange(60).reshape(3, 4, 5)
    grid = Grid(array.shape, np.diag([*steps, 1.0])[:, [*order, 3]])
    slicing = planes.Slicing(grid, getattr(planes, plane.upper()))
    across, down = slicing.pixel_steps.diagonal()
    shown = slicing.pixels(array, 1)[:: int(np.sign(down)), :: int(np.sign(across))]
    assert np.array_equal(flat(array, grid, plane, 1), shown)
    assert pixel_size(grid, plane) == pytest.approx(np.abs([down, across]))


def test_sobel_measures_a_ramp_and_the_field_is_in_millimetres(tmp_path):
    cohort = case_of(tmp_path, (-3 * _I - 4 * _K).astype(np.int16))  # brighter to the lower right

    def response(**options):
        return kitsview.run("convolve", cohort, plane="coronal", **options)

    assert response().artefacts["response"][9, 9] == 8 * 3
    assert response(flip=True).artefacts["response"][9, 9] == -8 * 3
    assert response(kernel="gradient-magnitude").artefacts["response"][9, 9] == 8 * 5
    assert response(weights=np.array([[-1], [0], [1]])).artefacts["response"][9, 9] == 2 * 4
    last = response(layers="conv3 conv3d2").tables["receptive_field"].iloc[-1]
    assert (last.field_pixels, last.width_mm, last.height_mm) == (7, 7, 14)


def test_snr_and_cnr_are_those_of_the_definitions(tmp_path):
    cohort = case_of(tmp_path, np.int16([-80, 160, 60])[LABELS])
    result = kitsview.run("noise", cohort, sigma=20)
    contrast = result.tables["contrast"].set_index("model").drop("none")
    regions = result.tables["regions"].set_index(["model", "region"]).drop("none", level=0)
    assert contrast["expected_cnr"]["gaussian"] == pytest.approx(100 / 20)
    assert regions["expected_snr"]["gaussian"].tolist() == pytest.approx([60 / 20, 160 / 20])
    assert contrast["cnr"].tolist() == pytest.approx(contrast["expected_cnr"].tolist(), rel=0.1)
    assert regions["snr"].tolist() == pytest.approx(regions["expected_snr"].tolist(), rel=0.15)


def test_augmented_areas_follow_the_scale_and_a_slider_keeps_the_draws(tmp_path):
    cohort = case_of(tmp_path)
    result = kitsview.run("augment", cohort)
    draws = result.tables["draws"]
    expected = BALL[:, :, 12].sum() * draws["scale"] ** 2
    assert draws["tumor_area_mm2"].tolist() == pytest.approx(expected.tolist(), rel=0.04)
    quiet = kitsview.restate(result, cohort, noise_hu=0)
    assert quiet.artefacts["picture"] is result.artefacts["picture"]
    assert quiet.tables["draws"]["rotation_degrees"].equals(draws["rotation_degrees"])
