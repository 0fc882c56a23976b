"""A clinic's folder and sheet, made ready with no window."""

import json

import numpy as np
import pytest

import kitsview
from kitsview.cli.main import main
from kitsview.cohort.layouts.listing import UnknownLayoutError
from tests.imaging.formats.samples import write_series
from tests.masks import cube, save


@pytest.fixture
def clinic(tmp_path):
    rows = ["case,mask,label_names"]
    for case in ("007", "008"):
        array = cube().astype(np.uint8)
        array[0, 0, :2] = 2
        save(tmp_path / "data" / f"{case}.nii.gz", array)
        rows.append(f"{case},{case}.nii.gz,1=GTV; 2=Kidney_L")
    (tmp_path / "data" / "manifest.csv").write_text("\n".join(rows))
    return str(tmp_path / "data")


def test_structures_are_listed_and_named(clinic, capsys):
    def listing(*options):
        assert main(["structures", clinic, "--json", *options]) == 0
        rows = json.loads(capsys.readouterr().out)["tables"]["structures"]
        return {own["structure"]: (own["guess"], own["named"]) for own in rows}

    assert listing() == {"GTV": ("tumor", None), "Kidney_L": ("kidney", None)}
    assert main(["structures", clinic, "--tumor", "GVT"]) == 1
    assert "Choose from: GTV, Kidney_L" in capsys.readouterr().err
    named = listing("--leave-out", "kidney l", "--as-guessed")
    assert named == {"GTV": ("tumor", "tumor"), "Kidney_L": ("kidney", "left_out")}
    measured = kitsview.measure(clinic).tables["measurements"]
    assert measured[["label", "voxels"]].to_numpy().tolist() == [[2, cube().sum()]] * 2


def test_a_loose_join_is_offered_confirmed_and_undone(clinic, tmp_path, capsys):
    (sheet := tmp_path / "sheet.csv").write_text("id,age\n007,61\n8,72\n")

    def ages(*options):
        assert main(["join", clinic, str(sheet), *options]) == 0
        return kitsview.open_cohort(clinic).record.filter(like="age").fillna(0).to_numpy().tolist()

    assert ages("--dry-run") == [[], []]
    assert "--loose" in capsys.readouterr().out
    assert ages() == [[61], [0]]
    assert ages("--loose") == [[61], [72]]
    assert ages("--remove") == [[], []]
    assert main(["join", clinic, str(sheet), "--remove"]) == 1
    assert kitsview.join(clinic, sheet, loose=True).record["age"].tolist() == [61, 72]


@pytest.mark.parametrize(("opened", "ids"), [("export/a", ["a"]), ("export", ["a", "b"])])
def test_a_sheet_of_patient_ids_joins_dicom_cases_which_keep_their_ids(tmp_path, opened, ids):
    for folder, patient in (("a", "004810"), ("b", "005555")):
        write_series(tmp_path / "export" / folder, [0, 1, 2], PatientID=patient)
    (sheet := tmp_path / "sheet.csv").write_text("id,age\n4810,61\n9,50\n")
    with pytest.raises(kitsview.InputError, match="--loose"):
        kitsview.join(tmp_path / opened, sheet)
    kitsview.join(tmp_path / opened, sheet, loose=True)
    cohort = kitsview.open_cohort(tmp_path / opened)
    assert list(cohort.cases) == ids
    assert cohort.record["age"].fillna(0).tolist() == [61, 0][: len(ids)]
    assert "matched by the Patient ID" in cohort.notes[-1]
    assert "005555" not in " ".join(cohort.notes)


@pytest.mark.parametrize("names", [("ct", "mask"), ("ct",)])
def test_a_folder_for_each_patient_is_paired_for_any_analysis(tmp_path, names):
    for case in ("p1", "p2", "p3"):
        for name in names:
            save(tmp_path / case / f"{name}.nii.gz", cube())
    cohort = kitsview.open_cohort(tmp_path)
    assert [(own.id, own.image_path.name, len(own.masks)) for own in cohort] == [
        (case, "ct.nii.gz", len(names) - 1) for case in ("p1", "p2", "p3")
    ]
    assert "{case}/ct.nii.gz" in cohort.notes[0]
    with pytest.raises(UnknownLayoutError):
        kitsview.open_cohort(tmp_path, pair=False)
