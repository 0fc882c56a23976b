import numpy as np

from kitsview.core.context import no_progress
from kitsview.study import head_start
from tests.masks import cube, save


def test_only_the_image_that_was_read_ahead_is_handed_over_and_only_once(tmp_path):
    first, second = (save(tmp_path / f"case_0000{n}/imaging.nii.gz", n * cube()) for n in (1, 2))
    head_start.begin(tmp_path)
    assert np.array_equal(head_start.claim(first, no_progress).array, cube())
    assert head_start.claim(first, no_progress) is None
    head_start.begin(tmp_path)
    assert head_start.claim(second, no_progress) is None
