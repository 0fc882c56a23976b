import gc
import weakref

import numpy as np

from kitsview.cohort.case import Case
from kitsview.core.context import LocalContext, no_progress
from kitsview.imaging import formats
from kitsview.study import head_start
from kitsview.study.loading import load_case
from tests.masks import cube, save


def test_only_the_image_that_was_read_ahead_is_handed_over_and_only_once(tmp_path):
    first, second = (save(tmp_path / f"case_0000{n}/imaging.nii.gz", n * cube()) for n in (1, 2))
    head_start.begin(tmp_path)
    assert np.array_equal(head_start.claim("image", first, no_progress).array, cube())
    assert head_start.claim("image", first, no_progress) is None
    head_start.begin(tmp_path)
    assert head_start.claim("image", second, no_progress) is None


def test_a_mask_that_was_read_ahead_is_not_read_again_and_takes_the_cases_names(
    tmp_path, monkeypatch
):
    path = save(tmp_path / "case_00000/segmentation.nii.gz", cube())
    case = Case("case_00000", masks={"mask": path}, structures={"1": "tumor"})
    expected, reads, read_mask = load_case(case, LocalContext()), [], formats.read_mask
    monkeypatch.setattr(formats, "read_mask", lambda *a, **k: reads.append(a) or read_mask(*a, **k))
    head_start.begin(tmp_path)
    loaded = load_case(case, LocalContext())
    assert len(reads) == 1
    assert loaded.mask.labels == expected.mask.labels
    assert loaded.labels[0]["voxels"] == cube().sum()


def test_a_file_that_changed_after_it_was_read_ahead_is_read_again(tmp_path):
    path = save(tmp_path / "case_00000/segmentation.nii.gz", cube())
    head_start.begin(tmp_path)
    head_start._under_way["mask"].join()
    save(path, 2 * cube())
    assert list(
        load_case(Case("case_00000", masks={"mask": path}), LocalContext()).mask.regions
    ) == [2]


def test_the_image_is_freed_with_its_case_and_needs_no_collection(tmp_path):
    path = save(tmp_path / "case_00000/imaging.nii.gz", cube())
    gc.disable()
    try:
        head_start.begin(tmp_path)
        image = weakref.ref(head_start.claim("image", path, no_progress))
        assert image() is None
    finally:
        gc.enable()
