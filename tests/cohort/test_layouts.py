import json
import shutil
import subprocess
import sys
from contextlib import suppress

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitsview import InputError, open_cohort
from kitsview.cohort.layouts.listing import UnknownLayoutError
from kitsview.cohort.layouts.pairing import Patterns, pair_files, save_manifest, suggest_patterns
from kitsview.cohort.opening import open_masks


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def files(sources):
    return {name: path.name for name, path in sources.items()}


def test_kits19_matches_its_published_counts(shared):
    cohort = open_cohort(shared / "data" / "kits19")
    record = cohort.record
    assert (cohort.release, len(cohort), len(cohort.cases)) == ("KiTS19", 210, 210)
    assert (record["malignant"].sum(), (record["vital_status"] == "dead").sum()) == (192, 21)
    assert (record["z_spacing"] <= 1).sum() == 49
    assert len(record[["last_preop_egfr", "last_postop_egfr"]].dropna()) == 119
    assert set(record["last_preop_egfr"][record["last_preop_egfr_note"] == ">=90"]) == {90}
    assert (record["ischemia_time_note"] == "not_applicable").sum() == 70
    assert (record["hospitalization_note"] == "died_before_discharge").sum() == 1
    assert (record["first_postop_egfr_days"][0], record["pack_years"][1]) == (184, 7)


@pytest.mark.parametrize("release", ["kits19", "kits23"])
def test_the_dictionary_is_complete(shared, release):
    cohort = open_cohort(shared / "data" / release)
    for name, values in cohort.record.items():
        column = cohort.dictionary[name]
        assert all([column.label, column.kind, column.role, column.known])
        if column.kind == "category" and not name.endswith("_note"):
            assert set(values.dropna()) <= set(column.levels)


def test_the_releases_spell_levels_alike(shared):
    old, new = (open_cohort(shared / "data" / name) for name in ("kits19", "kits23"))
    assert (len(new), len(new.cases), new.record["malignant"].isna().sum()) == (489, 5, 7)
    assert "tumor_instance-1_annotation-3" in new["case_00038"].masks
    assert (new.record["last_preop_egfr_note"] == "value_not_released").sum() == 96
    for name in ("tumor_histologic_subtype", "pathology_t_stage"):
        assert list(old.record[name]) == list(new.record[name][:210])


@pytest.mark.parametrize("path", ["case_00003", "case_00003/segmentation.nii.gz"])
def test_one_case_has_its_row(shared, path):
    cohort = open_cohort(shared / "data" / "kits19" / path)
    assert cohort.record[["case_id", "age_at_nephrectomy"]].to_numpy().tolist() == [
        ["case_00003", 44]
    ]
    assert cohort["case_00003"].labels[2].name == "tumor"


def test_opening_loads_no_heavy_library(tmp_path):
    touch(tmp_path, "case_00000/segmentation.nii.gz")
    heavy = "{'numba', 'nibabel', 'openpyxl', 'pydantic', 'scipy'}"
    code = "import sys, kitsview; kitsview.open_cohort(sys.argv[1]); "
    code += f"print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "set()\n"


def test_a_kits21_repository(tmp_path):
    data = touch(
        tmp_path / "kits21" / "data",
        *(f"case_00000/aggregated_{rule}_seg.nii.gz" for rule in ("AND", "MAJ", "OR")),
        "case_00000/segmentations/cyst_instance-1_annotation-1.nii.gz",
        "case_00001/imaging_venous.nii.gz",
        "case_00001/imaging.nii.gz",
    )
    (data / "kits.json").write_text('[{"case_id": "case_00000", "malignant": true}]')
    cohort = open_cohort(tmp_path)
    assert (cohort.release, len(cohort)) == ("KiTS21", 2)
    assert cohort["case_00000"].mask_path.name == "aggregated_MAJ_seg.nii.gz"
    assert cohort["case_00000"].labels[3].name == "cyst"
    assert list(cohort["case_00001"].images) == ["CT", "venous"]
    with pytest.raises(InputError, match="empty"):
        cohort["case_00000"].read_mask()
    chosen = open_masks(data / "case_00000" / "aggregated_OR_seg.nii.gz")
    assert chosen["case_00000"].mask_path.name == "aggregated_OR_seg.nii.gz"
    (data / "kits23.json").touch()
    with pytest.raises(InputError, match="two KiTS releases"):
        open_cohort(data)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[{",
        "{}",
        "[1]",
        '[{"case_id": "a"}, {"case_id": "a"}]',
        '[{"case_id": "a", "copd": "x"}]',
    ],
)
def test_a_damaged_record_is_named(tmp_path, text):
    (tmp_path / "kits.json").write_text(text)
    with pytest.raises(InputError, match=r"kits\.json"):
        open_cohort(tmp_path)


@pytest.mark.parametrize(("top", "is_mask"), [(3, True), (255, False), (-5, False)])
def test_a_single_file_is_told_by_its_values(tmp_path, top, is_mask):
    values = np.linspace(0, top, 1000).astype("int16").reshape(10, 10, 10)
    nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), path := tmp_path / "a.nii")
    assert open_cohort(path).has_masks == is_mask
    assert open_masks(path).has_masks


def test_a_folder_of_masks(tmp_path):
    touch(tmp_path, "a.nii.gz", "b_seg.nii", "c.hdr", "c.img", "._a.nii.gz", "notes.doc")
    cohort = open_cohort(tmp_path)
    assert [case.id for case in cohort if case.masks] == ["a", "b_seg", "c"]
    assert cohort.notes == ("Skipped what is not an image or a mask: notes.doc.",)


@pytest.mark.parametrize(
    "names", [("ct.nii", "tumour.nii"), ("p1.nii", "p1_seg.nii"), ("abdomen.nii", "mask.nii")]
)
def test_a_plain_case_folder(tmp_path, names):
    [case] = open_cohort(touch(tmp_path, *names))
    assert (case.image_path.name, case.mask_path.name) == names


def test_a_case_folder_with_a_dicom_series(tmp_path, shared):
    shutil.copytree(shared / "data" / "kits_ct" / "dicom" / "case_00000", tmp_path / "series")
    [case] = open_cohort(touch(tmp_path, "outline.nii.gz"))
    assert (case.image_path.name, case.mask_path.name) == ("series", "outline.nii.gz")


@pytest.mark.parametrize(
    "names", [(), ("a/x.nii", "b/x.nii"), ("1_ct.nii", "1_seg.nii", "2_ct.nii")]
)
def test_an_unknown_folder_has_its_own_error(tmp_path, names):
    with pytest.raises(UnknownLayoutError):
        open_cohort(touch(tmp_path, *names))


def test_a_wrapping_folder_is_entered(tmp_path):
    assert list(open_cohort(touch(tmp_path, "zip/masks/a.nii", "zip/masks/b.nii")).cases) == [
        "a",
        "b",
    ]


def test_a_path_is_no_case_id(tmp_path):
    (touch(tmp_path, "a1.nii", "m1.nii") / "t.csv").write_text("Image,Mask\na1.nii,m1.nii\n")
    assert open_cohort(tmp_path)["1"].mask_path.name == "m1.nii"


def test_nnunet(tmp_path):
    touch(tmp_path, "imagesTr/k_0001_0000.nii.gz", "imagesTr/k_0001_0001.nii.gz")
    touch(tmp_path, "labelsTr/k_0001.nii.gz", "imagesTs/k_0002_0000.nii.gz")
    labels = {"background": 0, "masses": [2, 3], "tumor": 2}
    description = {"channel_names": {"0": "CT", "1": "CT"}, "labels": labels}
    (tmp_path / "dataset.json").write_text(json.dumps(description))
    cohort = open_cohort(tmp_path)
    case = cohort["k_0001"]
    assert files(case.images) == {"CT": "k_0001_0000.nii.gz", "CT_2": "k_0001_0001.nii.gz"}
    assert (case.labels[2].name, case.labels.unions) == ("tumor", {"masses": (2, 3)})
    assert list(cohort.record["split"]) == ["training", "test"]


@pytest.mark.parametrize("channel", ["", "_0000"])
def test_decathlon_and_the_first_nnunet(tmp_path, channel):
    touch(tmp_path, f"imagesTr/l_0001{channel}.nii.gz", "labelsTr/l_0001.nii.gz")
    touch(tmp_path, f"imagesTs/l_0002{channel}.nii.gz", "imagesTr/._l_0001.nii.gz")
    description = {
        "modality": {"0": "CT"},
        "labels": {"0": "background", "1": "liver"},
        "training": [{"image": "./imagesTr/l_0001.nii.gz", "label": "./labelsTr/l_0001.nii.gz"}],
        "test": ["./imagesTs/l_0002.nii.gz", "./imagesTs/l_0003.nii.gz"],
    }
    (tmp_path / "dataset.json").write_text(json.dumps(description))
    cohort = open_cohort(tmp_path)
    assert [(case.id, list(case.images), bool(case.masks)) for case in cohort] == [
        ("l_0001", ["CT"], True),
        ("l_0002", ["CT"], False),
    ]
    assert cohort["l_0001"].labels[1].name == "liver"
    assert "l_0003" in cohort.notes[0]


def test_a_folder_with_a_manifest(tmp_path):
    touch(tmp_path, "x/a.nii", "x/v.nii", "x/m.nii", "x/n.nii")
    (tmp_path / "list.csv").write_text(
        "id,image_arterial,image_venous,mask,second_mask,age,scan\n"
        "01,x\\a.nii,x/v.nii,x/m.nii,,50,good\n02,,,x/gone.nii,x/n.nii,60,poor\n03,,,,,70,poor\n"
    )
    cohort = open_cohort(tmp_path)
    assert files(cohort["01"].images) == {"arterial": "a.nii", "venous": "v.nii"}
    assert (list(cohort.record["age"]), list(cohort.cases)) == ([50, 60, 70], ["01", "02"])
    assert "x/gone.nii" in cohort.notes[0]
    with pytest.raises(InputError, match="first mask"):
        cohort["02"].read_mask()


@pytest.mark.parametrize(
    ("images", "mask"),
    [
        (["{case}/ct.nii.gz"], "{case}/seg.nii.gz"),
        (["images/{case}.nii.gz"], "labels/{case}.nii.gz"),
        (["{case}.nrrd"], "{case}_mask.nrrd"),
        (["{case}/{case}_arterial.nii", "{case}/{case}_venous.nii"], "{case}/{case}_roi.nii"),
        (["ct_{case}.mha"], "tumour_{case}.mha"),
    ],
)
def test_suggested_patterns_become_a_manifest(tmp_path, images, mask):
    ids = ["pt_001", "pt_002", "pt_010"]
    names = [pattern.format(case=case) for pattern in (*images, mask) for case in ids]
    folder = touch(tmp_path / "data", *names, "stray/x.nii")
    patterns = suggest_patterns([*names, "stray/x.nii"])
    assert (list(patterns.images.values()), list(patterns.masks.values())) == (images, [mask])
    pairing = pair_files(folder, patterns)
    assert (pairing.unmatched, pairing.incomplete) == (["stray/x.nii"], [])
    for path in (tmp_path / "elsewhere" / "m.csv", folder / "m.xlsx"):
        save_manifest(pairing, path, {1: "kidney", 2: "tumour"})
        case = open_cohort(path)["pt_010"]
        assert (case.mask_path, len(case.images)) == (folder / names[-1], len(images))
        assert case.labels[2].name == "tumour"


def test_competing_files_are_shown_and_not_saved(tmp_path):
    touch(tmp_path, "a/ct1.nii", "a/ct2.nii", "a/m.nii", "b/ct1.nii")
    pairing = pair_files(tmp_path, Patterns({"CT": "{case}/ct*.nii"}, {"mask": "{case}/m.nii"}))
    assert pairing.duplicated == {"a": ["a/ct1.nii", "a/ct2.nii"]}
    assert pairing.incomplete == ["a", "b"]
    with pytest.raises(InputError, match="apart"):
        save_manifest(pairing, tmp_path / "m.csv")


@given(
    st.lists(st.sampled_from([*"*/\\.([a1_", *["{case}"] * 4, ".nii"]), min_size=1, max_size=8).map(
        "".join
    )
)
def test_any_pattern_accounts_for_every_file(tmp_path_factory, pattern):
    names = ["a/1.nii", "a/a.nii", "a_1.nii"]
    with suppress(InputError):
        pairing = pair_files(tmp_path_factory.getbasetemp(), Patterns({"": pattern}, {}), names)
        doubled = [file for own in pairing.duplicated.values() for file in own]
        assert sorted([*pairing.table["image"].dropna(), *pairing.unmatched, *doubled]) == names
