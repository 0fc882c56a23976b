"""Awkward regions, settings and limits."""

import json
import math
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kitsview.core.errors import CancelledError, InputError
from kitsview.imaging.radiomics.dictionary import feature_dictionary
from kitsview.imaging.radiomics.extraction import extract, warm_up
from kitsview.imaging.radiomics.preparation import prepare
from kitsview.imaging.radiomics.settings import AGGREGATIONS, FAMILIES, INTERPOLATORS, Settings
from kitsview.imaging.volume import Volume
from tests.masks import blobs, cube, region_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

EVERYTHING = {"families": FAMILIES, "aggregations": AGGREGATIONS}
RAMP = np.arange(1000).reshape(10, 10, 10)


def measured(image, mask, **options):
    return extract(Volume(image, np.eye(4)), region_of(mask), Settings(**options))


def blanks(features):
    return {tag for tag, value in features.values.items() if math.isnan(value)}


def test_one_voxel():
    mask = np.zeros((10, 10, 10), bool)
    mask[5, 5, 5] = True
    found = measured(np.full(mask.shape, 40), mask, **EVERYTHING)
    assert (found.values["morph_vol_approx"], found.values["stat_mean"]) == (1, 40)
    tags = feature_dictionary(Settings(["texture"], AGGREGATIONS))
    assert blanks(found) >= set(tags)
    assert "one voxel" in found.notes[0]


@pytest.mark.parametrize("level", [40, 40.1])
def test_flat_region(level):
    found = measured(np.full((10, 10, 10), level), cube(), bin_width=25)
    expected = {"stat_var": 0, "ih_entropy": 0, "ih_uniformity": 1, "cm_contrast_3D_avg": 0}
    expected |= {"stat_skew": 0, "stat_kurt": 0, "cm_corr_3D_avg": 1, "cm_info_corr1_3D_avg": 0}
    expected |= {"ngt_coarseness_3D": 1e6, "ngt_busyness_3D": 0, "ngt_strength_3D": 0}
    assert {tag: found.values[tag] for tag in expected} == expected
    assert not blanks(found)
    assert "one grey level" in found.notes[0]


def test_one_slice():
    mask = np.zeros(RAMP.shape, bool)
    mask[1:5, 2:6, 3] = True
    found = measured(RAMP, mask, aggregations=AGGREGATIONS)
    expected = {"morph_vol_approx": 16, "stat_mean": 288, "morph_pca_elongation": 1}
    expected |= {"morph_pca_least_axis": 0, "morph_pca_flatness": 0}
    expected["cm_contrast_3D_avg"] = found.values["cm_contrast_2D_avg"]
    assert {tag: found.values[tag] for tag in expected} == pytest.approx(expected)
    assert blanks(found) == {"morph_vol_dens_aee", "morph_area_dens_aee"}


def test_the_first_bin_edge():
    image = np.array([-30, -20, -5, 0, 19, 20, 45, 70]).reshape(2, 2, 2)
    mask = np.ones(image.shape, bool)
    prepared = prepare(Volume(image, np.eye(4)), region_of(mask), Settings(range=(-100, 400)))
    assert prepared.levels.ravel().tolist() == [3, 4, 4, 5, 5, 5, 6, 7]
    assert prepared.histogram.tolist() == [0, 0, 1, 2, 3, 1, 1]
    values = measured(image, mask, range=(-100, 400)).values
    assert [values[tag] for tag in ("ih_mean", "stat_mean", "stat_energy")] == [4.875, 12.375, 9011]
    assert measured(image, mask).values["ih_mean"] == 2.5
    assert measured(image, mask, lower_edge=-50).values["ih_mean"] == 2.875
    assert "first bin: 3 voxels" in measured(image, mask, lower_edge=0).notes[0]


def test_origins_may_differ_in_the_last_digit_only():
    affine = np.eye(4)
    affine[:3, 3] = -341.66461, -494, -1789
    region, nudge = region_of(cube(), affine), np.eye(4, k=3)
    assert not blanks(extract(Volume(RAMP, affine + nudge / 1e4), region, Settings()))
    with pytest.raises(InputError, match="not on the grid"):
        extract(Volume(RAMP, affine + nudge), region, Settings())


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_missing_value_counts_as_a_voxel_re_segmented_out(bad):
    image = RAMP.astype(float)
    image[2, 3, 4] = 5000
    families = [family for family in FAMILIES if family not in ("local", "ivh")]
    expected = measured(image, cube(), families=families, range=(None, 1000))
    image[2, 3, 4] = bad
    found = measured(image, cube(), families=families)
    assert found.values == pytest.approx(expected.values)
    assert found.notes == ("Left out for not being a number: 1 voxel.",)


@pytest.mark.parametrize("interpolator", INTERPOLATORS)
def test_resampling_does_not_spread_a_missing_value(interpolator):
    image = RAMP.astype(float)
    image[9, 9, 9] = np.nan
    options = {"resample_mm": 1.5, "interpolator": interpolator, "anti_aliasing": True}
    assert measured(image, cube(), **options).notes == ()


def test_nothing_left():
    found = measured(RAMP, cube(), range=(2000, 3000), **EVERYTHING)
    assert set(found.values) - blanks(found) == set(feature_dictionary(Settings(), False))
    assert len(found.notes) == 1
    for found in measured(RAMP, 0 * cube()), measured(RAMP, RAMP == 0, resample_mm=5):
        assert blanks(found) == set(found.values)
        assert len(found.notes) == 1


def test_a_bare_mask_has_morphology():
    found = extract(None, region_of(cube()), Settings())
    assert found.values.items() <= measured(RAMP, cube()).values.items()
    assert len(found.values) == 25


def test_an_image_of_fractions_is_not_rounded():
    assert measured(RAMP / 1000, cube(), resample_mm=0.5).values["stat_var"] > 0.01


@given(
    st.tuples(*[st.integers(1, 4)] * 3).flatmap(blobs),
    st.lists(st.sampled_from([0, 1, -1, 70.5, math.nan]), min_size=1, max_size=7),
    st.sampled_from([None, 0.6, 3]),
    st.sampled_from(INTERPOLATORS),
    st.sampled_from([{}, {"bin_count": 1}, {"ivh_bin_count": 9}, {"ivh_bin_width": 100}]),
    st.sampled_from([None, 0.1]),
)
def test_no_small_region_raises_and_blanks_are_explained(mask, values, size, how, bins, sigma):
    options = {"resample_mm": size, "interpolator": how, "outlier_sigma": sigma, **bins}
    found = measured(np.resize(values, mask.shape), mask, **EVERYTHING, **options)
    assert not np.isinf(list(found.values.values())).any()
    assert found.notes or not blanks(found)


@given(st.lists(st.integers(-1000, 3000), min_size=3, unique=True), st.sampled_from(["i2", ">f8"]))
def test_statistics(sample, dtype):
    x = np.array(sample + sample[:2], dtype)
    values = measured(
        x[:, None, None], np.ones((len(x), 1, 1)), families=["intensity", "ivh"]
    ).values
    x = x.astype(float)
    grey = np.arange(x.min(), x.max() + 1)
    shares = (x >= grey[:, None]).mean(axis=1)
    expected = {
        "stat_var": x.var(),
        "stat_skew": stats.skew(x),
        "stat_kurt": stats.kurtosis(x),
        "stat_p10": np.percentile(x, 10),
        "stat_iqr": stats.iqr(x),
        "ivh_i10": grey[shares <= 0.1].min(initial=x.max()),
        "ivh_i90": grey[shares <= 0.9].min(initial=x.max()),
        "ivh_v10": shares[10 * (grey - x.min()) >= np.ptp(x)].max(),
        "ivh_auc": np.trapezoid(shares) / np.ptp(x),
    }
    assert {tag: values[tag] for tag in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bin_width": 1e-6}, "grey levels"),
        ({"lower_edge": -1e300}, "grey levels"),
        ({"ivh_bin_width": 1e-9}, "grey levels"),
        ({"resample_mm": 1e-3}, "larger voxel"),
        ({"resample_mm": 1e-300}, "larger voxel"),
        ({"bin_count": 10**9}, "whole number"),
        ({"bin_count": 2.5}, "whole number"),
        ({"bin_width": 0}, "above 0"),
        ({"bin_width": "25"}, "finite number"),
        ({"resample_mm": math.nan}, "finite number"),
        ({"bin_width": 5, "bin_count": 8}, "both"),
        ({"range": (5, 5)}, "runs from"),
        ({"range": 5}, "lowest intensity"),
        ({"families": ["glcm"]}, "Choose from morphology"),
        ({"aggregations": []}, "No aggregation"),
        ({"rounding": "no"}, "true or false"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        measured(RAMP, cube(), **options)
    assert len(str(refusal.value)) < 250


def test_settings_survive_json_and_load_no_compiler():
    settings = Settings(["texture", "ivh"], resample_mm=0, range=(-math.inf, 400), bin_count=8)
    assert Settings(**json.loads(json.dumps(asdict(settings), allow_nan=False))) == settings
    code = "import sys, kitsview.imaging.radiomics.dictionary; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_progress_and_cancel():
    arguments, seen = (Volume(RAMP, np.eye(4)), region_of(cube()), Settings(FAMILIES)), []
    extract(*arguments, seen.append)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)

    def cancel(fraction):
        if fraction:
            raise CancelledError

    with pytest.raises(CancelledError):
        extract(*arguments, cancel)


def test_warming_up_leaves_nothing_to_compile():
    def signatures():
        own = [
            m for name, m in sys.modules.items() if name.startswith("kitsview.imaging.radiomics")
        ]
        return sum(len(getattr(f, "signatures", ())) for m in own for f in vars(m).values())

    warm_up()
    before = signatures()
    for dtype, order, size in zip(("u1", "i2", "f4", ">i2"), "CFFC", (0, 2, 0.7, 1), strict=True):
        image = (RAMP / 4).astype(dtype, order=order)
        image.flags.writeable = False
        for interpolator in INTERPOLATORS:
            measured(image, cube(), resample_mm=size, interpolator=interpolator, **EVERYTHING)
    assert signatures() == before > 0


def test_bins_count_from_air_only_where_the_image_can_be_ct():
    scores = (RAMP - 500) / 100
    found = measured(scores, cube(), bin_width=0.1, lower_edge=-1000)
    assert found.values == measured(scores, cube(), bin_width=0.1).values
    assert "not CT" in found.notes[0]
    assert measured(scores, cube(), bin_width=1, lower_edge=-10).values["ih_min"] > 1

    # Water in a scan is still CT, even if a single voxel says so.
    scores[1, 1, 1] = -900
    found = measured(scores, cube(), lower_edge=-1000)
    assert found.values["ih_min"] == 40
    assert not any("CT" in note or "MR" in note for note in found.notes)

    found = measured(RAMP, cube(), lower_edge=-1000)
    assert found.values["ih_min"] == (RAMP[cube() > 0].min() + 1000) // 25 + 1
    assert "MR preset" in found.notes[0]


def test_histogram_of_a_region_that_re_segmentation_empties():
    image = Volume(RAMP.astype(np.int16), np.eye(4))
    prepared = prepare(image, region_of(cube()), Settings(range=(2000, 3000)))
    assert prepared.histogram.tolist() == []


@pytest.mark.parametrize(("odd", "kind"), [(7, np.int16), (7.5, float), (40000, float)])
def test_whole_floats_are_held_as_int16_only_if_nothing_is_lost(odd, kind):
    image = RAMP.astype(np.float32)
    image[5, 5, 5] = odd
    prepared = prepare(Volume(image, np.eye(4)), region_of(cube()), Settings())
    assert prepared.values.dtype == kind
    assert sorted(prepared.values) == sorted(image[cube() > 0])
