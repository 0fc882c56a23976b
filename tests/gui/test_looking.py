import nibabel as nib
import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from kitsview.gui.palette import CommandPalette, ShortcutSheet
from kitsview.gui.viewer.windowing import WindowDialog
from kitsview.imaging.value_map import ValueMap
from kitsview.imaging.volume import Volume
from tests.gui.driver import LEFT, pixels
from tests.masks import KITS_AFFINE, cube, diagonal, save

ALT, CONTROL = Qt.KeyboardModifier.AltModifier, Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def cohort(tmp_path):
    """Three cases whose tumours lie on different slices."""
    for number in range(3):
        mask = np.roll(2 * cube((40, 40, 30)), 5 * number, axis=2)
        save(tmp_path / f"case_0000{number}/segmentation.nii.gz", mask)
        save(tmp_path / f"case_0000{number}/imaging.nii.gz", mask.astype(np.int16) * 100 - 100)
    return tmp_path


def grey_at(view, index):
    point = view.to_screen(index).toPoint()
    return pixels(view)[point.y(), point.x()].tolist()


def test_an_oblique_volume_is_drawn_upright_with_true_angles(app, tmp_path):
    affine = nib.affines.from_matvec(nib.eulerangles.euler2mat(z=np.pi / 6) * (1, 2, 1))
    world = nib.affines.apply_affine(affine, np.stack(np.indices((120, 60, 3)), axis=-1))
    offset = np.abs(world - world[60, 30, 1])
    app.open_arrays(
        tmp_path, ((offset[..., 0] < 30) & (offset[..., 1] < 10)) * np.int16(100), affine=affine
    )
    app.display.set(width=100, level=50, crosshair=False)
    y, x = np.nonzero(pixels(app.axial).min(axis=2) >= 250)
    assert np.array([np.ptp(x), np.ptp(y)]) / app.axial.pixels_per_mm == pytest.approx(
        (60, 20), abs=3
    )


def test_ruler_probe_and_profile_measure_in_millimetres(app, tmp_path):
    ramp = (np.indices((40, 20, 5))[0] * 10 - 100).astype(np.int16)
    app.open_arrays(tmp_path, ramp, affine=diagonal((1, 2, 5)))
    app.key(Qt.Key.Key_3, ALT)
    view = app.axial
    for key, start, end in (
        ("M", (5, 2, 2), (35, 2, 2)),
        ("H", (20, 10, 2), (20, 14, 2)),
        ("L", (8, 17, 2), (16, 14, 2)),
    ):
        app.key(key)
        app.drag(view, view.to_screen(start), view.to_screen(end))
    ruler, probe, profile = app.scene.measurements
    assert [each.length_mm(view) for each in (ruler, probe, profile)] == pytest.approx(
        [30, 8, 10], abs=0.15
    )
    assert float(probe.text(view).split()[1]) == pytest.approx(100, abs=3)
    drawn = (np.ptp(pixels(view), axis=2) > 100).sum()
    app.wheel(view, 1)
    assert (np.ptp(pixels(view), axis=2) > 100).sum() < drawn / 10  # they stay on their slice
    app.key(Qt.Key.Key_Backspace)
    assert app.scene.measurements == [ruler, probe]


def test_a_slab_shows_the_brightest_voxel_within_half_its_thickness(app, tmp_path):
    image = np.full((9, 30, 30), -100, np.int16)
    image[5, 10, 10] = image[7, 20, 20] = 400
    app.open_arrays(tmp_path, image, affine=KITS_AFFINE)
    app.display.set(width=500, level=150, smooth=False, crosshair=False, slab_mm=10)
    assert (grey_at(app.axial, (4, 10, 10)), grey_at(app.axial, (4, 20, 20))) == (
        [255] * 3,
        [0] * 3,
    )


def test_the_window_is_dragged_carries_over_and_can_be_the_default(app, cohort):
    app.open(cohort)
    app.key("W")
    app.drag(app.axial, QPoint(100, 100), QPoint(100, 130))
    assert app.viewer.windowing.current == (500, 150)
    app.key("N")
    app.key(Qt.Key.Key_I, CONTROL)
    dialog = app.window.findChild(WindowDialog)
    chart = dialog.histogram.chart
    app.drag(dialog.histogram, chart.point(-100, 1), chart.point(0, 1))
    assert app.viewer.windowing.current == pytest.approx((400, 200), abs=1)
    app.click(dialog.save_default)
    app.restart()
    assert app.viewer.windowing.current == pytest.approx((400, 200), abs=1)


def test_an_mr_image_gets_its_own_window_and_no_hounsfield_units(app, cohort):
    app.open(save(cohort / "mr.nii.gz", np.random.default_rng(0).uniform(0, 4000, (9, 9, 9))))
    assert app.viewer.windowing.current == pytest.approx((4000, 2000), rel=0.03)
    assert "HU" not in app.window.status.readout.text()
    app.open(cohort / "case_00000")
    assert app.viewer.windowing.current == (500, 100)


def test_a_double_click_fills_the_viewer_with_one_plane_and_back(app, cohort):
    app.open(cohort)
    for shown in ([False, True, False], [True, True, True]):
        QTest.mouseDClick(app.coronal, LEFT)
        assert [view.isVisible() for view in app.viewer.views] == shown


def test_the_mosaic_shows_each_slice_of_the_tumour_from_the_top(app, cohort):
    app.open(cohort)
    app.key(Qt.Key.Key_4, ALT)
    mosaic = app.viewer.stage.mosaic
    pixels(mosaic)
    assert mosaic.slices == [6, 5, 4, 3]
    app.click(mosaic, QPoint(mosaic.width() - 30, mosaic.height() - 30))
    assert app.scene.cursor[2] == 3


def test_two_cases_scroll_together_from_their_tumours(app, cohort):
    app.open(cohort)
    app.key(Qt.Key.Key_5, ALT)
    pair = app.viewer.stage.pair
    assert pair.other.title == "case_00001"
    first = pair.left.slice_index
    app.wheel(pair.left, 3)
    app.wheel(pair.right, -1)
    assert (pair.left.slice_index, pair.right.slice_index) == (first + 2, first + 7)
    app.wheel(pair.left, 2, modifier=CONTROL)
    assert pair.right.pixels_per_mm == pytest.approx(pair.left.pixels_per_mm, rel=0.01)


def test_another_phase_is_aligned_under_the_same_mask(app):
    app.open("demo")
    first = app.scene.image
    app.key(Qt.Key.Key_BracketRight)
    assert app.scene.phase == "nephrographic"
    bone = (first.array > 500) & (app.scene.image.array > -1000)
    assert (app.scene.image.array[bone] > 200).mean() > 0.9


def test_another_annotators_mask_can_be_shown(app, shared):
    app.open(shared / "data/kits23/case_00038")
    app.key(Qt.Key.Key_BraceRight)
    assert "annotation" in app.scene.mask.path.name
    app.key(Qt.Key.Key_BraceLeft)
    assert app.scene.mask.labels[2].name == "tumor"


def test_a_value_map_lies_where_its_affine_says(app, cohort):
    app.open(cohort / "case_00000")
    app.viewer.fit()
    values = np.full((4, 4, 30), np.nan)
    values[1, 2] = 1
    grid = app.scene.grid.box((20, 20, 0), (24, 24, 30))
    app.scene.show_map(ValueMap("Entropy", Volume(values, grid.affine), (0, 1)))
    red, _, blue = grey_at(app.axial, (21, 22, 4))
    assert red > blue + 100
    assert np.ptp(grey_at(app.axial, (22, 21, 4))) == 0


def test_the_next_case_is_on_screen_without_waiting(app, cohort):
    app.open(cohort)
    QTest.keyClick(app.axial, Qt.Key.Key_N)
    assert app.scene.title == "case_00001"


def test_a_view_is_copied_large_enough_for_print(app, cohort):
    app.open(cohort)
    app.command("Copy this view")
    assert QApplication.clipboard().image().width() == 1600


def test_the_palette_runs_a_command_and_no_key_has_two(app, cohort):
    app.open(cohort)
    app.key(Qt.Key.Key_K, CONTROL)
    palette = app.window.findChild(CommandPalette)
    palette.search.setText("cluster")
    assert palette.matches.topLevelItem(0).text(0) == "Clusters…"
    palette.search.clear()
    QTest.keyClicks(palette.search, "win lung")
    QTest.keyClick(palette.search, Qt.Key.Key_Return)
    app.settle()
    assert app.viewer.windowing.current == (1400, -500)
    keys = [key for command in app.window.menus.commands() for key in command.keys]
    assert len(keys) == len(set(keys))
    app.command("Mouse and keys")
    assert app.window.findChild(ShortcutSheet).sheet.findItems(
        "Next case", Qt.MatchFlag.MatchRecursive
    )


def test_layout_theme_and_recent_cohorts_are_remembered(app, cohort):
    app.open(cohort)
    app.window.layouts.docks["Cases"].close()
    app.command("Light")
    app.restart()
    assert app.window.layouts.docks["Cases"].isHidden()
    assert pixels(app.window.menuBar()).mean() > 200
    recent = app.viewer.welcome.recent
    app.click(recent.viewport(), recent.visualItemRect(recent.item(0)).center())
    assert app.scene.title == "case_00000"
    app.command("Reset the layout")
    assert app.window.layouts.docks["Cases"].isVisible()


def test_what_cannot_be_opened_is_explained_over_the_welcome_page(app, tmp_path):
    (tmp_path / "scan.nii.gz").write_bytes(b"<b>not an image</b>")
    app.open(tmp_path / "scan.nii.gz")
    assert "scan.nii.gz: It is not a NIfTI" in app.viewer.notice.message.text()
