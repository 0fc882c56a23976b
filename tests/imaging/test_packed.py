import pickle

import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import integers

from kitsview.imaging.mask import Mask
from kitsview.imaging.packed import packed_mask, packed_region
from kitsview.imaging.volume import Volume


@given(arrays(np.uint8, array_shapes(min_dims=3, max_dims=3, max_side=6), elements=integers(0, 2)))
def test_a_packed_mask_comes_back_whole_from_another_process(labels):
    mask = Mask.from_volume(Volume(labels, np.diag([1.0, 2, 3, 1])))
    back = pickle.loads(pickle.dumps(packed_mask(mask)))()
    assert (back.to_volume().array == labels).all()
    assert (back.grid.affine == mask.grid.affine).all()
    assert packed_region(mask.region(3))().runs.shape == (0, 4)
