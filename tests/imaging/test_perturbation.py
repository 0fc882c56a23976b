import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from kitsview.imaging.agreement import Agreement
from kitsview.imaging.perturbation import Perturbation
from tests import masks
from tests.masks import affines, blobs, cube, dense, diagonal, orientations, region_of, reoriented

radii = st.sampled_from([0.4, 1.0, 1.5, 3.0, 5.5])


def perturbed(array, affine=None, **sizes):
    region, notes = Perturbation(**sizes).apply(region_of(array, affine))
    return dense(region), notes


def within(array, affine, radius):
    if not array.any():
        return array
    centres = nib.affines.apply_affine(affine, np.indices(array.shape).reshape(3, -1).T)
    distances = KDTree(centres[array.ravel()]).query(centres)[0]
    return (distances <= radius + 1e-9).reshape(array.shape)


@given(blobs(), affines(), radii)
def test_dilation_adds_the_voxels_within_the_radius(blob, affine, radius):
    assert np.array_equal(perturbed(blob, affine, dilate=radius)[0], within(blob, affine, radius))


@given(blobs(), affines(), radii)
def test_erosion_dilates_the_background(blob, affine, radius):
    assert np.array_equal(perturbed(blob, affine, erode=radius)[0], ~within(~blob, affine, radius))


@given(blobs(), affines(), orientations, radii)
def test_nothing_depends_on_the_order_or_direction_of_the_axes(blob, affine, orientation, size):
    sizes = {"dilate": 1.0, "noise": size, "shift": (1.1, -2.1, 0.6), "seed": 3}
    expected, _ = reoriented(perturbed(blob, affine, **sizes)[0], affine, *orientation)
    assert np.array_equal(perturbed(*reoriented(blob, affine, *orientation), **sizes)[0], expected)


def test_a_radius_of_one_voxel_reaches_it_though_the_file_rounded_the_spacing():
    affine = diagonal([float(np.float32(0.8))] * 3)
    assert perturbed(cube(), affine, dilate=0.8)[0].sum() == 64 + 6 * 16


def test_a_shift_goes_towards_right_anterior_and_superior():
    moved, notes = perturbed(cube(), masks.KITS_AFFINE, shift=(1.6, -0.8, 5))
    assert np.array_equal(moved, np.roll(cube(), (-1, 1, -2), (0, 1, 2)))
    assert not notes


@pytest.mark.parametrize(
    ("sizes", "said"),
    [
        ({"dilate": 0.5}, "Dilating by 0.5 mm changed nothing"),
        ({"shift": (0.4, 0, 0)}, "changed nothing"),
        ({"shift": (1.3, 0, 0)}, "1.00 mm right"),
        ({"shift": (-2, 0, 0)}, "16 voxels off the image"),
    ],
)
def test_a_note_says_where_the_grid_fell_short(sizes, said):
    assert said in " ".join(perturbed(cube(), **sizes)[1])


def test_roughening_is_seeded_bounded_and_keeps_the_volume():
    ball = ((np.indices((70, 70, 70)) - 35) ** 2).sum(axis=0) <= 28**2
    rough = perturbed(ball, noise=2, seed=1)[0]
    assert np.array_equal(rough, perturbed(ball, noise=2, seed=1)[0])
    assert not np.array_equal(rough, perturbed(ball, noise=2, seed=2)[0])
    scores = Agreement(region_of(ball), region_of(rough))
    assert 1.5 < scores.hausdorff_mm <= 2 + 3**0.5 / 2
    assert abs(scores.volume_change_percent) < 1.5
