import numpy as np
import pytest

from kitsview import read_volume
from tests.masks import save


@pytest.mark.parametrize(
    ("last", "dtype"), [(7, "int16"), (0.5, "float32"), (np.nan, "float32"), (40000, "float32")]
)
def test_floats_are_held_as_int16_only_where_that_loses_nothing(tmp_path, last, dtype):
    array = np.random.default_rng(0).integers(-1024, 3000, (64, 64, 200)).astype(np.float32)
    array[-1, -1, -1] = last
    volume = read_volume(save(tmp_path / "ct.nii.gz", array), compact=True)
    assert volume.array.dtype == dtype
    assert np.array_equal(volume.array, array, equal_nan=True)
