import json
import subprocess
import sys
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.analyses.contour import measure
from kitsview.cli.main import main
from kitsview.core.errors import InputError
from kitsview.imaging.radiomics.preset import LESION_FAMILIES
from kitsview.imaging.radiomics.settings import AGGREGATIONS, FAMILIES
from tests.cohort.test_extraction import write_cohort
from tests.imaging.radiomics.standard import Check
from tests.masks import cube, diagonal, save

FLAT = np.full((10, 10, 10), 40)


def radiomics(mask, image, **options):
    result = kitsview.measure(mask, image, spacing=(1, 1, 1), features="radiomics", **options)
    return result.tables["measurements"].iloc[0], " ".join(result.notes)


def command(capsys, *arguments):
    assert not main(["measure", *map(str, arguments), "--features", "radiomics", "--json"])
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("reference", "options", "count"),
    [
        ("digital_phantom", "--preset ibsi-digital", 482),
        ("digital_phantom", "--resample 0 --bin-width 1 --range 1 6", 208),
        ("digital_phantom", "--resample 0 --bin-width 1", 208),
        ("config_C", "--resample 2 --bin-width 25 --range -1000 400 --ivh-bin-width 2.5", 208),
        ("config_C", "--preset IBSI-C --bin-count 8 --families intensity", 18),
    ],
)
def test_ibsi_through_the_command(shared, capsys, reference, options, count):
    name = "ibsi1_ct_phantom" if reference == "config_C" else "ibsi1_digital_phantom"
    folder = shared / "data" / name
    found = command(
        capsys, folder / "mask.nii.gz", "--image", folder / "phantom.nii.gz", *options.split()
    )
    (row,) = found["tables"]["measurements"]
    table = pd.read_csv(shared / "data" / "ibsi1_reference" / f"{reference}.csv")
    table = table[table["tag"].isin(row)].dropna(subset="reference value")
    fields = zip(table["tag"], table["reference value"], table["tolerance"].fillna(0), strict=True)
    checks = [Check(tag, row[tag], value, tolerance) for tag, value, tolerance in fields]
    assert len(checks) == count
    assert [check for check in checks if not check.passes] == []


def test_one_voxel():
    mask = np.zeros((10, 10, 10), np.uint8)
    mask[5, 5, 5] = 1
    row, notes = radiomics(mask, FLAT)
    assert (row["volume_cm3"], row["stat_mean"]) == (0.001, 40)
    assert np.isnan(row["cm_contrast_3D_avg"])
    assert "one voxel" in notes


def test_a_flat_region():
    row, notes = radiomics(cube(), FLAT, bin_width=25)
    assert list(row[["stat_var", "ih_entropy", "ih_uniformity", "cm_contrast_3D_avg"]]) == [
        0,
        0,
        1,
        0,
    ]
    assert "one grey level" in notes


def test_one_slice():
    mask = cube()
    mask[:, :, 4:] = 0
    row, _ = radiomics(mask, np.arange(1000).reshape(10, 10, 10))
    tags = ["morph_vol_approx", "stat_mean", "morph_pca_elongation", "morph_pca_least_axis"]
    assert list(row[[*tags, "morph_pca_flatness"]]) == pytest.approx([16, 288, 1, 0, 0])
    assert np.isfinite(row["cm_contrast_3D_avg"])


@pytest.mark.parametrize(
    ("options", "level"),
    [
        ({"range": (-100, 400)}, 4.875),
        ({"range": (-50, 400)}, 2.875),
        ({}, 40.875),
        ({"lower_edge": 0}, 1.375),
    ],
)
def test_where_bins_start(options, level):
    image = np.reshape([-30, -20, -5, 0, 19, 20, 45, 70], (2, 2, 2))
    row, notes = radiomics(np.ones((2, 2, 2), np.uint8), image, bin_width=25, **options)
    assert list(row[["ih_mean", "stat_mean", "stat_energy"]]) == [level, 12.375, 9011]
    assert ("3 voxels" in notes) == ("lower_edge" in options)


def test_a_mask_on_another_grid_is_matched_by_position(tmp_path):
    image = np.indices((20, 20, 20))[0].astype(np.int16)
    coarse = diagonal((2, 2, 2))
    coarse[:3, 3] = 0.5
    files = save(tmp_path / "m.nii.gz", cube(), coarse), save(tmp_path / "ct.nii.gz", image)
    row, notes = radiomics(*files)
    assert (row["stat_mean"], row["morph_vol_approx"]) == (5.5, 512)
    assert "matched by position" in notes


def test_morphology_needs_no_image():
    row, notes = radiomics(cube(), None)
    assert row["morph_vol_approx"] == 64
    assert "stat_mean" not in row
    assert "no image" in notes


def test_a_case_alone_equals_the_case_in_its_cohort(tmp_path, monkeypatch):
    folder = write_cohort(tmp_path / "study")
    together = kitsview.measure(folder, features="radiomics").tables
    monkeypatch.setenv("KITSVIEW_CACHE", str(tmp_path / "other cache"))
    alone = kitsview.measure(folder / "case_00004", features="radiomics").tables
    for name in ("measurements", "lesions"):
        own = together[name].query("case == 'case_00004'").reset_index(drop=True)
        pd.testing.assert_frame_equal(own, alone[name], check_exact=True)
    assert alone["lesions"]["stat_mean"].tolist() == [150, 104, 7]
    assert alone["measurements"]["stat_mean"][1] == pytest.approx((64 * 104 + 8 * 7) / 72)


@pytest.mark.parametrize("options", ["", "--filter log:sigma_mm=1 --resample 0", "--range 0 120"])
def test_a_result_holds_its_settings_and_replays(tmp_path, capsys, options):
    case = write_cohort(tmp_path / "study") / "case_00000"
    found = command(capsys, case, "--labels", 2, *options.split())
    settings = pd.DataFrame(found["tables"]["settings"])
    (row,) = found["tables"]["measurements"]
    assert set(settings["radiomics_settings"]) == {row["radiomics_settings"]}
    assert found["params"]["resample"] == ("resample" not in options)
    again = kitsview.run("measure", case, **found["params"])
    assert json.loads(again.to_json())["tables"] == found["tables"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"features": "shape", "resample": 0}, "Add --features radiomics"),
        ({"features": "shape", "keep": True}, "Add --features radiomics"),
        ({"bin_width": 5, "bin_count": 5}, "both a bin width and a bin count"),
        ({"bin_count": 5, "lower_edge": 0}, "no lower edge"),
        ({"bin_width": 1e-4}, "past the limit"),
        ({"range": (5, 1)}, "range runs from 5 to 1"),
        ({"preset": "PET"}, "Choose one of CT"),
        ({"labels": [4]}, "No mask has label 4"),
    ],
)
def test_no_option_is_ignored(options, words):
    with pytest.raises(InputError, match=words):
        kitsview.measure(cube(), FLAT, spacing=(1, 1, 1), **{"features": "radiomics"} | options)


def test_the_options_are_the_engines():
    assert get_args(measure.Family) == (*FAMILIES, *LESION_FAMILIES)
    assert get_args(measure.Aggregation) == AGGREGATIONS


def test_shape_alone_imports_nothing_of_radiomics(tmp_path):
    folder = write_cohort(tmp_path / "study")
    kitsview.measure(folder, features="radiomics", families=["intensity"], keep=True)
    code = "import sys, kitsview; kitsview.measure(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, folder], text=True)
    assert "contour.measure" in loaded
    assert "radiomics" not in loaded


def test_lesions_of_a_label_with_no_name_have_their_own_features():
    mask = np.zeros((10, 10, 10), np.uint8)
    mask[:4, :4, :4] = mask[6:, 6:, 7:] = 1
    image = np.where(np.indices(mask.shape)[0] < 5, 30, -80)
    for side_mm, means in ((1, [30, -80]), (10, [np.nan, np.nan])):  # a lesion, and an organ
        options = {"spacing": (side_mm,) * 3, "features": "radiomics", "resample": 0}
        lesions = kitsview.measure(mask, image, **options).tables["lesions"]
        np.testing.assert_array_equal(lesions.reindex(columns=["stat_mean"])["stat_mean"], means)


def test_a_width_does_not_give_the_mr_preset_an_edge_in_hu():
    row, _ = radiomics(cube(), np.arange(1000).reshape(10, 10, 10), preset="MR", bin_width=25)
    assert row["ih_min"] == 1


def test_default_features_load_nothing_heavy_from_scipy(shared):
    case = shared / "data" / "kits_ct" / "crop" / "case_00000"
    code = (
        f"import sys, kitsview; mask = kitsview.read_volume({str(case / 'segmentation.nii.gz')!r});"
        f"kitsview.measure(mask, kitsview.read_volume({str(case / 'imaging.nii.gz')!r}),"
        "features='radiomics'); print(*sys.modules)"
    )
    for _ in range(2):  # the first run may compile, which imports much
        modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "kitsview.imaging.radiomics.nephrometry" in modules
    assert not {"scipy.special", "scipy.spatial", "scipy.ndimage"} & set(modules)


def test_the_shell_is_the_same_whether_or_not_the_kidney_is_named(shared):
    case = shared / "data" / "kits_ct" / "crop" / "case_00000"
    mask, ct = (kitsview.read_volume(case / f"{n}.nii.gz") for n in ("segmentation", "imaging"))
    named, bare = (
        kitsview.measure(own, ct, features="radiomics", labels=[2]).tables["measurements"].iloc[0]
        for own in (mask, mask.array)
    )
    assert (named["region"], bare["region"]) == ("tumor", "label 2")
    assert named["shell_mean_hu"] == bare["shell_mean_hu"]


def test_mr_intensities_are_not_called_hu():
    for preset, unit in (("CT", "HU"), ("MR", "")):
        options = {"spacing": (1, 1, 1), "features": "radiomics", "preset": preset}
        assert kitsview.measure(cube(), FLAT, **options).columns["stat_mean"].unit == unit


def test_the_advice_on_an_imported_file_s_filters_keeps_its_bins(tmp_path):
    path = tmp_path / "params.yaml"
    path.write_text("imageType: {Original: {}, LoG: {sigma: [2]}}\nsetting: {binWidth: 10}")
    assert "with --bin-width 10 --filter: log:" in radiomics(cube(), FLAT, preset=str(path))[1]
