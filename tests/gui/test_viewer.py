import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from tests.gui.driver import MIDDLE, RIGHT, pixels
from tests.masks import KITS_AFFINE, cube, diagonal, reoriented


def bright_box(view):
    """Left, top, right and bottom of the white pixels."""
    y, x = np.nonzero(pixels(view).min(axis=2) >= 250)
    return np.array([x.min(), y.min(), x.max() + 1, y.max() + 1])


def show_plainly(app):
    app.display.set(width=100, level=50, crosshair=False, smooth=False, masks=False)
    app.viewer.fit()


@pytest.mark.parametrize(
    "orientation", [((0, 1, 2), (1, 1, 1)), ((2, 1, 0), (-1, -1, -1)), ((1, 2, 0), (1, -1, 1))]
)
def test_right_anterior_superior_are_where_radiologists_expect(app, tmp_path, orientation):
    corner = np.zeros((40, 40, 40), np.uint8)
    corner[28:34, 28:34, 28:34] = 1
    mask, affine = reoriented(corner, np.eye(4), *orientation)
    app.open_arrays(tmp_path, mask * 100, mask, affine)
    show_plainly(app)
    for view in app.viewer.views:  # R or A is at the left, and A or S at the top
        _, _, right, bottom = bright_box(view)
        assert right < view.width() / 2
        assert bottom < view.height() / 2


def test_thick_slices_keep_their_true_aspect(app, tmp_path):
    block = np.pad(np.full((50, 50, 10), 100, np.int16), ((10, 10), (10, 10), (2, 2)))
    app.open_arrays(tmp_path, block, affine=diagonal((1, 1, 5)))
    show_plainly(app)
    for view in app.viewer.views:
        left, top, right, bottom = bright_box(view)
        assert (right - left, bottom - top) == pytest.approx([50 * view.pixels_per_mm] * 2, abs=1)


def test_the_overlay_lies_on_the_bright_edge(app, tmp_path):
    app.open_arrays(tmp_path, cube() * 100, cube(), KITS_AFFINE)
    show_plainly(app)
    for view in app.viewer.views:
        app.display.set(masks=False)
        bright = bright_box(view)
        for style, slack in (("fill", 0), ("outline", 1)):
            app.display.set(masks=True, style=style)
            y, x = np.nonzero(np.ptp(pixels(view), axis=2) > 25)
            assert [x.min(), y.min(), x.max() + 1, y.max() + 1] == pytest.approx(bright, abs=slack)


def test_every_point_of_a_voxel_reads_that_voxel(app, tmp_path):
    app.open_arrays(tmp_path, cube() * 100, cube())
    app.scene.move_cursor((1, 2, 3))
    for offset in ((-0.45, -0.45, 0), (0.45, 0.45, 0), (0.45, -0.45, 0)):
        QTest.mouseMove(app.axial, app.axial.to_screen(np.add((1, 2, 3), offset)).toPoint())
        readout = app.window.status.readout.text()
        assert "R 1.0  A 2.0  S 3.0 mm" in readout
        assert "voxel 1, 2, 3   ·   100 HU   ·   Kidney (1)" in readout
    QTest.mouseMove(app.axial, app.axial.to_screen((0.4, 2, 3)).toPoint())
    assert "0 HU   ·   No label" in app.window.status.readout.text()


def test_the_planes_are_linked_by_click_wheel_and_keys(app, tmp_path):
    app.open_arrays(tmp_path, cube() * 100, cube())
    app.scene.move_cursor((5, 5, 5))
    app.click(app.axial, app.axial.to_screen((8, 1, 5)))
    assert (app.sagittal.slice_index, app.coronal.slice_index) == (8, 1)
    app.wheel(app.axial, 2)
    app.key(Qt.Key.Key_PageDown)
    app.key(Qt.Key.Key_Right)
    assert app.scene.cursor.tolist() == [7, 1, 6]


def test_zoom_keeps_the_point_under_the_pointer_and_pan_follows_it(app, tmp_path):
    app.open_arrays(tmp_path, cube() * 100, cube())
    view, start = app.axial, QPoint(60, 140)
    scale, held = view.pixels_per_mm, view.index_at(QPointF(start))
    app.drag(view, start, start - QPoint(0, 70), button=RIGHT)
    assert view.pixels_per_mm == pytest.approx(scale * 1.01**70)
    assert view.index_at(QPointF(start)) == pytest.approx(held)
    app.drag(view, start, start + QPoint(30, 10), button=MIDDLE)
    assert view.index_at(QPointF(90, 150)) == pytest.approx(held)


def test_labels_can_be_hidden_one_by_one_or_all_at_once(app, tmp_path):
    mask = cube()
    mask[5:8, 2:6, 3:7] = 2
    app.open_arrays(tmp_path, mask * 0, mask)
    app.display.set(crosshair=False)

    def hues():
        red, _, blue = pixels(app.axial).T
        return bool((blue > red + 20).any()), bool((red > blue + 20).any())

    assert hues() == (True, True)
    app.window.masks.labels.topLevelItem(0).setCheckState(0, Qt.CheckState.Unchecked)
    assert hues() == (False, True)
    app.key(Qt.Key.Key_S)
    assert hues() == (False, False)


def test_real_ct_opens_on_the_tumour(app, shared):
    app.open(shared / "data/kits_ct/crop/case_00000")
    assert app.window.status.readout.text().endswith("153 HU   ·   Tumour (2)")
    tumour = app.window.masks.labels.currentItem()
    assert [tumour.text(n) for n in range(3)] == ["Tumour (2)", "Right", "7.824"]
    assert app.axial.to_screen(app.scene.cursor).x() < app.axial.width() / 2


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_each_step_shows_its_own_slice_in_every_plane(app, tmp_path, dtype):
    image = (np.indices((19, 19, 19)).sum(axis=0) * 4.0 + (dtype is np.float32) / 4).astype(dtype)
    app.open_arrays(tmp_path, image, affine=np.eye(4))
    show_plainly(app)
    app.display.set(width=255, level=127.5)
    for view in app.viewer.views:
        for index in [*range(19), 15, 7, 8, 0]:
            cursor = np.array([3, 5, 7])
            cursor[view.slicing.axis] = index
            app.scene.move_cursor(cursor)
            x, y = view.to_screen(cursor).toPoint().toTuple()
            assert pixels(view)[y, x, 0] == 4 * cursor.sum()
