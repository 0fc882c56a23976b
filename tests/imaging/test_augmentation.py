import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from kitsview.imaging.augmentation import Augmentation, Change

RNG = np.random.default_rng(0)
STACK = RNG.normal(0, 50, (3, 31, 31)).astype(np.float32)
LABELS = RNG.choice(np.uint8([0, 1, 5]), (31, 31))


def test_a_turn_is_scipys():
    image, labels = Change(rotation_degrees=20).apply(STACK, LABELS, 1.0, RNG)
    options = {"reshape": False, "mode": "nearest"}
    assert image == pytest.approx(ndimage.rotate(STACK, 20, (1, 2), order=1, **options), abs=1e-3)
    assert np.array_equal(labels, ndimage.rotate(LABELS, 20, order=0, **options))


def test_a_patch_is_cut_mirrored_and_shifted_in_millimetres():
    change = Change(flipped=True, down_mm=4, gain=2, offset_hu=7)
    image, labels = change.apply(STACK[0], LABELS, (2, 1), RNG, (10, 20), 5)
    assert image == pytest.approx(2 * STACK[0, 6:11, 22:17:-1] + 7, abs=1e-3)
    assert np.array_equal(labels, LABELS[6:11, 22:17:-1])


@given(st.integers(0, 999))
@settings(max_examples=25, deadline=None)
def test_a_disc_stays_round_and_under_its_label_on_oblong_pixels(seed):
    rng, pixel = np.random.default_rng(seed), np.array([1.0, 0.5])
    disc = np.hypot(*(np.indices((90, 180)) * pixel[:, None, None] - 42)) < 15
    change = Augmentation(rotation_degrees=180, gain=0, offset_hu=0, noise_hu=0).draw(rng)
    image, labels = change.apply(100 * disc, 5 * disc, pixel, rng)
    assert set(np.unique(labels)) == {0, 5}
    assert ((image > 50) != (labels > 0)).sum() < 0.02 * disc.sum()
    assert (np.argwhere(labels) * pixel).std(axis=0) == pytest.approx(7.5 * change.scale, rel=0.02)


def test_a_batch_follows_its_seed_and_each_image_has_its_own_draw():
    stacks, labels = np.stack([STACK] * 2), np.stack([LABELS] * 2)
    one, other = (Augmentation().batch(stacks, labels, 1, np.random.default_rng(3)) for _ in "ab")
    assert np.array_equal(one[0], other[0])
    assert one[0].shape == stacks.shape
    assert not np.array_equal(*one[1])
