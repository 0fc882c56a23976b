import itertools
import re

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitsview.core.errors import InputError
from kitsview.imaging.grid import Grid
from kitsview.imaging.radiomics.filters import Filter
from tests.imaging.radiomics import filter_standard
from tests.imaging.radiomics.filter_settings import value_tests
from tests.masks import diagonal

LOCAL = [
    Filter("mean", 2, support=3),
    Filter("log", sigma_mm=1),
    Filter("laws", kernels="E3L5W5", energy_distance=1),
    Filter("gabor", 2, sigma_mm=1, wavelength_mm=3, gamma=0.8, angle=30),
    Filter("wavelet", wavelet="db2", bands="LHL", level=2),
]
ALL = [*LOCAL, Filter("simoncelli")]
NOISE = np.random.default_rng(0).normal(size=(9, 10, 11))
GRID = Grid(NOISE.shape, diagonal((1, 0.8, 2)))


def test_every_ibsi_response_map(shared):
    data = shared / "data"
    errors = {n: filter_standard.map_error(data, n) for n in filter_standard.maps_at_hand(data)}
    assert len(errors) == len(list((data / "ibsi2_reference" / "response_maps").iterdir())) == 26
    assert max(errors.values()) < filter_standard.MAP_TOLERANCE, errors


@pytest.mark.parametrize("name", value_tests())
def test_ibsi_values_on_the_ct_phantom(shared, name):
    checks = filter_standard.value_checks(shared / "data", name)
    assert len(checks) >= 17
    assert [check for check in checks if not check.passes] == []


@given(
    st.sampled_from(ALL),
    st.permutations(range(3)),
    st.lists(st.sampled_from([1, -1]), min_size=3, max_size=3),
)
def test_directions_follow_the_patient(spec, order, flips):
    turn = np.column_stack([order, flips])
    stored = nib.orientations.apply_orientation(NOISE, turn)
    grid = Grid(stored.shape, GRID.affine @ nib.orientations.inv_ornt_aff(turn, NOISE.shape))
    expected = nib.orientations.apply_orientation(spec.apply(NOISE, GRID), turn)
    np.testing.assert_allclose(spec.apply(stored, grid), expected, atol=1e-9)


@pytest.mark.parametrize("spec", LOCAL, ids=str)
def test_a_box_with_its_margin_gives_the_whole_images_response(spec):
    image = np.random.default_rng(1).normal(size=(70, 70, 70))
    grid = Grid(image.shape, np.eye(4))
    margin = np.array(spec.margin(grid.spacing))
    low, high = 30 - margin, 40 + margin
    part = spec.apply(image[tuple(map(slice, low, high))], grid.box(low, high))
    whole = spec.apply(image, grid)[30:40, 30:40, 30:40]
    error = np.abs(part[tuple(map(slice, margin, margin + 10))] - whole).max() / np.ptp(whole)
    assert error < 1e-5


@pytest.mark.parametrize("pooling", ["max", "mean"])
def test_pooling_makes_a_quarter_turn_harmless(pooling):
    spec, cube = Filter("laws", pooling=pooling, kernels="E5L5S3"), NOISE[:9, :9, :9]
    grid = Grid(cube.shape, np.eye(4))
    for plane in itertools.combinations(range(3), 2):
        turned = spec.apply(np.rot90(cube, axes=plane), grid)
        np.testing.assert_allclose(turned, np.rot90(spec.apply(cube, grid), axes=plane), atol=1e-9)


def test_log_is_round_in_the_patient_on_long_voxels():
    grid = Grid((41, 41, 21), diagonal((1, 1, 2)))
    x, _, z = np.indices(grid.shape) * np.reshape(grid.spacing, (3, 1, 1, 1)) - 20
    spec = Filter("log", sigma_mm=3, cutoff=6)
    assert [spec.apply(along**2, grid)[20, 20, 10] for along in (x, z)] == pytest.approx(
        [2, 2], 1e-3
    )


@pytest.mark.parametrize("spec", ALL, ids=str)
def test_a_missing_voxel_does_not_spread(spec):
    image = NOISE.copy()
    image[4, 5, 6] = np.nan
    np.testing.assert_array_equal(np.isnan(spec.apply(image, GRID)), np.isnan(image))


@pytest.mark.parametrize("spec", ALL, ids=str)
def test_text_holds_a_filter(spec):
    assert Filter.parse(str(spec)) == spec


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sobel", "one of: mean, log"),
        ("log:sigma=3", "no option “sigma=3”"),
        ("log:sigma_mm=nan", "sigma_mm cannot be nan"),
        ("log:level=2", "Leave it out"),
        ("mean:support=4", "odd"),
        ("mean:support=2.5", "whole number"),
        ("laws:kernels=L5E5", "each of its 3 dimensions"),
        ("wavelet:wavelet=mexh", "PyWavelets"),
        ("gabor:pooling=mean", "step"),
        ("log:sigma_mm=100", "past the limit"),
    ],
)
def test_a_senseless_filter_is_refused(text, words):
    with pytest.raises(InputError, match=re.escape(words)):
        Filter.parse(text).apply(NOISE, GRID)
