import nibabel
import numpy as np
import pytest

import kitsview


@pytest.fixture
def cohort(tmp_path):
    """Masks stored slices first, as KiTS's are. The odd ones have thick slices."""
    for case in range(12):
        voxels = np.zeros((12, 12, 12), np.uint8)
        voxels[1 : 4 + case % 5, 1 : 4 + case % 3, 1 : 5 + case % 4] = 2
        affine = np.diag([1 + 4 * (case % 2), 0.8, 0.8, 1])[[2, 1, 0, 3]]
        (folder := tmp_path / f"case_{case:05}").mkdir()
        nibabel.save(nibabel.Nifti1Image(voxels, affine), folder / "segmentation.nii.gz")
    return kitsview.open_cohort(tmp_path)


def test_the_masks_give_the_spacing_but_not_as_a_feature(cohort):
    assert cohort.table["slice_spacing_mm"].tolist() == [1, 5] * 6
    assert cohort.table["pixel_size_mm"].tolist() == [0.8] * 12
    assert "slice_spacing_mm" not in cohort.measurements.labels
    features = kitsview.run("pca", cohort).tables["loadings"]["feature"]
    assert features.str.startswith("tumor_").all()


def test_thin_slices_are_set_against_thick(cohort):
    assert "slice spacing" in kitsview.run("shift", cohort).summary
    parts = kitsview.run("partition", cohort, hold_out="slice_spacing_mm").tables["parts"]
    assert (parts["part"] == "test").tolist() == [True, False] * 6
    checked = kitsview.run("cluster", cohort, k=2).tables["scanner"]["column"]
    assert checked.tolist() == ["slice_spacing_mm"]
