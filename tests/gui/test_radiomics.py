import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from kitsview.cohort.presets import find_preset
from kitsview.gui.radiomics.extraction_dialog import ExtractionDialog
from kitsview.gui.radiomics.panel import RadiomicsPanel
from kitsview.gui.radiomics.preset_editor import PresetEditor
from tests.cohort.test_extraction import scan, write_cohort
from tests.masks import region_of, save

EXTRACT = "Extract radiomics for the cohort…"


@pytest.fixture
def folder(app, tmp_path):
    app.open(folder := write_cohort(tmp_path / "study"))
    return folder


@pytest.fixture
def view(app, folder):
    panel = app.window.findChild(RadiomicsPanel)
    assert panel.view is None
    app.command("Radiomics of this case")
    return panel.view


def shown(view, tag, field="value"):
    return view.features.source.table.set_index("tag").loc[tag, field]


def choose(app, box, text):
    while box.currentText() != text:
        QTest.keyClick(
            box, Qt.Key.Key_Down if box.findText(text) > box.currentIndex() else Qt.Key.Key_Up
        )
    app.settle()


def retype(edit, text):
    edit.selectAll()
    QTest.keyClicks(edit, text)


def test_the_panel_follows_the_case_the_label_and_edits(app, view):
    assert shown(view, "stat_max") == 100
    assert view.plots.bars.yData.tolist() == pytest.approx([100 / 7, 0, 0, 0, 600 / 7])
    assert view.plots.image.image.sum() == pytest.approx(100)
    app.command("Next case")
    assert shown(view, "stat_max") == 101
    small = scan(1)[1] * (np.indices((20, 12, 12))[0] > 12) // 2
    app.workspace.set_mask(app.workspace.loaded.shown_mask.with_region(2, region_of(small)))
    app.settle()
    assert shown(view, "stat_max") == 7
    choose(app, view.label, "Kidney (1)")
    QTest.keyClicks(view.features.search, "intensity robust")
    assert list(view.features.source.table["tag"]) == ["stat_rmad"]


def test_a_hidden_panel_waits(app, view):
    app.window.layouts.reveal("Cohort")
    app.settle()
    app.command("Next case")
    assert shown(view, "stat_max") == 100
    app.command("Radiomics of this case")
    assert shown(view, "stat_max") == 101


def test_the_perturbed_contour_stands_beside_the_original(app, view):
    QTest.keyClick(app.window.perturb.sliders.add("dilate").slider, Qt.Key.Key_PageUp)
    app.settle()
    assert [shown(view, "stat_max", name) for name in ("value", "changed", "percent")] == [
        100,
        150,
        50,
    ]
    assert view.plots.changed.isVisible()
    app.window.perturb.reset()
    app.settle()
    assert "changed" not in view.features.source.table


def test_the_map_lies_on_the_label_and_follows_the_case(app, view):
    choose(app, view.map, "Local mean")
    app.command("Next case")
    values = app.scene.value_map.volume.array
    assert np.unique(values[np.isfinite(values)]).tolist() == [7, 101]
    assert np.isfinite(values).sum() == app.scene.mask.region(2).voxels
    choose(app, view.map, "No map")
    assert app.scene.value_map is None


def test_a_bare_mask_has_morphology_and_no_plots(app, view, tmp_path):
    app.open_arrays(tmp_path / "bare", mask=scan(0)[1])
    assert shown(view, "morph_vol_approx") == 56
    assert not view.plots.isVisible()
    assert "no image" in view.notes.text()


def test_a_preset_is_edited_saved_and_used(app, view):
    app.click(view.presets.edit)
    editor = app.window.findChild(PresetEditor)
    retype(editor.numbers["bin_count"], "many")
    app.click(editor.save)
    assert "“Bin count” cannot be many" in editor.notice.message.text()
    retype(editor.numbers["bin_count"], "8")
    app.click(editor.save)
    assert find_preset("My CT")[0].settings == find_preset()[0].changed(bin_count=8).settings
    assert (view.presets.box.currentText(), shown(view, "ih_max")) == ("My CT", 8)


def test_an_import_shows_how_it_differs(app, view, tmp_path):
    (tmp_path / "lab.yaml").write_text("setting: {binCount: 4, normalize: true}")
    app.click(view.presets.edit)
    editor = app.window.findChild(PresetEditor)
    editor.import_file(tmp_path / "lab.yaml")
    assert "left out: normalize" in editor.differences.toPlainText()
    app.click(editor.save)
    assert (view.presets.box.currentText(), shown(view, "ih_max")) == ("lab", 4)


def test_a_cohort_is_extracted_and_keeps_up_with_its_masks(app, folder):
    def means():
        return app.workspace.cohort.known_table()["tumor_stat_mean"].fillna(0).tolist()

    (folder / "case_00005" / "imaging.nii.gz").write_bytes(b"torn")
    app.command(EXTRACT)
    dialog = app.window.findChild(ExtractionDialog)
    for _ in range(2):
        QTest.mouseClick(dialog.start, Qt.MouseButton.LeftButton)
    app.settle()
    assert dialog.state.text().startswith("Stopped")
    with app.qtbot.waitSignal(app.workspace.columns_changed, timeout=60_000):
        app.click(dialog.start)
    assert means() == [100, 101, 102, 103, 104, 0]
    assert dialog.failures.toPlainText().startswith("case_00005: ")

    save(folder / "case_00005" / "imaging.nii.gz", scan(5)[0])
    app.workspace.cohort.measurements = None  # as saving a mask or fetching an image does
    app.workspace.measure()
    app.settle()
    assert means() == [100, 101, 102, 103, 104, 105]
    assert not dialog.failures.isVisible()

    mask = scan(2)[1]
    mask[6:12] = 0
    save(folder / "case_00002" / "segmentation.nii.gz", mask)
    app.restart()
    app.open(folder)
    assert means() == [100, 101, 7, 103, 104, 105]

    app.command(EXTRACT)
    app.click(app.window.findChild(ExtractionDialog).remove)
    assert "tumor_stat_mean" not in app.workspace.cohort.known_table()
