"""The kidney features and texture maps, on phantoms whose answers are known."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

from kitsview.imaging.labels import shipped_labels
from kitsview.imaging.mask import Mask
from kitsview.imaging.morphometry import measure_mask
from kitsview.imaging.radiomics.lesion import kidney_features, largest_parts
from kitsview.imaging.radiomics.settings import Settings
from kitsview.imaging.radiomics.texture_map import texture_map
from kitsview.imaging.volume import Volume
from tests.masks import diagonal, mask_of, region_of, reoriented

X, Y, Z = np.indices((90, 50, 100))
RADIUS = 12


def phantom(out=0, height=50):
    """A block of kidney whose face is at x = 39.5, with a ball that is centred `out` past it."""
    labels = np.zeros(X.shape, np.uint8)
    labels[5:40, 5:45, 10:91] = labels[75:88, 5:45, 10:91] = 1
    depth = RADIUS - np.sqrt((X - 39.5 - out) ** 2 + (Y - 24.5) ** 2 + (Z - height) ** 2)
    labels[depth >= 0] = 2
    return labels, depth


def features(labels, image=None, affine=None):
    affine = np.eye(4) if affine is None else affine
    mask = Mask.from_volume(Volume(labels, affine, labels=shipped_labels("kits23")))
    return kidney_features(
        None if image is None else Volume(image, affine), mask, 2, mask.region(2)
    )


@pytest.mark.parametrize("out", [-16, -6, 0, 6])
def test_a_ball_in_a_flat_kidney_is_a_spherical_cap(out):
    cap = np.clip(RADIUS + out, 0, 2 * RADIUS)
    found = features(phantom(out)[0])
    share = cap**2 * (3 * RADIUS - cap) / (4 * RADIUS**3)
    assert found["exophytic_fraction_estimate"] == pytest.approx(share, abs=0.015)
    smooth = 2 * np.pi * RADIUS * (2 * RADIUS - cap) / 100
    assert smooth <= found["contact_cm2_estimate"] <= 1.12 * smooth  # a mesh of voxels is rough


@pytest.mark.parametrize(("height", "position"), [(30, 0.25), (50, 0.5), (70, 0.75)])
def test_position_between_the_poles(height, position):
    found = features(phantom(height=height)[0])
    assert found["polar_position_estimate"] == pytest.approx(position, abs=0.01)


def test_storage_order_changes_nothing():
    labels = phantom(3, 30)[0]
    stored, affine = reoriented(labels, np.eye(4), (2, 0, 1), (-1, 1, -1))
    assert features(stored, affine=affine) == pytest.approx(features(labels))


def test_attenuation():
    labels, _ = phantom()
    tumour = labels == 2
    labels[52:55, 20:30, 45:55] = 3
    core = ndimage.distance_transform_edt(tumour) > 3
    shell = (ndimage.distance_transform_edt(~tumour) <= 5) & (labels < 2)
    host = (labels == 1) & (X < 50)
    image = np.select([core, tumour, host, labels == 1, labels == 3], [20, 80, 150, 999, 999], -90)
    image += 10 * host * (-1) ** Y
    contrast = image[tumour].mean() - 150
    expected = {
        "parenchyma_mean_hu": 150,
        "kidney_contrast_hu": contrast,
        "kidney_cnr": -contrast / 10,
        "rim_mean_hu": 80,
        "core_mean_hu": 20,
        "rim_core_contrast_hu": 60,
        "shell_mean_hu": image[shell].mean(),
        "shell_sd_hu": image[shell].std(),
    }
    found = features(labels, image)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_speck_far_from_any_kidney_is_blank_not_wrong():
    labels = phantom()[0].clip(0, 1)
    labels[63, 25, 50] = 2
    found = features(labels, np.full(labels.shape, 40))
    known = {name: value for name, value in found.items() if not np.isnan(value)}
    assert known == {"rim_mean_hu": 40, "shell_mean_hu": 40, "shell_sd_hu": 0}


@given(st.integers(0, 1000))
def test_parts_are_ranked_as_in_the_lesions_table(seed):
    mask = mask_of((np.random.default_rng(seed).random((8, 8, 8)) > 0.95).astype(np.uint8))
    for part, row in zip(largest_parts(mask.region(1), 99), measure_mask(mask)[1], strict=True):
        centre = (np.argwhere(part.cropped()) + part.box[0]).mean(axis=0)
        assert centre == pytest.approx([row[f"centroid_{axis}_mm"] for axis in "ras"])


@pytest.mark.parametrize("name", ["entropy", "uniformity", "contrast", "sd", "mean"])
def test_a_map_is_the_feature_of_each_window(name):
    random = np.random.default_rng(2)
    array, inside = random.integers(0, 100, (7, 7, 3)), random.random((7, 7, 3)) > 0.2
    affine = diagonal((1, 1, 5))  # so that a window stays in its slice
    region = region_of(inside.astype(np.uint8), affine)
    found = texture_map(Volume(array, affine), region, Settings(lower_edge=0), name, 2).array
    assert np.array_equal(np.isnan(found), ~inside)
    voxels = set(map(tuple, np.argwhere(inside)))
    for i, j, k in voxels:
        window = {(i + a, j + b, k) for a, b in itertools.product(range(-2, 3), repeat=2)} & voxels
        values = np.array([array[own] for own in window])
        shares = np.bincount(values // 25) / len(values)
        steps = [
            array[a, b, k] // 25 - array[other] // 25
            for a, b, _ in window
            for other in {(a - 1, b, k), (a + 1, b, k), (a, b - 1, k), (a, b + 1, k)} & voxels
        ]
        expected = {
            "entropy": stats.entropy(shares, base=2),
            "uniformity": shares @ shares,
            "contrast": np.mean(np.square(steps)),
            "sd": values.std(),
            "mean": values.mean(),
        }
        assert found[i, j, k] == pytest.approx(expected[name], rel=1e-5)
