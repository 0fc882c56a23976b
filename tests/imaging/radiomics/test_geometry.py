"""Resampling, shape, peaks and spatial features, against SciPy and brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import ndimage, special
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist, pdist
from scipy.spatial.transform import Rotation

from kitsview.imaging.radiomics.extraction import extract
from kitsview.imaging.radiomics.filters import Filter
from kitsview.imaging.radiomics.preparation import PEAK_RADIUS_MM, prepare
from kitsview.imaging.radiomics.settings import AGGREGATIONS, FAMILIES, INTERPOLATORS, Settings
from kitsview.imaging.radiomics.shape.enclosures import smallest_ellipsoid
from kitsview.imaging.radiomics.shape.features import _ellipsoid
from kitsview.imaging.radiomics.shape.hull import Hull, half_spaces
from kitsview.imaging.volume import Volume
from tests.masks import affines, blobs, diagonal, orientations, region_of, reoriented

small_blobs = st.tuples(st.integers(1, 18), st.integers(1, 12), st.integers(1, 8)).flatmap(blobs)
SHAPE = Settings(["morphology"])


def noise(shape, dtype="i2"):
    return np.random.default_rng(1).integers(0, 250, shape).astype(dtype, order="F")


@given(blobs(), affines())
def test_the_hull_is_qhull_s(mask, affine):
    halves = np.concatenate([np.eye(3), -np.eye(3)]) / 2
    points = (np.argwhere(mask)[:, None] + halves).reshape(-1, 3) @ affine[:3, :3].T
    expected = ConvexHull(points)
    values = extract(None, region_of(mask, affine), SHAPE).values
    volume, area = values["morph_volume"], values["morph_area_mesh"]
    assert volume / values["morph_vol_dens_conv_hull"] == pytest.approx(expected.volume)
    assert area / values["morph_area_dens_conv_hull"] == pytest.approx(expected.area)
    assert values["morph_diam"] == pytest.approx(pdist(points[expected.vertices]).max())
    for solid in ("aabb", "ombb", "mvee"):
        assert volume / values[f"morph_vol_dens_{solid}"] >= expected.volume * (1 - 1e-9)


def test_the_smallest_ellipsoid_of_a_turned_box_is_root_three_times_it():
    corners = np.array(list(itertools.product((-1, 1), repeat=3)))
    inside = np.random.default_rng(0).uniform(-1, 1, (300, 3))
    points = Rotation.from_rotvec([0.3, 1, 2]).apply(np.concatenate([inside, corners]) * [2, 9, 5])
    assert smallest_ellipsoid(points + 4) == pytest.approx(3**0.5 * np.array([9, 5, 2]), rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_no_box_tried_at_random_is_much_smaller(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(30, 30, 30)), 4)
    parts, _ = ndimage.label(field > np.quantile(field, 0.8))
    region = region_of(parts == np.bincount(parts[parts > 0]).argmax(), diagonal((1, 0.7, 2)))
    values = extract(None, region, SHAPE).values
    turned = Rotation.random(5000, seed).as_matrix() @ Hull.of(region).points.T
    best = np.ptp(turned, axis=2).prod(axis=1).min()
    assert 0.9 < values["morph_volume"] / values["morph_vol_dens_ombb"] / best < 1.03


@given(small_blobs, affines(), st.sampled_from(["i2", "f4", "holes"]))
def test_peaks_and_autocorrelation(mask, affine, kind):
    image = noise(mask.shape, kind.replace("holes", "f8"))
    if kind == "holes":
        image[image % 7 == 0] = np.nan
    known = np.isfinite(image)
    inside = (mask & known)[known]
    if len(np.unique(image[known][inside])) < 2:
        return
    x, places = image[known].astype(float), np.argwhere(known) @ affine[:3, :3].T
    distances = cdist(places[inside], places)
    means = (distances <= PEAK_RADIUS_MM) @ x / (distances <= PEAK_RADIUS_MM).sum(axis=1)
    x, z = x[inside], x[inside] - x[inside].mean()
    w = 1 / (distances[:, inside] + np.diag(np.full(len(x), np.inf)))
    settings = Settings(["local", "spatial"])
    assert extract(
        Volume(image, affine), region_of(mask, affine), settings
    ).values == pytest.approx(
        {
            "loc_peak_loc": means[x == x.max()].max(),
            "loc_peak_glob": means.max(),
            "morph_moran_i": len(x) * (z @ w @ z) / w.sum() / (z @ z),
            "morph_geary_c": (len(x) - 1)
            * (w * (z[:, None] - z) ** 2).sum()
            / 2
            / w.sum()
            / (z @ z),
        },
        abs=1e-9,
    )


@pytest.mark.parametrize("anti_aliasing", [False, True])
@pytest.mark.parametrize("size", [0.77, 2.13])
@pytest.mark.parametrize(("interpolator", "order"), [("nearest", 0), ("linear", 1), ("cubic", 3)])
def test_the_box_is_part_of_the_resampled_whole(interpolator, order, size, anti_aliasing):
    image, spacing = noise((70, 21, 9)), np.array([0.5, 1, 3])
    mask = np.zeros(image.shape, bool)
    mask[30:39, :7, 4:] = noise((9, 7, 5)) > 50
    sides = np.ceil(image.shape * spacing / size).astype(int)
    axes = [
        ((np.arange(new) - (new - 1) / 2) * size / step + (old - 1) / 2).clip(0, old - 1)
        for new, old, step in zip(sides, image.shape, spacing, strict=True)
    ]
    places = np.array(np.meshgrid(*axes, indexing="ij"))
    sigmas = (size / spacing - 1).clip(0) / 2 * anti_aliasing
    smooth = ndimage.gaussian_filter(image.astype(float), sigmas, mode="nearest")
    whole = ndimage.map_coordinates(smooth, places + 1e-9 * (not order), order=order, mode="mirror")
    inside = ndimage.map_coordinates(mask.astype(float), places, order=1) >= 0.5 - 1e-9

    settings = Settings(
        ["intensity"],
        resample_mm=size,
        interpolator=interpolator,
        anti_aliasing=anti_aliasing,
        rounding=False,
    )
    prepared = prepare(
        Volume(image, diagonal(spacing)), region_of(mask, diagonal(spacing)), settings
    )
    assert prepared.values == pytest.approx(whole.T[inside.T], abs=1e-6)
    assert prepared.intensities.size < whole.size / 10
    assert prepared.grid.spacing == pytest.approx([size] * 3)


@pytest.mark.parametrize("boundary", ["mirror", "periodic"])
def test_a_filter_sees_the_whole_image_s_edges(boundary):
    image, mask = Volume(noise((30, 12, 12)), np.eye(4)), np.zeros((30, 12, 12), bool)
    mask[:3, 5:7, 9:] = True
    spec = Filter("mean", boundary=boundary)
    prepared = prepare(image, region_of(mask), Settings(["intensity"], filter=spec))
    assert prepared.values == pytest.approx(spec.apply(image.array, image.grid).T[mask.T])


@given(
    small_blobs,
    affines(),
    orientations,
    st.sampled_from([None, 1.0, 2.0]),
    st.sampled_from(INTERPOLATORS),
    st.booleans(),
)
def test_storage_order_changes_nothing(mask, affine, orientation, size, interpolator, in_plane):
    settings = Settings(FAMILIES, AGGREGATIONS, size, in_plane, interpolator, range=(20, 240))
    image = noise(mask.shape)
    expected = extract(Volume(image, affine), region_of(mask, affine), settings)
    image, moved = reoriented(image, affine, *orientation)
    mask, _ = reoriented(mask, affine, *orientation)
    found = extract(Volume(image, moved), region_of(mask, moved), settings)
    assert found.values == pytest.approx(expected.values, rel=1e-6, abs=1e-7, nan_ok=True)
    assert found.notes == expected.notes


@given(small_blobs)
def test_the_hull_of_the_centres_holds_the_voxels_that_qhull_s_does(mask):
    centres, voxels = np.argwhere(mask), np.argwhere(np.ones(mask.shape))
    assume(np.linalg.matrix_rank(centres - centres[0]) == 3)
    faces = ConvexHull(centres).equations
    normals, limits = half_spaces(region_of(mask))
    inside = (voxels @ faces[:, :3].T + faces[:, 3] < 1e-9).all(axis=1)
    assert ((voxels @ normals.T <= limits).all(axis=1) == inside).all()


@given(st.lists(st.floats(0.01, 500), min_size=3, max_size=3))
def test_an_ellipsoid_s_area_is_carlson_s_integral(semi_axes):
    c, b, a = sorted(semi_axes)
    expected = 4 * np.pi * b * special.elliprg(a * a, b * b, c * c)
    assert _ellipsoid(a, b, c)[1] == pytest.approx(expected, rel=1e-11)
