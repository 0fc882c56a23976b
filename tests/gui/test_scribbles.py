"""Segmenting by scribbles, with the mouse and keys."""

import numpy as np
import pytest
from PySide6.QtCore import Qt

import kitsview
from kitsview.gui import file_choosers
from kitsview.gui.segmenting.panel import ScribblePanel
from kitsview.imaging.segmentation.strokes import FOUND_COLOR, INSIDE_COLOR, OUTSIDE_COLOR
from tests.gui.driver import pixels
from tests.masks import save

CTRL = Qt.KeyboardModifier.ControlModifier
AFFINE = np.diag([1.0, 1.0, 2.0, 1.0])
_I, _J, _K = np.indices((60, 60, 30))
BALL = (_I - 30) ** 2 + (_J - 30) ** 2 + (2 * _K - 30) ** 2 <= 100
CT = (40 + 80 * BALL + np.random.default_rng(0).normal(0, 8, BALL.shape)).astype(np.int16)


def scribble(app):
    app.scene.move_cursor((30, 30, 15))
    app.key(Qt.Key.Key_7)
    app.axial.setFocus()
    app.drag(app.axial, *(app.axial.to_screen((i, 30, 15)) for i in (24, 36)))
    loop = [(15, 15), (15, 45), (45, 45), (45, 15), (15, 15)]
    app.drag(app.coronal, *(app.coronal.to_screen((i, 30, k / 2)) for i, k in loop), modifier=CTRL)
    return app.window.findChild(ScribblePanel)


def test_a_bare_scan_gets_a_tumour_that_can_be_undone(app, tmp_path, monkeypatch):
    folder = app.open_arrays(tmp_path, CT, affine=AFFINE)
    before = pixels(app.sagittal)
    panel = scribble(app)
    assert list(app.scene.sketch) == [FOUND_COLOR, INSIDE_COLOR, OUTSIDE_COLOR]
    assert (pixels(app.sagittal) != before).any()
    assert "Tumour" in panel.label.currentText()

    monkeypatch.setattr(file_choosers, "choose_output", lambda *_: tmp_path / "strokes.nii.gz")
    app.click(panel.save)
    replayed = kitsview.run("segment", folder, scribbles=tmp_path / "strokes.nii.gz")
    app.key(Qt.Key.Key_Return)
    mask = app.scene.mask
    assert np.array_equal(
        mask.region(mask.labels.find("tumor")).runs,
        replayed.artefacts["masks"]["case_00000"].region(2).runs,
    )
    found = mask.to_volume().array > 0
    assert 2 * (found & BALL).sum() / (found.sum() + BALL.sum()) > 0.95
    assert not app.scene.sketch
    app.key(Qt.Key.Key_Z, CTRL)
    assert not app.scene.mask or not app.scene.mask.regions
    assert [path.name for path in folder.iterdir()] == ["imaging.nii.gz"]


@pytest.mark.parametrize("replaces", [False, True])
def test_it_is_scored_and_spares_other_lesions_unless_told(app, tmp_path, replaces):
    labels = 2 * BALL.astype(np.uint8)
    labels[2:5, 2:5, 2:5] = 2
    app.open_arrays(tmp_path, CT, labels, AFFINE)
    panel = scribble(app)
    assert float(panel.state.text().split("Dice ")[1][:5]) > 0.95
    panel.replaces.setChecked(replaces)
    app.click(panel.accept)
    assert app.scene.mask.region(2).contains((3, 3, 3)) != replaces


def test_strokes_stay_with_their_case_and_backspace_takes_them_back(app, tmp_path):
    for case in ("case_00000", "case_00001"):
        save(tmp_path / case / "imaging.nii.gz", CT, AFFINE)
    app.open(tmp_path)
    panel = scribble(app)
    app.key(Qt.Key.Key_N)
    assert not app.scene.sketch
    assert not panel.accept.isEnabled()
    app.key(Qt.Key.Key_P)
    assert panel.accept.isEnabled()
    app.key(Qt.Key.Key_Backspace)
    assert not app.scene.sketch[OUTSIDE_COLOR].voxels
    app.key(Qt.Key.Key_Backspace)
    assert not app.scene.sketch


def test_a_case_without_a_scan_is_named(app, tmp_path):
    app.open_arrays(tmp_path, mask=BALL.astype(np.uint8), affine=AFFINE)
    assert scribble(app).state.text() == "case_00000 has no image to segment."
    assert not app.scene.sketch
