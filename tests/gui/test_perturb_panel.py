import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import kitsview

Key = Qt.Key


@pytest.fixture
def folder(app, tmp_path):
    """A tumour with one half in a kidney."""
    at = np.indices((36, 36, 36)).T - (17.3, 17.6, 18.1)
    mask = np.where(np.linalg.norm(at, axis=-1) < 9, 2, at[..., 0] < 0).astype(np.uint8)
    return app.open_arrays(tmp_path, mask=mask)


@pytest.fixture
def panel(app, folder):
    panel = app.window.perturb
    panel.label.setCurrentIndex(panel.label.findData(2))
    return panel


def press(app, widget, *keys):
    for key in keys:
        QTest.keyClick(widget, key)
    app.settle()


def assert_scores_as(panel, folder, **options):
    expected = kitsview.perturb(folder, 2, **options).tables["agreement"]
    assert panel.values["dice"].text() == f"{expected['dice'][0]:.4f}"
    assert panel.values["assd_mm"].text() == f"{expected['assd_mm'][0]:.3f} mm"


def test_the_offset_is_the_first_slider_and_can_spare_the_neighbour(app, panel, folder):
    assert list(panel.sizes) == ["offset", "random"]
    press(app, panel.sizes["offset"].slider, Key.Key_Right, Key.Key_Right)
    assert_scores_as(panel, folder, offset=0.2)
    press(app, panel.keep_out, Key.Key_Space)
    assert_scores_as(panel, folder, offset=0.2, keep_out=[1])


def test_another_change_is_added_chained_and_removed(app, panel, folder):
    press(app, panel.sizes["offset"].slider, Key.Key_PageDown)
    press(app, panel.sliders.more, Key.Key_Down)
    press(app, panel.sizes["scale"].slider, Key.Key_End)
    assert_scores_as(panel, folder, offset=-1, scale=25)
    press(app, panel.sizes["scale"].remove, Key.Key_Space)
    assert_scores_as(panel, folder, offset=-1)
    assert panel.sliders.more.findData("scale") == 1


def test_the_slice_follows_the_crosshair(app, panel, folder):
    press(app, panel.sizes["offset"].slider, Key.Key_PageUp)
    press(app, panel.plane, Key.Key_Down)
    app.scene.move_cursor((18, 18, 12))
    app.settle()
    assert_scores_as(panel, folder, offset=1, plane="axial", slice=13)
    app.scene.move_cursor((18, 18, 1))
    app.settle()
    assert panel.notes.text().startswith("The label is not on axial slice 2.")
    assert app.scene.changed_region is None


def test_distances_are_painted_while_there_is_a_change(app, panel):
    press(app, panel.paint, Key.Key_Space)
    press(app, panel.sizes["offset"].slider, Key.Key_PageDown, Key.Key_PageDown)
    assert np.nanmedian(app.scene.value_map.volume.array) == pytest.approx(-2, abs=0.3)
    panel.reset()
    assert app.scene.value_map is None


def test_the_ensemble_draws_its_overlay_and_intervals_until_it_is_released(app, panel, folder):
    press(app, panel.ensemble, Key.Key_Space)
    result = kitsview.run("ensemble", folder, label=2)
    volume = result.tables["intervals"].iloc[0]
    shown = panel.intervals.cells["Monte Carlo"][0].text()
    assert shown == f"{volume['lower']:.4g} to {volume['upper']:.4g}"
    (overlay,) = result.artefacts["overlays"].values()
    assert np.array_equal(app.scene.value_map.volume.array, overlay().volume.array, equal_nan=True)
    press(app, panel.ensemble, Key.Key_Space)
    assert app.scene.value_map is None
    assert panel.intervals.isHidden()
