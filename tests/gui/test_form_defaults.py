"""A form shows what its empty fields stood for, and another analysis in words."""

import pytest
from PySide6.QtCore import Qt

from tests.gui.studying import run

TICKED, UNTICKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


def items(results, field):
    listing = results.form.fields[field].widget.listing
    return [listing.item(place) for place in range(listing.count())]


@pytest.mark.parametrize(
    ("name", "field"),
    [
        *((name, "features") for name in ("correlation", "pca", "cluster", "select", "shift")),
        *((name, "predictors") for name in ("logistic", "linear")),
        ("describe", "columns"),
        ("confounding", "confounders"),
        ("privacy", "known"),
    ],
)
def test_the_ticks_are_the_columns_used_and_one_more_adds_to_them(app, ran, name, field):
    app.open("demo")
    results = run(app, name)
    usual = results.result
    count = sum(item.checkState() == TICKED for item in items(results, field))
    assert count > 1
    assert results.form.values()[field] is None
    another = items(results, field)[count]
    another.setCheckState(TICKED)
    assert len(results.form.values()[field]) == count + 1
    another.setCheckState(UNTICKED)
    results.run()
    app.settle()
    assert len(results.result.params[field]) == count
    for title, table in usual.tables.items():
        assert results.result.tables[title].equals(table)


def test_a_choice_of_the_user_does_not_come_back_as_the_usual_one(app, ran, table):
    app.open(table)
    results = run(app, "describe", columns=["age"])
    items(results, "columns")[0].setCheckState(UNTICKED)
    app.workspace.columns_changed.emit()
    assert all(item.checkState() == UNTICKED for item in items(results, "columns"))


@pytest.mark.parametrize(
    ("name", "given", "field", "used"),
    [
        ("confounding", {}, "exposure", "surgical_procedure"),
        ("competing-risks", {"competing_event": "malignant"}, "event", "vital_status"),
        ("shift", {}, "by", "z_spacing"),
        ("copula", {}, "y", "pathologic_size"),
        ("cox", {"predictors": ["gender", "age_at_nephrectomy"]}, "curves_by", "gender"),
    ],
)
def test_an_empty_choice_names_the_column_that_the_run_took(app, ran, name, given, field, used):
    app.open("demo")
    results = run(app, name, **given)
    title = app.workspace.cohort.column(used).title
    assert results.form.fields[field].widget.currentText() == f"{title} (automatic)"
    assert results.form.values()[field] is None


def test_the_analysis_to_repeat_is_shown_in_words_and_kept_as_a_command(app, table):
    app.open(table)
    results, text = app.window.results, "logistic --outcome malignant --predictors size age"
    results.side.open("sensitivity", {"of": text})
    field = results.form.fields["of"].widget
    assert field.words.text().splitlines() == [
        "Logistic regression",
        "• Outcome: malignant",
        "• Predictors: size and age",
    ]
    assert field.edit.isHidden()
    assert results.form.values()["of"] == text
    field.edit.setPlainText("logistc")
    assert "Did you mean logistic?" in field.words.text()
    assert not field.edit.isHidden()
    field.edit.clear()
    assert field.words.text().startswith("By default, survival against")
    assert results.form.values()["of"] is None
