"""Where the keys go, and how the docks and results behave."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QTabBar

from kitsview.cohort.filters import Range, Step
from kitsview.gui.review.gallery import GalleryPanel
from tests.gui.driver import LEFT

Key = Qt.Key


def dock_tabs(app):
    bars = app.window.findChildren(QTabBar, options=Qt.FindChildOption.FindDirectChildrenOnly)
    return {bar.tabText(0): bar for bar in bars if not bar.visibleRegion().isEmpty()}


def analyse(app, name):
    app.open("demo")
    app.window.open_analysis(name)
    app.settle()
    return app.window.results


def test_typing_in_a_list_sets_off_no_command(app):
    app.open("demo")
    window = app.window
    for widget in (window.cohort.table, window.masks.labels, window.perturb.label):
        widget.setFocus()
        QTest.keyClicks(widget, "jyun4")
        app.settle()
        assert app.workspace.requested_id == "case_00000"
        assert "review" not in app.workspace.cohort.record
        assert app.display.tool is app.display.crosshair_tool
    app.key(Key.Key_Escape)
    assert app.axial.hasFocus()
    app.key(Key.Key_Delete)
    app.key(Key.Key_Y)
    assert list(app.workspace.cohort.record["review"][:2]) == ["accepted", "unreviewed"]


def test_a_double_click_on_a_row_hands_the_keys_to_its_case(app):
    app.open("demo")
    table = app.window.cohort.table
    cell = table.visualRect(table.source.index(2, 1)).center()
    app.click(table.viewport(), cell)
    QTest.mouseDClick(table.viewport(), LEFT, pos=cell)
    app.settle()
    app.key(Key.Key_N)
    assert app.workspace.requested_id == "case_00003"


def test_the_form_keeps_the_keys_when_columns_arrive(app):
    results = analyse(app, "cox")
    results.form.more.setChecked(True)
    results.form.ask_for("event")
    app.workspace.columns_changed.emit()
    assert results.form.focused() == "event"
    assert results.form.more.isChecked()


def test_the_wheel_changes_no_choice(app):
    form = analyse(app, "scatter").form
    chosen = form.values()
    app.wheel(form.fields["x"].widget, -1)
    assert form.values() == chosen


@pytest.mark.parametrize("name", ["cox", "scatter"])
def test_the_p_value_is_in_sight_on_a_small_screen(app, name):
    table = next(iter(analyse(app, name).view.tables.values()))
    column = [each.title for each in table.source.columns].index("p")
    right = table.columnViewportPosition(column) + table.columnWidth(column)
    assert right <= table.viewport().width()


def test_run_cancels_while_it_runs_and_a_result_says_when_its_rows_change(app):
    results = analyse(app, "scatter")
    browser = app.window.cohort.browser
    app.window.cohort.table.source.sort(1)
    app.settle()
    assert results.outdated.isHidden()
    browser.set_steps([Step(Range("age_at_nephrectomy", low=60))])
    app.settle()
    assert "other rows" in results.outdated.message.text()
    QTest.mouseClick(results.run_button, LEFT)
    assert results.run_button.text() == "Cancel"
    app.click(results.run_button)
    assert results.result is None
    app.click(results.run_button)
    assert results.result is not None
    assert results.outdated.isHidden()


def test_a_tab_floats_from_its_menu_and_both_panels_get_a_title_bar(app):
    app.open("demo")
    bar, docks = dock_tabs(app)["Perturb"], app.window.layouts.docks
    for other in ("Scribble", "Model"):
        docks[other].close()
    app.settle()
    point = bar.tabRect(1).center()
    QApplication.sendEvent(
        bar, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, bar.mapToGlobal(point))
    )
    menu = QApplication.activePopupWidget()
    app.click(menu, menu.actionGeometry(menu.actions()[0]).center())
    assert docks["Edit"].isFloating()
    assert [docks[name].titleBarWidget() for name in ("Edit", "Perturb")] == [None, None]
    app.command("Reset the layout")
    assert not docks["Edit"].isFloating()
    assert docks["Edit"].titleBarWidget()


def test_the_review_layout_comes_back_as_it_was(app):
    app.open("demo")
    size = app.viewer.size()
    for commands in (["Analyse layout"], ["Images only", "Analyse layout"], ["Images only"]):
        for title in commands:
            app.command(title)
            assert app.viewer.geometry().right() == app.window.width() - 1
            assert app.window.layouts.docks["History"].isVisible() == (title == "Analyse layout")
        app.command("Review layout")
        app.open("demo")
        assert app.viewer.size() == size
        assert set(dock_tabs(app)) == {"Cases", "Masks", "Perturb", "Cohort"}
    app.command("Images only")
    assert not dock_tabs(app)
    app.restart()
    app.open("demo")
    assert app.viewer.size() == size
    for bar in app.window.findChildren(QTabBar):
        if bar.parent() is app.window and bar.isVisible():
            assert not bar.geometry().intersects(app.viewer.geometry())


def test_no_tab_bar_of_an_earlier_layout_stays_painted(app):
    app.open("demo")
    for title in ("Analyse layout", "Review layout", "Analyse layout"):
        app.command(title)
    bars = [own for own in app.window.findChildren(QTabBar) if own.parent() is app.window]
    in_sight = [own for own in bars if own.isVisible() and own.geometry().right() > 0]
    assert [own.tabText(0) for own in in_sight] == ["Cohort"]


def test_a_covered_gallery_is_filled_only_when_it_comes_forward(app):
    app.open("demo")
    cases = app.window.findChild(GalleryPanel).cases
    assert cases.count() == 0
    app.window.layouts.reveal("Gallery")
    app.qtbot.waitUntil(lambda: cases.count() == 120)


def test_an_image_of_one_slice_fills_the_viewer(app, tmp_path):
    app.open_arrays(tmp_path / "flat", np.ones((20, 1, 20), np.int16))
    assert [view.isVisible() for view in app.viewer.views] == [False, True, False]
    app.open_arrays(tmp_path / "deep", np.ones((20, 9, 20), np.int16))
    assert all(view.isVisible() for view in app.viewer.views)
