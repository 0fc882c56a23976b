import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import QApplication, QLabel, QMenu, QPushButton, QToolTip

from kitsview.core.figures import Axis, Bars, Figure, HeatMap, Panel
from kitsview.gui.data.picks_bar import PicksBar
from kitsview.gui.plots.figure_view import FigureView
from tests.gui.driver import pixels
from tests.masks import cube, save


@pytest.fixture
def scatter(app, tmp_path):
    """Twenty patients on a diagonal, in two alternating groups."""
    lines = [f"P{n:02},{n},{2 * n},{'ab'[n % 2]}" for n in range(20)]
    (tmp_path / "table.csv").write_text("\n".join(["id,size,weight,<b>site", *lines]))
    app.open(tmp_path / "table.csv")
    app.command("Scatter plot…")
    return app.window.results


def place(view, x, y):
    pixels(view)  # pyqtgraph settles its ranges as it paints
    return view.mapFromScene(view.plots[0].vb.mapViewToScene(QPointF(x, y)))


def lasso(app, view, left, bottom, right, top, **options):
    corners = ((left, bottom), (right, bottom), (right, top), (left, top))
    app.drag(view.viewport(), *(place(view, *corner) for corner in corners), **options)


def test_a_lasso_shows_in_the_table_and_becomes_a_filter(app, scatter):
    view, picks = scatter.view.figures.view, app.workspace.picks
    lasso(app, view, 2.5, 3, 5.5, 13)
    lasso(app, view, 9.5, 17, 10.5, 23, modifier=Qt.KeyboardModifier.ShiftModifier)
    assert picks.cases == {"P03", "P04", "P05", "P10"}
    assert [row for row in range(20) if app.window.cohort.table.source.is_picked(row)] == [
        3,
        4,
        5,
        10,
    ]
    app.click(app.window.findChild(PicksBar).keep)
    assert app.workspace.selected().record["id"].tolist() == ["P03", "P04", "P05", "P10"]


def test_a_hover_stays_while_the_pointer_rests(app, scatter):
    view = scatter.view.figures.view
    point = place(view, 4, 8)
    app.qtbot.mouseMove(view.viewport(), point + QPoint(1, 0))
    app.qtbot.mouseMove(view.viewport(), point)
    assert "P04" in QToolTip.text()
    resting = QHelpEvent(QEvent.Type.ToolTip, point, view.viewport().mapToGlobal(point))
    QApplication.sendEvent(view.viewport(), resting)
    app.qtbot.wait(400)  # Qt hides a tip after 300 ms
    assert QToolTip.isVisible()
    QToolTip.hideText()


def test_a_pinned_result_shares_the_selection(app, scatter):
    app.click(scatter.pin_button)
    app.click(scatter.run_button)
    view, pinned = scatter.view.figures.view, scatter.pinned[0].figures.view

    def brightness(n):
        point = place(pinned, n, 2 * n)
        return pixels(pinned)[point.y(), point.x()].sum()

    assert brightness(4) == pytest.approx(brightness(12), abs=10)
    lasso(app, view, 2.5, 3, 5.5, 13)
    assert brightness(4) > brightness(12) + 150


def test_hover_names_the_patient_and_colours_follow_a_column_into_the_file(app, scatter, tmp_path):
    panel = scatter.view.figures
    panel.color.setCurrentIndex(panel.color.findData("<b>site"))
    panel.color.activated.emit(0)
    app.settle()
    assert (
        panel.view.found_at(QPointF(place(panel.view, 7, 14)))[1] == "P07\nb\nsize: 7\nweight: 14"
    )
    drawn = pixels(panel.view)
    even, odd, other_even = (
        drawn[p.y(), p.x()] for p in (place(panel.view, n, 2 * n) for n in (6, 7, 8))
    )
    assert np.abs(even - other_even).sum() < 20 < np.abs(even - odd).sum()
    panel.save(tmp_path / "figure.svg")
    app.settle()
    assert "&lt;b&gt;site" in (tmp_path / "figure.svg").read_text("utf-8")


def test_the_wheel_zooms_and_a_double_click_resets(app, scatter):
    view = scatter.view.figures.view
    before = place(view, 2, 4)
    app.wheel(view.viewport(), 3, place(view, 10, 20))
    assert (place(view, 2, 4) - before).manhattanLength() > 30
    app.qtbot.mouseDClick(view.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(150, 40))
    assert (place(view, 2, 4) - before).manhattanLength() <= 2


def shown(app, mark):
    view = FigureView(Figure("f", "F", [Panel(Axis("x"), Axis("y"), [mark])]))
    app.qtbot.addWidget(view)
    view.resize(500, 400)
    view.show()
    view.cases_picked.connect(app.workspace.picks.choose)
    return view


def test_a_bar_selects_its_patients(app):
    view = shown(app, Bars([0, 1], [2, 3], cases=[["a", "b"], ["c", "d", "e"]]))
    app.click(view.viewport(), place(view, 1, 1))
    assert app.workspace.picks.cases == {"c", "d", "e"}


def test_a_heat_map_has_its_first_row_at_the_top(app):
    values = [[0, 0], [0, 0], [0, 1]]
    view = shown(
        app, HeatMap(values, "Value", (0, 1), rows=list("abc"), columns=["u", "v"], cases="rows")
    )
    point = place(view, 1, -2)
    assert pixels(view)[point.y(), point.x()].tolist() == [0xFD, 0xE7, 0x25]
    assert view.found_at(QPointF(point))[1:] == ("c\nv\nValue: 1", ["c"])
    lasso(app, view, 0.2, -1.4, 0.4, 0.4)
    assert app.workspace.picks.cases == {"a", "b"}


def test_only_run_saves_clusters_and_the_column_can_be_removed(app, scatter):
    app.command("Clusters…")
    fields = scatter.form.fields
    fields["k"].widget.setText("2")
    fields["save_as"].widget.setText("kind")
    app.command("Clusters…")
    assert "kind" not in app.workspace.cohort.record
    scatter.form.fields["save_as"].widget.setText("kind")
    app.click(scatter.run_button)
    assert app.workspace.cohort.record["kind"].nunique() == 2
    assert scatter.form.values()["save_as"] is None
    assert app.window.cohort.browser.names[1] == "kind"

    app.window.cohort.table.menu_requested.emit("kind", QPoint())
    menu = app.window.cohort.findChildren(QMenu)[-1]
    remove = next(own for own in menu.actions() if own.text() == "Remove this column")
    app.click(menu, menu.actionGeometry(remove).center())
    assert "kind" not in app.workspace.cohort.record


def test_an_empty_checklist_says_what_it_means(app, scatter):
    app.command("Clusters…")
    field = scatter.form.fields["features"].widget
    assert field.findChild(QLabel).isVisible()
    app.click(field.findChild(QPushButton))
    assert {"size", "weight"} <= set(scatter.form.values()["features"])
    assert not field.findChild(QLabel).isVisible()


def test_a_pinned_result_keeps_its_colours_and_the_keys_stay_near(app, scatter):
    panel = scatter.view.figures
    panel.color.setCurrentIndex(panel.color.findData("<b>site"))
    panel.color.activated.emit(0)
    app.click(scatter.pin_button)
    assert scatter.pinned[0].figures.figure.panels[0].legend == "<b>site"
    assert app.window.focusWidget() is scatter.run_button


def test_coloured_histograms_share_one_legend_below_them(app, tmp_path):
    lines = [f"P{n:02},{n * n},{n**3},{'ab'[n % 2]}" for n in range(20)]
    (tmp_path / "table.csv").write_text("\n".join(["id,size,weight,<b>site", *lines]))
    app.open(tmp_path / "table.csv")
    app.command("Describe…")
    panel = app.window.results.view.figures
    panel.color.setCurrentIndex(panel.color.findData("<b>site"))
    panel.color.activated.emit(0)
    app.settle()
    assert panel.legend.isVisible()
    assert panel.legend.text().startswith("&lt;b&gt;site")


def test_results_give_the_room_back_to_the_images(app, tmp_path):
    for number in range(4):
        save(
            tmp_path / f"case_0000{number}/segmentation.nii.gz",
            2 * cube() * (np.arange(10) < 4 + number),
        )
    app.open(tmp_path)
    before = app.viewer.height()
    app.command("Scatter plot…")
    app.click(app.window.results.pin_button)
    app.click(app.window.results.run_button)
    app.command("Review layout")
    assert app.viewer.height() == pytest.approx(before, abs=2)
