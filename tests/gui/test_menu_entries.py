"""Analyses that share a menu entry, and what their forms hand on."""

import re
from itertools import permutations

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from kitsview.analyses import registry
from kitsview.analyses.menus import MENUS, entries
from kitsview.analyses.parameters import parameters_of, resolve
from kitsview.analyses.reference import pages
from kitsview.gui.palette import CommandPalette
from kitsview.gui.panels.carrying import carried
from kitsview.gui.panels.form import Form
from tests.gui.monkey import small_table

PAIRS = [pair for entry in entries() for pair in permutations(entry.names, 2)]


def groups_of(app, name):
    (menu := app.window.menus.menu(name)).aboutToShow.emit()
    text = "\n".join("" if own.isSeparator() else own.text() for own in menu.actions())
    return [group.split("\n") for group in text.strip().split("\n\n")]


def turn_to(app, name):
    chooser = app.window.results.side.chooser
    chooser.showPopup()
    chooser.view().setCurrentIndex(chooser.model().index(chooser.findData(name), 0))
    QTest.keyClick(chooser.view(), Qt.Key.Key_Return)
    app.settle()


def test_a_menu_has_one_line_for_each_question_and_every_analysis_has_a_command(app):
    assert groups_of(app, "Survival") == [
        [
            "Kaplan–Meier…",
            "Cox and parametric regression…",
            "Competing risks…",
            "Predict survival…",
        ],
        ["Mixed, landmark and joint models…", "Tumour growth…"],
    ]
    assert max(sum(entry.menu == menu for entry in entries()) for menu in MENUS) <= 10
    titles = [command.title for command in app.window.menus.commands()]
    for name in registry.menus_by_name():
        assert titles.count(f"{registry.find(name).title}…") == 1
    assert all(titles.count(f"{entry.title}…") == 1 for entry in entries() if entry.title)


def test_the_manual_names_only_lines_that_the_menus_have(app):
    text = " ".join(" ".join(pages().values()).split()).replace("'", "’")
    named = re.findall(rf"\b({'|'.join(MENUS)}) > (.{{1,60}})", text)
    assert len(named) > 30
    for menu, words in named:
        lines = [line.rstrip("…") for group in groups_of(app, menu) for line in group]
        assert any(words.startswith(line) for line in lines), (menu, words)


def test_turning_to_another_model_keeps_the_predictors_and_runs_it(app):
    app.open("demo")
    results = app.window.results
    results.side.values["cox"] = {"predictors": ["gender", "body_mass_index"], "ties": "breslow"}
    app.command("Cox and parametric regression…")
    turn_to(app, "aft")
    assert results.result.analysis == "aft"
    assert set(results.result.params["predictors"]) == {"gender", "body_mass_index"}
    app.command("Cox regression…")
    assert (results.result.analysis, results.result.params["ties"]) == ("cox", "breslow")
    app.command("Kaplan–Meier…")
    assert results.side.chooser.isHidden()


def test_an_entry_opens_its_latest_and_the_palette_the_one_that_was_typed(app):
    app.open("demo")
    app.window.show_palette()
    palette = app.window.findChild(CommandPalette)
    QTest.keyClicks(palette.search, "noise")
    QTest.keyClick(palette.search, Qt.Key.Key_Return)
    app.settle()
    assert app.window.results.result.analysis == "noise"
    app.command("Kaplan–Meier…")
    app.command("Filters, noise and augmentation…")
    assert app.window.results.result.analysis == "noise"


def test_an_entry_offers_only_what_the_cohort_can_run(app, tmp_path):
    app.open(small_table(tmp_path / "table.csv"))
    app.command("Bayesian GLCM…")
    assert app.window.results.side.name == "bsgc-simulation"
    assert app.window.results.side.chooser.isHidden()


def test_a_lengthy_run_is_not_ended_by_the_list(app):
    app.open("demo")
    results = app.window.results
    app.command("Bayesian GLCM simulation…")
    results.run()
    results.side.chooser.setCurrentIndex(0)
    results.side.chooser.activated.emit(0)
    assert results.running
    assert results.side.name == results.side.chooser.currentData() == "bsgc-simulation"
    results.run_button.click()


def values_of(name, **given):
    return {own.name: own.default for own in parameters_of(registry.find(name).params)} | given


def test_a_field_that_shares_only_its_name_stays_behind():
    values = values_of("convolve", flip=True, plane="coronal", case="case_00003")
    taken = carried("convolve", values, "augment", {"flip": False})
    assert (taken["flip"], taken["plane"], taken["case"]) == (False, "coronal", "case_00003")
    assert carried("compare", values_of("compare"), "score", {}).get("tolerance") is None


def test_folders_of_masks_go_along_and_none_is_lost_on_the_way_back():
    one = carried("score", values_of("score", predictions=["a", "b"]), "compare", {})
    assert one["test"] == "a"
    remembered = {"predictions": ["a", "b"]}
    for test, wanted in [("b", ["a", "b"]), (None, ["a", "b"]), ("c", ["a", "b", "c"])]:
        values = values_of("compare", test=test)
        assert carried("compare", values, "score", remembered)["predictions"] == wanted
        assert "others" not in carried("compare", values, "consensus", {})


def test_what_describes_a_column_goes_only_with_that_column():
    assert not carried("growth", values_of("growth", size_unit="mm3"), "growth-time", {})
    values = values_of("trajectories", values=["a", "b"], visit_times=["x", "y"])
    assert not {"marker", "visit_times"} & carried("trajectories", values, "landmark", {}).keys()
    taken = carried("trajectories", values, "joint-model", {"visit_times": ["z"]})
    assert (taken["values"], taken["visit_times"]) == (["a", "b"], ["x", "y"])


@pytest.mark.parametrize(("old", "new"), PAIRS)
def test_an_untouched_form_changes_no_default_of_the_next(qtbot, demo, old, new):
    def filled(name, values):
        qtbot.addWidget(form := Form(registry.find(name), demo, None, values))
        return form.values()

    def resolved(values):
        analysis = registry.find(new)
        return resolve(analysis.params, demo, {**values, **analysis.preset(demo)})

    assert resolved(filled(new, carried(old, filled(old, {}), new, {}))) == resolved(
        filled(new, {})
    )
