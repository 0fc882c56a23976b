"""Open a cohort, perturb a contour and analyse, as a user does."""

import threading

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

import kitsview
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from tests.gui.driver import LEFT, TIMEOUT_MS, pixels
from tests.masks import cube, save


def click_case(app, row):
    listing = app.window.cases.cases
    app.click(listing.viewport(), listing.visualRect(listing.model().index(row, 0)).center())


def test_kits19_lists_its_cases_and_opens_them_without_ct(app, shared):
    app.open(shared / "data/kits19")
    assert app.window.cases.cases.model().rowCount() == 210
    click_case(app, 1)
    assert app.scene.title == "case_00001"
    assert app.window.status.readout.text().endswith("Tumour (2)")
    tumour = app.window.masks.labels.currentItem()
    assert tumour.childCount() == 3
    details = app.window.masks.details
    lines = [details.topLevelItem(n) for n in range(details.topLevelItemCount())]
    shown = {line.text(0): line.text(1) for line in lines}
    assert (shown["Volume (cm³)"], shown["Tumour-to-kidney ratio"]) == ("7.265", "0.0153")
    assert "tumor_side" in app.workspace.cohort.known_table()


def test_a_slider_scores_the_contour_while_it_is_still_held(app, tmp_path):
    folder = app.open_arrays(tmp_path, mask=2 * np.pad(cube(), 15))
    panel = app.window.perturb
    slider = panel.sliders.add("dilate").slider
    QTest.mousePress(slider, LEFT, pos=QPoint(5, slider.height() // 2))
    seen = []
    for share in (0.25, 0.5):
        QTest.mouseMove(slider, QPoint(round(slider.width() * share), slider.height() // 2))
        app.settle()
        seen.append(panel.values["dice"].text())
        expected = kitsview.perturb(folder, dilate=slider.value() / 10).tables["agreement"]
        assert float(seen[-1]) == pytest.approx(expected["dice"][0], abs=5e-5)
    QTest.mouseRelease(slider, LEFT)
    assert seen[0] > seen[1]
    assert (pixels(app.axial) == (255, 92, 214)).all(axis=2).sum() > 50


def test_a_click_on_the_hausdorff_value_goes_to_where_it_occurs(app, tmp_path):
    mask = cube((40, 10, 10))
    mask[5:30, 3, 4] = 1  # a spur that erosion removes
    app.open_arrays(tmp_path, mask=mask)
    panel = app.window.perturb
    panel.sliders.add("erode").box.setValue(1)
    app.settle()
    assert panel.values["hausdorff_mm"].text() == "25.00 mm"
    app.click(panel.values["hausdorff_mm"])
    assert app.scene.cursor.tolist() == [29, 3, 4]
    panel.save(tmp_path / "eroded.nii.gz")
    app.settle()
    assert kitsview.read_volume(tmp_path / "eroded.nii.gz").array.sum() == 9


def test_analyses_run_from_the_menus_and_a_point_opens_its_patient(app):
    app.open("demo")
    results = app.window.results
    for title, figure in (
        ("Kaplan–Meier…", "survival"),
        ("Cox regression…", "forest"),
        ("Scatter plot…", "scatter"),
    ):
        app.command(title)
        assert results.view.figures.figure.name == figure
    points = results.result.tables["points"]
    largest = points.loc[points["y"].idxmax()]
    plot = results.view.figures.view
    pixels(plot)  # pyqtgraph settles its ranges as it paints
    place = plot.mapFromScene(plot.plots[0].vb.mapViewToScene(QPointF(largest["x"], largest["y"])))
    QTest.mouseMove(plot.viewport(), place)
    app.click(plot.viewport(), place)
    assert app.scene.title == largest["case"] != "case_00000"


def test_the_window_asks_which_value_is_the_event(app, shared):
    app.open(shared / "data/rdatasets/lung.csv")
    app.command("Kaplan–Meier…")
    results = app.window.results
    assert "Set “Event value”" in results.notice.message.text()
    assert results.form.fields["event_value"].widget.hasFocus()
    app.key(Qt.Key.Key_2)
    app.click(results.run_button)
    assert results.result.tables["groups"]["events"].tolist() == [165]


def test_a_broken_case_is_explained_and_the_others_still_open(app, tmp_path):
    for number in range(3):
        save(tmp_path / f"case_0000{number}/segmentation.nii.gz", cube())
    (tmp_path / "case_00000/imaging.nii.gz").write_text(
        "version https://git-lfs.github.com/spec/v1"
    )
    (tmp_path / "case_00001/segmentation.nii.gz").write_bytes(b"")
    app.open(tmp_path)
    notice = app.viewer.notice
    assert "not downloaded" in notice.message.text()
    assert app.scene.mask
    app.key(Qt.Key.Key_N)
    assert "case_00001/segmentation.nii.gz: The file is empty" in notice.message.text().replace(
        "\\", "/"
    )
    app.key(Qt.Key.Key_N)
    assert notice.isHidden()
    assert app.scene.title == "case_00002"


def test_a_slow_load_can_be_cancelled_and_never_lands_late(app):
    release, volume = threading.Event(), kitsview.Volume(cube(), np.eye(4))

    def slow():
        release.wait(TIMEOUT_MS / 1000)
        return volume

    cases = [Case(name, {"CT": slow if name == "slow" else volume}) for name in ("a", "b", "slow")]
    release.set()
    app.workspace.show_cohort(Cohort.of_cases(cases, "three"))
    app.settle()
    release.clear()
    app.workspace.open_case("slow")
    app.qtbot.waitUntil(app.window.status.cancel.isVisible)
    QTest.mouseClick(app.window.status.cancel, LEFT)
    release.set()
    app.settle()
    assert app.scene.title == app.workspace.requested_id == "a"
