import nibabel as nib
import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

from kitsview.gui import file_choosers
from kitsview.gui.viewer.surface_view import SurfaceView
from kitsview.imaging.morphology import dilate
from tests.gui.driver import MIDDLE, RIGHT, pixels
from tests.masks import diagonal, reoriented

THICK = diagonal((1, 1, 4))
OBLIQUE = nib.affines.from_matvec(nib.eulerangles.euler2mat(0.3, 0.2, 0.1) @ THICK[:3, :3])
KIDNEY, TUMOUR, CYST = np.array([(60, 60, 60), (72, 60, 68), (25, 60, 40)])


def open_balls(app, folder, affine=THICK, orientation=((0, 1, 2), (1, 1, 1))):
    """A tumour buried in the right upper part of a kidney, and a cyst to its lower left."""
    places = nib.affines.apply_affine(affine, np.indices((130, 130, 32)).T).T
    array = np.zeros(places.shape[1:], np.uint8)
    for value, (centre, radius) in enumerate(((KIDNEY, 28), (TUMOUR, 9), (CYST, 7)), 1):
        array[radius > np.linalg.norm(places.T - centre, axis=-1).T] = value
    array, affine = reoriented(array, affine, *orientation)
    app.open_arrays(folder, mask=array, affine=affine)
    app.display.set(crosshair=False)
    return next(view for view in app.window.findChildren(SurfaceView) if view.isVisible())


def orange(view):
    red, _, blue = np.moveaxis(pixels(view), -1, 0)
    return np.argwhere(red > blue + 3)[:, ::-1]


@pytest.mark.parametrize(
    ("affine", "orientation"),
    [
        (THICK, ((2, 1, 0), (-1, -1, -1))),
        (THICK, ((0, 2, 1), (1, 1, 1))),
        (OBLIQUE, ((1, 0, 2), (1, -1, 1))),
    ],
)
def test_a_buried_tumour_shows_round_and_on_its_own_side(app, tmp_path, affine, orientation):
    view = open_balls(app, tmp_path, affine, orientation)
    scale, middle = view.camera.pixels_per_mm, view.to_screen(KIDNEY)
    offset = (orange(view).mean(axis=0) - middle.toTuple()) / scale
    # The patient's right is on the left.
    assert offset == pytest.approx((-12, -8), abs=1)
    assert np.ptp(orange(view), axis=0) / scale == pytest.approx((18, 18), abs=3)


def test_a_click_moves_the_crosshair_and_the_crosshair_is_drawn(app, tmp_path):
    view = open_balls(app, tmp_path)
    before = pixels(view)
    app.click(view, view.to_screen(CYST))
    assert app.scene.mask.regions[3].contains(app.scene.cursor)
    app.click(view, view.to_screen(TUMOUR))
    position = app.scene.grid.to_world(app.scene.cursor)
    assert position == pytest.approx(np.add(TUMOUR, (0, 8.5, 0)), abs=1.5)
    app.display.set(crosshair=True)
    drawn = np.argwhere((pixels(view) != before).any(axis=2)).mean(axis=0)[::-1]
    assert drawn == pytest.approx(view.to_screen(position).toTuple(), abs=2)


def test_mouse_and_keys_turn_zoom_pan_and_reset(app, tmp_path):
    view = open_balls(app, tmp_path)
    start, cursor, front = QPoint(20, 80), app.scene.cursor, orange(view)
    app.drag(view, start, start + QPoint(180, 0), start + QPoint(360, 0))
    assert orange(view)[:, 0].mean() > view.to_screen(KIDNEY).x() + 10  # seen from behind
    app.drag(view, start, start - QPoint(0, 30), button=RIGHT)
    assert len(orange(view)) == pytest.approx(len(front) * 1.01**60, rel=0.15)
    before = orange(view).mean(axis=0)
    app.drag(view, start, start + QPoint(10, 20), button=MIDDLE)
    assert orange(view).mean(axis=0) - before == pytest.approx((10, 20), abs=1)
    view.setFocus()
    app.key(Qt.Key.Key_Home)
    assert np.array_equal(orange(view), front)
    for _ in range(6):
        app.key(Qt.Key.Key_Down)
    assert view.camera.axes[2] == pytest.approx((0, 0, -1))  # seen from above
    assert (app.scene.cursor == cursor).all()


def test_it_follows_edits_and_hidden_labels_but_rests_otherwise(app, tmp_path):
    view = open_balls(app, tmp_path)
    size, mask = len(orange(view)), app.scene.mask
    app.axial.step_slice(1)
    assert app.window.jobs.idle
    app.workspace.set_mask(mask.with_region(2, dilate(mask.regions[2], 4)))
    app.settle()
    assert len(orange(view)) > 1.5 * size
    view.hide()
    app.display.set(hidden=frozenset({2}))
    assert app.window.jobs.idle
    view.show()
    app.settle()
    assert not len(orange(view))


def test_export_writes_a_file_for_each_label(app, tmp_path, monkeypatch):
    open_balls(app, tmp_path)
    monkeypatch.setattr(file_choosers, "choose_folder", lambda *_: tmp_path)
    app.command("Export STL…")
    names = sorted(path.stem for path in tmp_path.glob("*.stl"))
    assert names == ["case_00000_cyst", "case_00000_kidney", "case_00000_tumor"]
