import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitsview.imaging.grid import Grid
from kitsview.imaging.mask import Mask, NotAMaskError
from tests.masks import blobs, cube, dense, mask_of, region_of


@given(blobs(), st.sampled_from(["u1", "<i2", ">u2", "<f4", ">f8", "<i8"]), st.integers(1, 700))
def test_any_type_and_block_size_gives_back_the_array(blob, dtype, block):
    labels = blob * (1 + np.indices(blob.shape).sum(axis=0) // 5 % 3)
    flat = labels.astype(dtype).ravel(order="F")
    blocks = (flat[start : start + block] for start in range(0, flat.size, block))
    mask = Mask.from_blocks(blocks, Grid(blob.shape, np.eye(4)))
    assert np.array_equal(mask.to_volume().array, labels)


def test_labels_that_were_scaled_as_floats_are_rounded_with_a_note():
    array = cube().astype(np.float32) * 0.9882
    array[7, 7, 7] = 2.0235
    mask = mask_of(array)
    assert {label: region.voxels for label, region in mask.regions.items()} == {1: 64, 2: 1}
    assert "rounded" in mask.notes[0]


@pytest.mark.parametrize("value", [0.5, -1, np.nan, np.inf])
def test_values_that_are_not_labels_are_refused(value):
    array = cube().astype(np.float32)
    array[7, 7, 7] = value
    with pytest.raises(NotAMaskError, match=f"{value:g}"):
        mask_of(array)


def test_an_image_with_many_values_is_not_a_mask():
    with pytest.raises(NotAMaskError, match="different values"):
        mask_of(np.arange(2000, dtype=np.int16).reshape(20, 10, 10))


def test_an_intercept_applies_to_the_leading_zeros_too():
    grid = Grid((4, 1, 1), np.eye(4))
    mask = Mask.from_blocks([np.array([0, 0, -1, 1], np.int8)], grid, (1.0, 1.0))
    assert mask.to_volume().array.ravel().tolist() == [1, 1, 0, 2]


def test_a_grown_label_takes_over_its_neighbour():
    array = cube()
    array[5:8, 2:6, 3:7] = 2
    grown = np.roll(array == 1, 1, axis=0)
    changed = mask_of(array).with_region(1, region_of(grown))
    assert np.array_equal(dense(changed.region(1)), grown)
    assert np.array_equal(dense(changed.region(2)), (array == 2) & ~grown)
