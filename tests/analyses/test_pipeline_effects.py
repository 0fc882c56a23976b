import numpy as np
import pytest

import kitsview
from kitsview.cohort.case import Case
from kitsview.core.errors import InputError
from tests.masks import cube


def case_of(image, mask):
    volumes = [kitsview.Volume(array, np.eye(4)) for array in (image, mask.astype(np.uint8))]
    return Case("phantom", {"CT": volumes[0]}, {"mask": volumes[1]})


def test_a_ramp_gains_one_bit_each_time_the_bins_halve():
    ramp = np.indices((64, 4, 4))[0] * 5
    case = case_of(ramp, np.ones(ramp.shape))
    result = kitsview.run("discretisation", case, counts=[16, 4, 8], widths=[20, 40])
    assert result.tables["values"]["ih_entropy"].tolist() == pytest.approx([2, 3, 4, 4, 3])
    spread = result.tables["sensitivity"].set_index("feature")["spread_percent"]
    assert spread["ih_entropy"] == pytest.approx(100 * 2 / 3.2)
    assert result.tables["settings"]["radiomics_settings"].nunique() == 5
    assert [figure.name for figure in result.figures] == ["bin_count", "bin_width"]


def test_anti_aliasing_removes_the_stripes_that_coarse_voxels_would_fold():
    stripes = 100 * (np.indices((60, 12, 12))[0] % 2)
    mask = np.zeros(stripes.shape)
    mask[12:48] = 1
    result = kitsview.run("resampling", case_of(stripes, mask), sizes=[1, 3], features=["stat_var"])
    variance = result.tables["values"].set_index(["resample_mm", "anti_aliasing"])["stat_var"]
    assert list(variance.loc[1.0]) + list(variance[3.0].loc[False]) == [2500] * 9
    assert variance[3.0].loc[True].max() < 10
    mean = result.tables["sensitivity"].set_index("feature").loc["stat_mean"]
    assert mean["spread_percent"] == mean["anti_aliasing_spread_percent"] == 0
    assert [figure.name for figure in result.figures] == ["stat_var"]


def test_a_region_that_coarse_voxels_lose_is_noted():
    mask = np.zeros((10, 10, 10))
    mask[0:2, 4:6, 4] = 1
    result = kitsview.run("resampling", case_of(cube() * 50, mask), sizes=[1, 5])
    assert any("leaves no voxel" in note for note in result.notes)


def test_an_unknown_feature_is_named():
    with pytest.raises(InputError, match="Try ih_entropy"):
        kitsview.run("discretisation", case_of(cube(), cube()), features=["ih_entrpy"])
