"""Live results, the Model panel and results' overlays, with mouse and keys."""

import re

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton, QTabWidget

from kitsview.core.figures import Rule
from kitsview.gui import model as model_files
from kitsview.gui.model.panel import ModelPanel
from tests.analyses.test_score import CASES, SPACING, anatomy
from tests.gui.driver import pixels
from tests.masks import diagonal, save


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    size, radical = rng.uniform(1, 9, 60).round(1), np.arange(60) % 2
    frame = pd.DataFrame(
        {
            "id": [f"P{n:02}" for n in range(60)],
            "size": size,
            "surgery": np.where(radical, "radical", "partial"),
            "malignant": size + rng.normal(0, 2, 60) > 5,
            "egfr": (80 - 20 * radical + rng.normal(0, 7, 60)).round(1),
        }
    )
    frame.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def run(app, name, **values):
    results = app.window.results
    results.side.values[name] = values
    app.window.open_analysis(name)
    app.settle()
    assert results.result, results.notice.message.text()
    return results


def place(view, plot, x, y):
    pixels(view)
    return view.mapFromScene(plot.vb.mapViewToScene(QPointF(x, y)))


def test_dragging_the_threshold_refits_nothing_and_a_cell_selects(app, table, monkeypatch):
    app.open(table)
    results = run(app, "classify", outcome="malignant", predictors=["size"], models=["logistic"])
    monkeypatch.setattr(app.window.worker, "run", pytest.fail)
    figures = results.view.figures
    figures.choice.setCurrentIndex([f.name for f in results.result.figures].index("threshold"))
    figures.choice.activated.emit(0)
    view = figures.view
    plot = view.plots[0]
    (rule,) = (mark for mark in plot.panel.marks if isinstance(mark, Rule) and mark.sets)
    middle = np.mean(plot.vb.viewRange()[1])
    app.drag(view.viewport(), *(place(view, plot, x, middle) for x in (rule.x, 0.7, 0.85)))
    threshold = results.result.params["threshold"]
    assert threshold == pytest.approx(0.85, abs=0.02)
    assert figures.figure.name == "threshold"
    assert results.view.tables["threshold"].isVisible()
    assert not results.form.fields["threshold"].widget.visibleRegion().isEmpty()
    app.click(view.viewport(), place(view, view.plots[1], 0.3, 0.3))
    picked = results.result.tables["predictions"].query("model == 'logistic'")
    picked = picked[picked["case"].isin(app.workspace.picks.cases)]
    assert len(picked) > 0
    assert picked["observed"].nunique() == 1


def test_one_more_predictor_adds_to_the_usual_ones(app, table):
    app.open(table)
    results = run(app, "classify", outcome="malignant", models=["logistic"], repeats=1)
    used, ticks = app.workspace.model.inputs, results.form.fields["predictors"].widget
    assert results.form.values()["predictors"] is None
    results.form.ask_for("predictors")
    assert ticks.listing.item(0).checkState() == Qt.CheckState.Checked
    app.workspace.columns_changed.emit()
    ticks = results.form.fields["predictors"].widget
    assert results.form.values()["predictors"] is None
    ticks.listing.item(len(used)).setCheckState(Qt.CheckState.Checked)
    assert results.form.values()["predictors"][:-1] == [own.name for own in used]
    ticks.none.click()
    assert results.form.values()["predictors"] is None


def test_a_table_that_comes_to_the_front_shows_the_latest_result(app, table):
    app.open(table)
    results = run(app, "classify", outcome="malignant", predictors=["size"], models=["logistic"])
    view, tabs = results.view, results.view.findChild(QTabWidget)
    assert len(view.tables) == 1 < tabs.count()
    for threshold in (0.3, 0.8):
        tabs.setCurrentIndex(0)
        results.form.set_number("threshold", threshold)
        app.settle()
        for place, (name, own) in enumerate(results.result.tables.items()):
            tabs.setCurrentIndex(place)
            assert view.tables[name].source.table is own


def test_every_model_is_one_click_away_and_the_live_fields_another(app, table):
    app.open(table)
    form = run(app, "classify", outcome="malignant", predictors=["size"], models=["logistic"]).form
    app.click(form.fields["models"].widget.findChild(QPushButton))
    assert len(form.values()["models"]) == 9
    app.click(form.pages, form.pages.tabRect(1).center())
    for name in ("show", "threshold", "miss_cost", "prevalence"):
        assert not form.fields[name].widget.visibleRegion().isEmpty()


def test_the_panel_gives_the_held_out_prediction_and_answers_what_if(app, table, tmp_path):
    app.open(table)
    results = run(app, "regress", outcome="egfr", predictors=["size", "surgery"], models=["linear"])
    panel = app.window.findChild(ModelPanel)
    assert panel.isVisible()
    app.workspace.open_case("P02")
    app.settle()
    held_out = results.result.tables["predictions"].query("model == 'linear' and case == 'P02'")
    recorded = panel.view.estimate.text()
    assert float(recorded.split()[0]) == pytest.approx(held_out["predicted"].mean(), abs=0.06)
    QTest.keyClick(panel.view.inputs.editors["surgery"], Qt.Key.Key_Down)
    app.settle()
    changed = panel.view.changed.text()
    assert float(changed.split()[2]) - float(recorded.split()[0]) == pytest.approx(-20, abs=5)
    assert "association" in changed
    app.click(panel.view.inputs.reset)
    assert "If changed" not in panel.view.changed.text()

    model_files.save_model(app.workspace, tmp_path / "egfr.kvmodel")
    app.settle()
    app.restart()
    app.open(table)
    model_files.open_model(app.workspace, tmp_path / "egfr.kvmodel")
    app.workspace.open_case("P02")
    app.settle()
    assert app.window.findChild(ModelPanel).view.estimate.text() == recorded


def test_every_explanation_can_be_shown_after_any_with_a_colour_bar(app, table):
    app.open(table)
    run(app, "classify", outcome="malignant", predictors=["size", "egfr"], models=["logistic"])
    results = run(app, "explain")
    figures, names = results.view.figures, [own.name for own in results.result.figures]
    for place, name in enumerate(names):
        for each in (names.index("partial_dependence_2d"), place):
            figures.choice.setCurrentIndex(each)
            figures.choice.activated.emit(each)
            app.settle()
        assert figures.figure.name == name


def test_an_anchor_goes_with_its_feature_and_a_feature_with_its_model(app, table):
    app.open(table)
    quick = {"outcome": "malignant", "models": ["logistic"], "repeats": 1}
    run(app, "classify", predictors=["size", "surgery"], **quick)
    results = run(app, "explain", feature="size", anchor="4")
    QTest.keyClick(results.form.fields["feature"].widget, Qt.Key.Key_Down)
    app.settle()
    assert (results.result.params["feature"], results.result.params["anchor"]) == ("surgery", None)
    run(app, "classify", predictors=["size"], **quick)
    app.window.open_analysis("explain")
    app.settle()
    assert results.result.params["feature"] is None


def test_other_contours_give_a_range_even_where_no_label_is_named(app, tmp_path):
    rows = pd.DataFrame({"case": [f"p{n}" for n in range(12)], "weight": np.arange(12.0) + 60})
    for n, case in enumerate(rows["case"]):
        save(tmp_path / f"{case}.nii.gz", anatomy(n) * 4, diagonal(SPACING))
    rows.assign(mask=rows["case"] + ".nii.gz").to_csv(tmp_path / "manifest.csv", index=False)
    app.open(tmp_path / "manifest.csv")
    run(app, "regress", outcome="weight", predictors=["label_8_volume_cm3"], models=["linear"])
    app.workspace.open_case("p5")
    app.settle()
    view = app.window.findChild(ModelPanel).view
    QTest.keyClick(view.contour_button, Qt.Key.Key_Space)
    app.settle()
    low, high = map(float, re.search(r"give (\S+) to (\S+)", view.contour.text()).groups())
    assert low < float(view.estimate.text().split()[0]) < high
    assert "cross" not in view.contour.text()


def test_a_result_draws_on_whichever_case_is_open(app, tmp_path):
    for n, case in enumerate(CASES[:2]):
        save(tmp_path / "kits" / case / "segmentation.nii.gz", anatomy(n), diagonal(SPACING))
        save(tmp_path / "far" / f"{case}.nii.gz", anatomy(n, 3 * n), diagonal(SPACING))
    app.open(tmp_path / "kits")

    def false_positives():
        red, green, blue = pixels(app.axial)[:-60].transpose(2, 0, 1)
        return ((red > green + 60) & (blue > green + 40)).sum()

    run(app, "score", predictions=[tmp_path / "far"])
    assert false_positives() == 0
    app.command("Next case")
    assert false_positives() > 100
    app.command("Clear the overlay")
    assert false_positives() == 0

    run(app, "surface-distance", test=tmp_path / "far")
    (solid,) = (w for w in app.viewer.findChildren(object) if type(w).__name__ == "SurfaceView")
    red, _, blue = pixels(solid).transpose(2, 0, 1)
    assert min((red > blue + 40).sum(), (blue > red + 40).sum()) > 50
