"""A hospital's export and spreadsheet, brought to a model that was fitted elsewhere."""

import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.analyses.modelling.stand_ins import stand_in
from kitsview.analyses.modelling.task import Input
from kitsview.cohort.corrections import keep_correction
from kitsview.core.columns import Column
from kitsview.gui.data.browser import Browser
from kitsview.gui.data.case_files import CaseFiles
from kitsview.gui.data.importing import ImportDialog
from kitsview.gui.data.joining import JoinDialog
from kitsview.gui.data.structures import StructuresDialog
from kitsview.gui.editing.editor import Editor
from kitsview.gui.model.matching import MatchDialog
from kitsview.gui.model.panel import ModelPanel
from kitsview.gui.panels.results import ResultsPanel
from kitsview.gui.radiomics.extraction_dialog import ExtractionDialog
from kitsview.imaging.label_roles import body_labels, lesion_labels, main_label
from kitsview.imaging.mask_checks import check_mask
from tests.cohort.test_structures import block, write_export
from tests.gui.test_data_opening import drop, shown
from tests.imaging.formats.samples import item, write_rtstruct
from tests.masks import cube, save


def test_structures_ids_and_inputs_are_matched(app, tmp_path):
    rng = np.random.default_rng(0)
    age, sex = rng.uniform(30, 80, 80), rng.choice(["male", "female"], 80)
    ill = age + 15 * (sex == "male") + rng.normal(0, 8, 80) > 60
    training = pd.DataFrame({"age_at_surgery": age, "gender": sex, "ill": ill})
    fitted = kitsview.run(
        "classify", training, outcome="ill", predictors=["age_at_surgery", "gender"], repeats=1
    )
    model, sheet = fitted.artefacts["model"], tmp_path / "audit.xlsx"
    rows = {"MRN": [12, 7], "Age (years)": [48, 61], "Sex": ["W", "M"], "eGFR": [80, 55]}
    pd.DataFrame(rows).to_excel(sheet, index=False)

    app.open(export := write_export(tmp_path / "export"))
    app.command("Extract radiomics for the cohort…")
    assert "No structure is named tumour in 007." in shown(app, ExtractionDialog).state.text()
    shown(app, ExtractionDialog).close()
    app.click(shown(app, CaseFiles).link)
    naming = shown(app, StructuresDialog)
    assert naming.kinds["GTV"].currentText() == "Tumour"
    app.click(naming.go)
    assert app.window.findChild(CaseFiles).isHidden()
    assert app.workspace.cohort.known_table()["tumor_voxels"].tolist() == [8, 8]
    assert list(app.scene.mask.regions) == [1, 2]

    drop(app, sheet)
    joining = shown(app, JoinDialog)
    assert not joining.go.isEnabled()
    assert "tick “Ignore leading zeros" in joining.notice.message.text()
    joining.source.loose.click()
    app.settle()
    app.click(joining.go)

    app.workspace.use_model(model)
    app.window.layouts.reveal("Model")
    app.settle()
    panel = app.window.findChild(ModelPanel)
    app.click(panel.match)
    matching = shown(app, MatchDialog)
    assert not matching.go.isEnabled()
    box = matching.choices["gender"].levels["W"]
    box.setCurrentIndex(box.findData("female"))
    app.click(matching.go)
    assert panel.view.isVisible()
    assert panel.match.isHidden()

    tidy = pd.DataFrame({"age_at_surgery": [61, 48], "gender": ["male", "female"]})
    found, expected, abbreviated = (
        kitsview.run("apply-model", data, model=model).tables["patients"]["probability"].tolist()
        for data in (export, tidy, tidy.assign(gender=["M", "f"]))
    )
    assert found == abbreviated == pytest.approx(expected)
    assert found[0] > found[1]


@pytest.mark.parametrize(("name", "size"), [("Size (mm)", 42), ("size_cm", 4.2), ("Size", 4.2)])
def test_a_length_is_converted_to_the_unit_of_the_model(name, size):
    cohort = kitsview.open_cohort(pd.DataFrame({"id": ["a"], name: [size]}))
    derived = stand_in(Input("radiographic_size", Column("Size", "cm")), cohort, name, {})
    assert derived.compute(cohort.record).item() == pytest.approx(4.2)


def test_importing_names_the_case_that_lacks_a_file(app, tmp_path):
    for name in ("scans/1_ct", "scans/2_ct", "scans/3_ct", "drawn/1_roi", "drawn/3_roi"):
        save(tmp_path / "export" / f"{name}.nii.gz", cube())
    app.open(tmp_path / "export")
    assert shown(app, ImportDialog).summary.text().endswith("A file is missing for 2.")


def test_the_brush_and_its_locks_follow_a_structure_that_is_numbered_afresh(app, tmp_path):
    app.open(write_export(tmp_path / "export"))
    editor, before = app.window.findChild(Editor), app.scene.mask.labels
    editor.choose(label=before.find("kidney_r"), locked=frozenset({before.find("kidney_l")}))
    app.workspace.open_case("012")
    app.settle()
    names, choices = app.scene.mask.labels, editor.choices
    assert names.find("kidney_r") != before.find("kidney_r")
    assert [names[own].name for own in (choices.label, *choices.locked)] == ["Kidney_R", "Kidney_L"]
    app.workspace.open_case("007")
    app.settle()
    editor.choose(label=before.find("gtv"))
    app.workspace.open_case("012")
    app.settle()
    assert names[editor.choices.label].name == "Tumour"


def test_the_body_is_no_lesion(tmp_path):
    mask = kitsview.open_cohort(write_export(tmp_path / "export"))["007"].read_mask()
    assert [mask.labels[value].name for value in lesion_labels(mask)] == ["GTV"]


@pytest.mark.parametrize(("name", "kind"), [("Körper", "EXTERNAL"), ("Outer Contour", "")])
def test_an_outline_of_the_patient_is_not_checked(tmp_path, name, kind):
    structures = {"Kidney": block(1, 9), "GTV": block(2, 4)}
    export, findings = write_export(tmp_path / "export"), []
    for more in ({}, {name: block(0, 16)}):
        kinds = [item(ReferencedROINumber=3, RTROIInterpretedType=kind)]
        write_rtstruct(export / "007/rs.dcm", structures | more, RTROIObservationsSequence=kinds)
        mask = kitsview.open_cohort(export)["007"].read_mask()
        findings.append([found.detail for found in check_mask(mask)])
    assert len(mask.regions) == 3
    assert lesion_labels(mask) == [2]
    assert findings[0] == findings[1]
    cohort = kitsview.open_cohort(export)
    keep_correction(cohort, "007", mask)
    assert body_labels(kitsview.open_cohort(export)["007"].read_mask()) == [3]


def test_the_outline_of_the_patient_comes_last_and_is_guessed_from_its_type(app, tmp_path):
    export = write_export(tmp_path / "export")
    structures = {"Körper": block(0, 16), "Aorta": block(9, 10), "Kidney_R": block(1, 9)}
    kinds = [item(ReferencedROINumber=1, RTROIInterpretedType="EXTERNAL")]
    for case in ("007", "012"):
        rois = structures | {"GTV": block(2, 4)}
        write_rtstruct(export / case / "rs.dcm", rois, RTROIObservationsSequence=kinds)
    app.open(export)
    names = app.window.findChild(Browser).names[1:]
    expected = ["gtv_voxels", "kidney_r_voxels", "aorta_voxels", "körper_voxels"]
    assert [name for name in names if name.endswith("_voxels")] == expected
    assert names[0].startswith("gtv_")
    assert app.scene.mask.labels[app.window.findChild(Editor).choices.label].name == "GTV"
    app.command("Name the structures…")
    assert shown(app, StructuresDialog).kinds["Körper"].currentText() == "Leave it out"
    assert "körper_voxels" not in kitsview.name_structures(export, {}, guess=True).table


@pytest.mark.parametrize("lesions", [["GTV"], ["GTV", "Cyst"], ["GTV-1", "GTVn"]])
def test_everything_opens_on_the_gtv_though_it_is_not_the_smallest(app, tmp_path, lesions):
    export = write_export(tmp_path / "export")
    structures = {"BODY": block(0, 16), "Aorta": block(14, 15), "Kidney_L": block(1, 9)}
    structures |= dict(zip(lesions, [block(2, 6), block(10, 12)], strict=False))
    write_rtstruct(export / "007/rs.dcm", structures)
    app.open(export)
    mask = app.scene.mask
    chosen = {main_label(mask), app.scene.main_label, app.window.findChild(Editor).choices.label}
    assert [mask.labels[value].name for value in chosen] == lesions[:1]
    assert [mask.labels[value].name for value in lesion_labels(mask)] == lesions


def test_the_body_starts_hidden_and_what_is_hidden_goes_by_name(app, tmp_path):
    def hidden():
        return {app.scene.mask.labels[value].name for value in editor.display.look.hidden}

    app.open(write_export(tmp_path / "export"))
    editor, mask = app.window.findChild(Editor), app.scene.mask
    assert hidden() == {"BODY"}
    assert mask.labels[editor.choices.label].name == "GTV"
    editor.choose(over=0)
    editor.draw(mask.region(mask.labels.find("body")), "Brush")
    assert app.scene.mask.region(editor.choices.label).voxels == 512 - 32 - 50 + 8
    assert app.scene.mask.region(mask.labels.find("body")).voxels == 512
    editor.finish_stroke()
    for case, expected in [("012", {"BODY"}), ("007", {"Kidney_L"}), ("012", {"Kidney_L"})]:
        app.workspace.open_case(case)
        app.settle()
        assert hidden() == expected
        editor.display.set(hidden=frozenset({app.scene.mask.labels.find("kidney_l")}))


def test_a_refusal_to_apply_a_model_goes_once_the_cohort_has_changed(app, tmp_path):
    rng = np.random.default_rng(0)
    training = pd.DataFrame({"age": rng.uniform(30, 80, 40), "ill": rng.random(40) < 0.5})
    model = kitsview.run("classify", training, outcome="ill", repeats=1).artefacts["model"]
    (sheet := tmp_path / "audit.csv").write_text("id,age\n007,48\n012,61\n")
    app.open(write_export(tmp_path / "export"))
    app.workspace.use_model(model)
    results = app.window.findChild(ResultsPanel)
    results.open_analysis("apply-model")
    app.settle()
    app.workspace.measure()
    app.settle()
    assert not results.notice.isHidden()
    drop(app, sheet)
    app.click(shown(app, JoinDialog).go)
    assert results.notice.isHidden()
    assert "Joined audit.csv on “Case”: 2 of 2 rows matched." in app.workspace.cohort.notes


def test_a_join_says_how_the_table_was_read_before_it_is_made(app, tmp_path):
    (sheet := tmp_path / "audit.csv").write_text("Audit,\n,\nid,age\n007,48\n012,61\nMean,54.5\n")
    app.open(write_export(tmp_path / "export"))
    drop(app, sheet)
    assert "Skipped the row “Mean”" in shown(app, JoinDialog).reading.toPlainText()


def test_a_model_of_shape_asks_for_the_tumour_to_be_named(tmp_path):
    rng = np.random.default_rng(0)
    training = pd.DataFrame({"tumor_sphericity": rng.random(40), "ill": rng.random(40) < 0.5})
    model = kitsview.run("classify", training, outcome="ill", repeats=1).artefacts["model"]
    with pytest.raises(kitsview.InputError, match="Name the structures"):
        kitsview.run("apply-model", write_export(tmp_path / "export") / "007", model=model)
