import errno
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QInputDialog, QMessageBox

from kitsview.gui import file_choosers
from kitsview.gui.editing.panel import EditPanel
from kitsview.gui.editing.recovery import RecoveryDialog
from kitsview.gui.editing.safeguards import Safeguards
from kitsview.gui.panels.masks import MasksPanel
from kitsview.gui.viewer.plane_view import PlaneView
from kitsview.imaging.formats import read_mask
from tests.gui.driver import LEFT, PLAIN, pixels
from tests.masks import dense, diagonal, save

Key, CTRL = Qt.Key, Qt.KeyboardModifier.ControlModifier
SHIFT = Qt.KeyboardModifier.ShiftModifier


def phantom():
    """A bright block that is labelled kidney only in part. The views open on slice 20."""
    image, mask = np.full((40, 40, 40), -100, np.int16), np.zeros((40, 40, 40), np.uint8)
    image[5:25, 5:16, 15:26], mask[5:16, 5:16, 15:26] = 150, 1
    return image, mask


@pytest.fixture
def cohort(app, tmp_path):
    for number in range(2):
        for name, array in zip(("imaging", "segmentation"), phantom(), strict=True):
            save(tmp_path / f"kits/case_0000{number}/{name}.nii.gz", array)
    app.open(tmp_path / "kits")
    app.viewer.fit()
    app.axial.setFocus()
    return tmp_path / "kits"


def panel(app):
    return app.window.findChild(EditPanel)


def at(app, x, y):
    return app.axial.to_screen((x, y, app.axial.slice_index))


def drawn(app, label=1):
    return dense(app.scene.mask.region(label))


def stroke(app, y=30):
    app.key(Key.Key_4)
    app.drag(app.axial, at(app, 5, y), at(app, 33, y))


def answer(app, text):
    (box,) = [box for box in app.window.findChildren(QMessageBox) if box.isVisible()]
    QTest.mouseClick(next(b for b in box.buttons() if text in b.text()), LEFT)
    app.window.activateWindow()
    app.settle()


def test_the_panel_is_built_only_when_its_tab_comes_forward(app, cohort):
    assert not panel(app).children()
    app.window.layouts.reveal("Edit")
    app.settle()
    assert panel(app).scores.volume.isVisible()
    assert panel(app).scores.volume.text() == "1.331 cm³"


def test_the_brush_starts_on_the_tumour_or_on_the_label_that_is_clicked(app, tmp_path):
    image, mask = phantom()
    mask[20:25, 5:10, 18:23], mask[30:33, 5:8, 19:22] = 2, 3
    app.open_arrays(tmp_path, image, mask)
    editor, tree = panel(app).editor, app.window.findChild(MasksPanel).labels

    def click(label, on_tick=False):
        box = tree.visualItemRect(tree.topLevelItem(label - 1))
        app.click(tree.viewport(), QPoint(box.left() + (10 if on_tick else 70), box.center().y()))

    assert editor.choices.label == 2
    for hidden in ({1}, set()):
        click(1, on_tick=True)
        assert (editor.display.look.hidden, editor.choices.label) == (hidden, 2)
    tree.setFocus()
    tree.setCurrentItem(tree.topLevelItem(0))
    for key in (Qt.Key.Key_Space, Qt.Key.Key_Space, Qt.Key.Key_Return):
        QTest.keyClick(tree, key)
    assert editor.choices.label == 1
    click(3)
    app.axial.setFocus()
    stroke(app)
    assert drawn(app, 3).sum() > 27
    click(1)
    assert editor.choices.label == 3


def test_a_fast_stroke_is_one_unbroken_step_that_is_drawn_and_scored(app, cohort):
    spot = at(app, 22, 31).toPoint()
    stroke(app)
    assert drawn(app)[5:34, 27:34, 20].all()
    assert not drawn(app)[:, 20:, [19, 21]].any()
    red, _, blue = pixels(app.axial)[spot.y(), spot.x()]
    assert blue > red + 20
    voxels, scores = drawn(app).sum(), panel(app).scores
    assert float(scores.dice.text()) == pytest.approx(2 * 1331 / (1331 + voxels), abs=1e-3)
    assert float(scores.hausdorff.text().split()[0]) == pytest.approx(np.hypot(21, 18), abs=1)
    assert app.workspace.loaded.labels[0]["voxels"] == voxels
    for key, modifier in ((Key.Key_Y, CTRL), (Key.Key_Z, CTRL | SHIFT)):
        app.key(Key.Key_Z, CTRL)
        assert np.array_equal(drawn(app), phantom()[1])
        app.key(key, modifier)
        assert drawn(app).sum() == voxels


def test_the_brush_is_a_ball_in_millimetres_on_an_oblique_bare_ct(app, tmp_path):
    turn = nib.affines.from_matvec(nib.eulerangles.euler2mat(0.3, 0.2, 0.1))
    image = np.arange(-500, 500, dtype=np.int16).repeat(72).reshape(60, 60, 20)
    app.open_arrays(tmp_path, image, affine=turn @ diagonal((0.5, 0.75, 2)))
    app.key(Key.Key_4)
    for key in (Key.Key_Plus, Key.Key_Plus, Key.Key_Plus, Key.Key_Plus, Key.Key_Minus):
        app.key(key)
    panel(app).field("in_3d").click()
    app.click(app.coronal, app.coronal.to_screen(app.scene.cursor))
    assert drawn(app, 2).sum() * 0.75 == pytest.approx(np.pi / 6 * 15**3, rel=0.03)
    assert panel(app).scores.hausdorff.text() == "–"


def test_ranges_locks_and_the_eraser(app, cohort):
    app.key(Key.Key_4)
    panel(app).lock.click()
    app.key(Key.Key_Period)
    panel(app).field("by_range").click()
    app.drag(app.axial, at(app, 2, 10), at(app, 35, 10))
    assert np.array_equal(drawn(app), phantom()[1])
    assert np.unique(np.argwhere(drawn(app, 2))[:, 0]).tolist() == list(range(16, 25))
    app.key(Key.Key_5)
    panel(app).field("erase_all").click()
    app.drag(app.axial, at(app, 2, 10), at(app, 35, 10))
    assert np.array_equal(app.scene.mask.to_volume().array, phantom()[1])
    app.key(Key.Key_Comma)
    stroke(app)
    assert "Kidney is locked" in panel(app).notice.message.text()


def test_polygons_are_edited_accepted_and_interpolated(app, cohort):
    app.key(Key.Key_3)
    app.key(Key.Key_Period)
    corners = [at(app, *xy) for xy in ((19.5, 19.5), (29.5, 19.5), (29.5, 29.5), (19.5, 29.5))]
    for point in (*corners[:3], at(app, 2, 36), at(app, 2, 2)):
        app.click(app.axial, point)
    app.key(Key.Key_Backspace)
    app.drag(app.axial, at(app, 2, 36), corners[3])
    app.key(Key.Key_Return)
    assert drawn(app, 2).sum() == drawn(app, 2)[20:30, 20:30, 20].sum() == 100
    app.wheel(app.axial, 4)
    app.click(app.axial, at(app, 3, 3))
    app.key(Key.Key_Escape)
    app.drag(app.axial, *corners)
    QTest.mouseDClick(app.axial, LEFT, PLAIN, corners[3].toPoint())
    app.command("Interpolate…")
    app.click(panel(app).operations.apply)
    assert drawn(app, 2).sum() == drawn(app, 2)[20:30, 20:30, 20:25].sum() == 500


def test_a_new_label_is_filled_relabelled_and_cleaned(app, cohort):
    app.command("New label…")
    dialog = app.window.findChild(QInputDialog)
    dialog.setTextValue("<b>cyst</b>")
    dialog.accept()
    app.command("Fill")
    for name in ("by_range", "in_3d"):
        panel(app).field(name).click()
    panel(app).over.setCurrentIndex(1)
    panel(app).over.activated.emit(1)
    app.click(app.axial, at(app, 20, 10))
    assert drawn(app, 4).sum() == 9 * 11 * 11
    app.command("Relabel")
    app.click(app.axial, at(app, 10, 10))
    assert np.array_equal(drawn(app, 4), phantom()[0] > 0)
    panel(app).operations.target.setCurrentIndex(0)
    for name in ("Smooth", "Remove islands", "Keep largest", "Fill holes", "Relabel all"):
        app.command(f"{name}…")
        app.click(panel(app).operations.apply)
    assert drawn(app).sum() == pytest.approx(20 * 11 * 11, rel=0.01)
    assert app.scene.mask.labels[4].name == "<b>cyst</b>"


def test_edits_and_their_history_survive_another_case_even_mid_stroke(app, cohort):
    app.key(Key.Key_4)
    QTest.mousePress(app.axial, LEFT, PLAIN, at(app, 30, 30).toPoint())
    app.key(Key.Key_N)
    QTest.mouseRelease(app.axial, LEFT, PLAIN, at(app, 20, 30).toPoint())
    assert np.array_equal(drawn(app), phantom()[1])
    app.key(Key.Key_P)
    assert drawn(app)[30, 30, 20]
    assert app.window.findChild(Safeguards).state.text() == "Edited, not saved"
    app.key(Key.Key_Z, CTRL)
    assert np.array_equal(drawn(app), phantom()[1])
    assert not panel(app).editor.store.entries()


def test_each_mask_of_a_case_has_its_own_edits(app, tmp_path):
    image, mask = phantom()
    for name, array in (("image", image), ("mask_a", mask), ("mask_b", mask)):
        save(tmp_path / f"case/{name}.nii.gz", array)
    app.open(tmp_path / "case")
    app.workspace.open_mask("mask_b")
    app.settle()
    app.viewer.fit()
    stroke(app)
    edited = drawn(app)
    app.workspace.open_mask("mask_a")
    app.settle()
    assert drawn(app).sum() == mask.sum() < edited.sum()
    app.restart()
    app.command("Unsaved edits…")
    dialog = app.window.findChild(RecoveryDialog)
    app.click(dialog.open_button)
    app.qtbot.waitUntil(dialog.isHidden)
    assert next(iter(app.workspace.loaded.case.masks)) == "mask_b"
    assert np.array_equal(drawn(app), edited)


def test_a_view_of_another_scene_is_read_only(app, cohort):
    app.key(Key.Key_4)
    other = type(app.scene)(app.window)
    view = PlaneView(app.axial.plane, other, app.display)
    view.setParent(app.window)
    other.show(app.workspace.loaded)
    app.click(view, view.to_screen((30, 30, 20)))
    assert not panel(app).editor.session.edited


def test_the_next_start_offers_to_open_or_discard(app, cohort):
    app.key(Key.Key_N)
    stroke(app)
    edited = drawn(app)
    app.restart()
    bar = app.window.findChild(Safeguards)
    assert bar.isVisible()
    assert "case_00001" in bar.message.text()
    app.click(bar.review)
    dialog = app.window.findChild(RecoveryDialog)
    app.click(dialog.open_button)
    app.settle()
    assert (app.scene.title, dialog.isVisible()) == ("case_00001", False)
    assert np.array_equal(drawn(app), edited)
    app.command("Unsaved edits…")
    for choice, expected in (("Cancel", edited), ("Discard", phantom()[1])):
        app.click(dialog.discard_button)
        answer(app, choice)
        assert np.array_equal(drawn(app), expected)
    app.restart()
    assert app.window.findChild(Safeguards).isHidden()


def test_a_draft_of_a_changed_source_is_used_only_on_request(app, cohort):
    stroke(app)
    edited = drawn(app)
    app.restart()
    save(cohort / "case_00000/segmentation.nii.gz", phantom()[1] * 2)
    app.open(cohort)
    assert not drawn(app).any()
    assert "has changed" in app.window.findChild(Safeguards).message.text()
    app.command("Unsaved edits…")
    app.click(app.window.findChild(RecoveryDialog).open_button)
    answer(app, "Use the draft")
    assert np.array_equal(drawn(app), edited)


def test_a_full_disk_is_shown_and_stops_a_silent_close(app, cohort, monkeypatch):
    def full_disk(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    bar, store = app.window.findChild(Safeguards), panel(app).editor.store
    with monkeypatch.context() as full:
        full.setattr(Path, "write_bytes", full_disk)
        stroke(app)
        app.qtbot.waitUntil(bar.isVisible)
        app.key(Key.Key_N)
        assert "only in memory (No space left" in bar.message.text()
        assert not app.window.close()
        answer(app, "Cancel")
        assert app.window.isVisible()
    assert store.flush()
    app.qtbot.waitUntil(bar.isHidden)
    assert len(list(store.folder.glob("*.draft"))) == 1


def test_exporting_writes_a_copy_and_replacing_moves_the_cohort(app, cohort, monkeypatch):
    source, copy = cohort / "case_00000/segmentation.nii.gz", cohort.parent / "copy.seg.nrrd"
    before, asked = source.read_bytes(), [copy, copy, source]
    monkeypatch.setattr(file_choosers, "choose_output", lambda *_: asked.pop())
    stroke(app)
    app.key(Key.Key_S, CTRL | SHIFT)
    assert "It is an input" in app.viewer.notice.message.text()
    app.key(Key.Key_S, CTRL | SHIFT)
    stroke(app, 22)
    app.key(Key.Key_S, CTRL | SHIFT)
    assert np.array_equal(dense(read_mask(copy).region(1)), drawn(app))
    assert not panel(app).editor.store.entries()
    app.command("Replace the source mask…")
    answer(app, "Cancel")
    assert source.read_bytes() == before
    app.command("Replace the source mask…")
    answer(app, "Replace")
    assert np.array_equal(nib.load(source).dataobj, drawn(app))
    volumes = app.workspace.cohort.known_table()["kidney_volume_cm3"]
    assert volumes.tolist() == pytest.approx([drawn(app).sum() / 1000, 1.331])
    assert float(panel(app).scores.dice.text()) == 1
    for key, modifier in ((Key.Key_N, PLAIN), (Key.Key_P, PLAIN), (Key.Key_Z, CTRL)):
        app.key(key, modifier)
    assert not drawn(app)[20, 22, 20]
    assert panel(app).editor.session.unsaved
