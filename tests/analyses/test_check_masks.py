import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

import kitsview
from kitsview.imaging.labels import shipped_labels
from kitsview.imaging.mask_checks import Finding, case_severity, check_mask
from tests.masks import diagonal, mask_of, orientations, reoriented, save

AFFINE = diagonal((1, 1, 2))


def sound():
    array = np.zeros((90, 50, 40), np.uint8)
    array[5:45, 5:45, 5:35] = 1
    array[35:55, 15:35, 15:25] = 2
    return array


def changed(*edits):
    array = sound()
    for place, value in edits:
        array[place] = value
    return array


def check(array, affine=AFFINE, recorded=None):
    return check_mask(replace(mask_of(array, affine), labels=shipped_labels("kits19")), recorded)


FAULTS = {
    "island": ((np.s_[80:83, 20:23, 20], 1), "18 mm³, 36 mm from", (81, 21, 40)),
    "hole": ((np.s_[10:23, 10:23, 10:15], 0), "1.7 cm³", (16, 16, 24)),
    "skipped": ((np.s_[:, :, 9], 0), "Kidney is missing from 1 axial slice", (24.5, 24.5, 18)),
    "edge": ((np.s_[10:31, 10:31, :5], 1), "bottom of the image over 4.4 cm²", (20, 20, 0)),
    "detached": ((np.s_[70:77, 20:27, 10:13], 2), "26.0 mm from the kidney", (73, 23, 22)),
    "label": ((np.s_[44:47, 6:9, 6], 7), "Label 7", (45, 7, 12)),
}


def test_a_sound_mask_has_no_findings():
    assert check(sound(), recorded=28) == []


@pytest.mark.parametrize("name", FAULTS)
@settings(max_examples=6)
@given(orientation=orientations)
def test_each_fault_is_found_alone_and_in_its_place(name, orientation):
    edit, words, position = FAULTS[name]
    (finding,) = check(*reoriented(changed(edit), AFFINE, *orientation))
    assert finding.check == name
    assert words in finding.detail
    assert finding.position == pytest.approx(position, abs=0.5)


def test_a_small_hole_counts_in_a_tumour_but_not_in_a_kidney():
    assert check(changed((np.s_[10:13, 10:13, 10], 0))) == []
    (finding,) = check(changed((np.s_[40:43, 20:23, 20], 0)))
    assert finding.detail == "Hole of 18 mm³ in a lesion."


def test_a_tumour_slice_left_as_kidney_is_a_skipped_slice():
    findings = check(changed((np.s_[35:55, 15:35, 20], 1)))
    assert [finding.detail for finding in findings] == ["Tumour is missing from 1 axial slice."]


@pytest.mark.parametrize(("recorded", "found"), [(10, 1), (20, 0), (38, 0), (60, 1)])
def test_only_a_size_outside_the_tumours_diameters_counts(recorded, found):
    assert [finding.check for finding in check(sound(), recorded=recorded)] == ["size"] * found


def test_specks_do_not_add_up():
    assert case_severity([Finding("island", 9, "")] * 50 + [Finding("hole", 20, "")]) == 29


def test_a_cohort_is_ranked_worst_first(tmp_path):
    arrays = [sound(), changed(FAULTS["island"][0]), np.minimum(sound(), 1), 0 * sound(), sound()]
    for number, array in enumerate(arrays):
        path = save(tmp_path / f"case_{number:05}" / "segmentation.nii.gz", array, AFFINE)
    path.write_text("not an image")
    tables = kitsview.run("check-masks", tmp_path).tables
    assert tables["cases"]["case"].str[-1].tolist() == list("34210")
    assert tables["findings"]["check"].tolist() == ["missing", "unreadable", "missing", "island"]


def test_real_masks_are_mostly_passed(shared):
    cohort = kitsview.open_cohort(shared / "data/kits19")
    chosen = cohort.record["case_id"].isin([f"case_{n:05}" for n in (0, 1, 2, 3, 39, 148)])
    findings = kitsview.run("check-masks", cohort.subset(chosen, "six")).tables["findings"]
    worst = findings.drop_duplicates("case").set_index("case")["check"].to_dict()
    assert worst == {"case_00148": "edge", "case_00039": "size"}


def test_only_a_mask_or_a_size_that_changed_is_checked_again(tmp_path, monkeypatch):
    from kitsview.imaging import mask_checks

    def write(case, array):
        save(tmp_path / case / "segmentation.nii.gz", array, AFFINE)

    def findings(size=2.8):
        record = [{"case_id": f"case_0000{n}", "radiographic_size": size} for n in range(2)]
        (tmp_path / "kits.json").write_text(json.dumps(record))
        return kitsview.run("check-masks", kitsview.open_cohort(tmp_path)).tables["findings"]

    checked = []
    monkeypatch.setattr(
        mask_checks, "check_mask", lambda *own: checked.append(1) or check_mask(*own)
    )
    write("case_00000", sound())
    write("case_00001", changed(FAULTS["island"][0]))
    first = findings()
    assert first["check"].tolist() == ["island"]
    assert findings().equals(first)
    assert len(checked) == 2
    write("case_00001", changed(FAULTS["hole"][0]))
    assert findings()["check"].tolist() == ["hole"]
    assert len(checked) == 3
    assert sorted(findings(size=9)["check"]) == ["hole", "size", "size"]
