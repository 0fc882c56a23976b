from tests.networks.extra import skip_without

skip_without()

import numpy as np
import pytest

from kitsview.analyses.imaging._network_training import UNCHANGED
from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume
from kitsview.networks.design import SegmenterDesign, StoredLabel
from kitsview.networks.slabs import draw_patches, slab_of


def test_a_label_that_one_case_in_ten_has_is_drawn_as_often_as_one_that_all_have():
    labels = {1: StoredLabel(name="common", color=None), 2: StoredLabel(name="rare", color=None)}
    sizes = {"width": 4, "depth": 2, "slices": 1, "pixel_mm": 3, "window": (-150, 300)}
    design, affine = SegmenterDesign(labels=labels, **sizes), np.diag([3.0, 3, 3, 1])

    def slab(has_rare):
        array = np.zeros((120, 120, 20), np.uint8)
        array[10:13, 10:13, 9:11], array[100:103, 100:103, 9:11] = 1, 2 * has_rare
        scan = Volume(100 * array.astype(np.float32), affine)
        return slab_of(scan, Mask.from_volume(Volume(array, affine)), design)

    slabs = [slab(number == 0) for number in range(10)]
    _, classes = draw_patches(slabs, design, 16, UNCHANGED, 2000, np.random.default_rng(0))
    shares = [(classes == label).any(axis=(1, 2)).mean() for label in labels]
    assert shares == pytest.approx([0.3, 0.3], abs=0.04)
