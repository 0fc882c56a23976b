import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from kitsview.imaging.grid import Grid
from kitsview.imaging.planes import Planes, upright
from tests.masks import diagonal, region_of, reoriented

orders = st.permutations(range(3))
flips = st.tuples(*[st.sampled_from([1, -1])] * 3)
AFFINE = diagonal((0.8, 1.1, 5.0))
NOISE = np.random.default_rng(0).integers(0, 255, (21, 16, 7)).astype(np.uint8)


def test_planes_run_towards_the_head_the_back_and_the_left():
    marked = np.zeros((4, 5, 6))
    marked[0, 0, -1] = 1  # RAS: the leftmost, hindmost and highest voxel
    grid = Grid(marked.shape, np.eye(4))
    planes = Planes.covering(grid, (1, 1, 1)).sample(marked, 0)
    assert planes.shape == (6, 5, 4)
    assert planes[-1, -1, -1] == planes.sum() == 1
    assert np.array_equal(planes, upright(marked, grid))


@given(orders, flips, st.sampled_from("CF"))
def test_the_order_of_the_stored_axes_makes_no_difference(order, flip, layout):
    array, affine = reoriented(NOISE, AFFINE, order, flip)
    usual, other = (
        Planes.covering(Grid(own.shape, place), (3, 2, 2))
        for own, place in ((NOISE, AFFINE), (array, affine))
    )
    planes = usual.sample(NOISE, 0)
    assert np.allclose(other.sample(np.array(array, order=layout), 0), planes, atol=1e-3)
    back = [own.restore(planes, ((0, 0, 0), own.grid.shape)) for own in (usual, other)]
    turned = nib.orientations.apply_orientation(back[0], np.column_stack([order, flip]))
    assert np.allclose(back[1], turned, atol=1e-3)


def test_finer_planes_are_scipys_linear_interpolation():
    planes = Planes(Grid(NOISE.shape, AFFINE), (9, 10, 12), (2, 0.5, 0.5), np.array([9.3, 8, 3]))
    up, back, left = np.indices(planes.shape) - (np.reshape(planes.shape, (3, 1, 1, 1)) - 1) / 2
    at = [9.3 - left * 0.5 / 0.8, 8 - back * 0.5 / 1.1, 3 + up * 2 / 5]
    expected = ndimage.map_coordinates(NOISE.astype(float), at, order=1)
    assert np.allclose(planes.sample(NOISE, 0), expected, atol=1e-3)


def test_coarser_planes_average_fine_stripes_away():
    stripes = np.zeros((60, 60, 6))
    stripes[::2] = 100
    planes = Planes.covering(Grid(stripes.shape, np.eye(4)), (3, 4, 4)).sample(stripes, 0)
    assert np.allclose(planes[:, :, 1:-1], 50)


def test_beyond_the_image_and_in_its_gaps_stands_the_given_value():
    image = np.full((4, 4, 4), 7.0)
    image[1, 1, 1] = np.nan
    planes = Planes(Grid(image.shape, np.eye(4)), (4, 8, 8), (1, 1, 1), np.full(3, 1.5))
    values, counts = np.unique(planes.sample(image, -5), return_counts=True)
    assert dict(zip(values, counts, strict=True)) == {7: 63, -5: 4 * 64 - 63}


def test_a_region_keeps_its_volume_and_lies_in_the_box_of_its_pixels():
    array = np.zeros((60, 50, 12), np.uint8)
    array[11:40, 20:37, 4:8] = 1
    region = region_of(array, AFFINE)
    planes = Planes.covering(region.grid, (3, 3, 3))
    share = planes.share_of(region)
    assert share.sum() * 27 == pytest.approx(array.sum() * 4.4, rel=0.02)
    whole = planes.restore(share, ((0, 0, 0), array.shape)) > 0.5
    assert (planes.restore(share, planes.box_of(share > 0.5)) > 0.5).sum() == whole.sum() > 0
