"""Against published numbers: IBSI's reference values, and the baselines of pyradiomics."""

import math
from pathlib import Path

import pandas as pd
import pytest

import kitsview
from kitsview.imaging.mask import Mask
from kitsview.imaging.radiomics.dictionary import feature_dictionary
from kitsview.imaging.radiomics.extraction import extract
from kitsview.imaging.radiomics.settings import AGGREGATIONS, Settings
from tests.imaging.radiomics import compliance
from tests.imaging.radiomics.standard import CONFIGURATIONS, Check, checks

ALIKE = {
    "firstorder": "InterquartileRange stat_iqr Skewness stat_skew Uniformity ih_uniformity "
    "Median stat_median RobustMeanAbsoluteDeviation stat_rmad MeanAbsoluteDeviation stat_mad "
    "Maximum stat_max 90Percentile stat_p90 Minimum stat_min Entropy ih_entropy "
    "Range stat_range Variance stat_var 10Percentile stat_p10 Mean stat_mean",
    "glcm": "JointAverage joint_avg SumAverage sum_avg JointEntropy joint_entr "
    "ClusterShade clust_shade MaximumProbability joint_max Idmn inv_diff_mom_norm "
    "JointEnergy energy Contrast contrast DifferenceEntropy diff_entr InverseVariance inv_var "
    "DifferenceVariance diff_var Idn inv_diff_norm Idm inv_diff_mom Correlation corr "
    "Autocorrelation auto_corr SumEntropy sum_entr SumSquares joint_var "
    "ClusterProminence clust_prom Imc2 info_corr2 Imc1 info_corr1 DifferenceAverage diff_avg "
    "Id inv_diff ClusterTendency clust_tend",
    "glrlm": "ShortRunLowGrayLevelEmphasis srlge GrayLevelVariance gl_var "
    "LowGrayLevelRunEmphasis lgre GrayLevelNonUniformityNormalized glnu_norm RunVariance rl_var "
    "GrayLevelNonUniformity glnu LongRunEmphasis lre ShortRunHighGrayLevelEmphasis srhge "
    "RunLengthNonUniformity rlnu ShortRunEmphasis sre LongRunHighGrayLevelEmphasis lrhge "
    "RunPercentage r_perc LongRunLowGrayLevelEmphasis lrlge RunEntropy rl_entr "
    "HighGrayLevelRunEmphasis hgre RunLengthNonUniformityNormalized rlnu_norm",
    "glszm": "GrayLevelVariance gl_var ZoneVariance zs_var GrayLevelNonUniformity glnu "
    "GrayLevelNonUniformityNormalized glnu_norm SizeZoneNonUniformityNormalized zsnu_norm "
    "SizeZoneNonUniformity zsnu LargeAreaEmphasis lze SmallAreaHighGrayLevelEmphasis szhge "
    "ZonePercentage z_perc LargeAreaLowGrayLevelEmphasis lzlge SmallAreaEmphasis sze "
    "LargeAreaHighGrayLevelEmphasis lzhge HighGrayLevelZoneEmphasis hgze ZoneEntropy zs_entr "
    "LowGrayLevelZoneEmphasis lgze SmallAreaLowGrayLevelEmphasis szlge",
    "gldm": "GrayLevelVariance gl_var HighGrayLevelEmphasis hgce DependenceEntropy dc_entr "
    "DependenceNonUniformity dcnu GrayLevelNonUniformity glnu SmallDependenceEmphasis lde "
    "SmallDependenceHighGrayLevelEmphasis ldhge DependenceNonUniformityNormalized dcnu_norm "
    "LargeDependenceEmphasis hde LargeDependenceLowGrayLevelEmphasis hdlge "
    "DependenceVariance dc_var LargeDependenceHighGrayLevelEmphasis hdhge "
    "SmallDependenceLowGrayLevelEmphasis ldlge LowGrayLevelEmphasis lgce",
    "ngtdm": "Coarseness coarseness Complexity complexity Strength strength Contrast contrast "
    "Busyness busyness",
    "shape": "Maximum3DDiameter morph_diam Sphericity morph_sphericity VoxelVolume "
    "morph_vol_approx Elongation morph_pca_elongation SurfaceVolumeRatio morph_av "
    "MeshVolume morph_volume SurfaceArea morph_area_mesh Flatness morph_pca_flatness",
}
PREFIXES = {"glcm": "cm", "glrlm": "rlm", "glszm": "szm", "gldm": "ngl", "ngtdm": "ngt"}
VARIANTS = {
    "": ({}, "3D_avg"),
    "_2d": ({}, "2_5D_avg"),
    "_combined": ({}, "3D_comb"),
    "_FBN": ({"bin_count": 64}, "3D_avg"),
    "_resegmentation": ({"outlier_sigma": 3}, "3D_avg"),
    "_flatRegion": ({"bin_width": 5000}, "3D_avg"),
}


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_every_reference_value(shared, configuration):
    found = checks(shared / "data", configuration)
    assert len(found) >= 270
    assert [check for check in found if not check.passes] == []


def test_a_check_can_fail():
    assert Check("tag", 2.1486, 2.15, 0).passes
    assert not Check("tag", 2.156, 2.15, 0).passes
    assert not Check("tag", math.nan, 2.15, 1).passes


def test_the_dictionary_has_the_standard_s_tags_in_order(shared):
    table = pd.read_csv(shared / "data/ibsi1_reference/digital_phantom.csv")
    dictionary = feature_dictionary(CONFIGURATIONS["digital_phantom"])
    assert list(dictionary) == list(table.tag)
    assert len({feature.label for feature in dictionary.values()}) == len(dictionary)


def test_the_manual_s_table_is_current(shared):
    page = (Path(__file__).parents[3] / "docs/ibsi.md").read_text("utf-8")
    for line in compliance.lines(compliance.first_standard(shared / "data")):
        assert line in page


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("case", ["brain2", "breast1"])
def test_pyradiomics_baselines(shared, case, variant):
    folder = shared / "data/pyradiomics"
    image = kitsview.read_volume(folder / f"{case}_image.nrrd")
    region = Mask.from_volume(kitsview.read_volume(folder / f"{case}_label.nrrd")).region(1)
    options, aggregation = VARIANTS[variant]
    lowest = extract(image, region, Settings(["intensity"], **options)).values["stat_min"]
    width = options.get("bin_width", 25)  # its bins start at a multiple of their width
    settings = Settings(aggregations=AGGREGATIONS, lower_edge=lowest // width * width, **options)
    values = extract(image, region, settings).values
    ours, theirs = {}, {}
    for family, pairs in ALIKE.items():
        baseline = pd.read_csv(folder / f"baseline/baseline_{family}.csv", index_col=0)
        if case + variant not in baseline:
            continue
        for name, tag in zip(pairs.split()[::2], pairs.split()[1::2], strict=True):
            if family in PREFIXES:
                directed = family in ("glcm", "glrlm")
                tag = f"{PREFIXES[family]}_{tag}_{aggregation[: None if directed else -4]}"
            ours[tag] = values[tag]
            theirs[tag] = float(baseline.loc[f"original_{family}_{name}", case + variant])
    assert len(ours) >= 39
    # Its mesh splits some facets along one array axis, where ours favours none.
    for tag in {"morph_volume", "morph_av", "morph_sphericity"} & set(ours):
        assert ours.pop(tag) == pytest.approx(theirs.pop(tag), rel=5e-4)
    assert ours == pytest.approx(theirs, rel=1e-6, abs=1e-7)
