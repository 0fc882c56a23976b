"""A new column from others, previewed as it is described."""

import re
from dataclasses import replace
from functools import partial

import pandas as pd
from PySide6.QtWidgets import QLineEdit, QWidget

from kitsview.cohort import derived, editing
from kitsview.cohort.browsing import summary_of
from kitsview.cohort.derived import Derived
from kitsview.cohort.filters import typed_number
from kitsview.cohort.formula import quoted
from kitsview.cohort.query import Sheet
from kitsview.core.columns import Column
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.gui.data.browser import Browser
from kitsview.gui.data.dialog import CohortDialog, form
from kitsview.gui.panels.table_view import TableView
from kitsview.gui.widgets import button, combo, fill_combo, holding, label, row

_RECIPES = {
    "log": ("Natural logarithm", "Of", ""),
    "ratio": ("Ratio", "Of", "Divided by"),
    "cuts": ("Groups at cut points", "Of", ""),
    "days": ("Days between dates", "From", "To"),
    "formula": ("Formula", "Insert a column", ""),
}
_Preview = tuple[Derived, pd.DataFrame, list[Column], str]


class DeriveDialog(CohortDialog):
    def __init__(self, parent: QWidget, browser: Browser, start: str) -> None:
        super().__init__(parent, browser, "Derive a column", "Add the column")
        self._start, self._ready = start, Derived("", "")
        self.recipe = combo((titles[0], key) for key, titles in _RECIPES.items())
        self.first, self.second, self.existing = combo(), combo(), combo()
        self.cuts = QLineEdit(placeholderText="Such as: 4; 7; 10")
        self.formula = QLineEdit(placeholderText='Such as: age >= 65 and sex == "male"')
        self.name, self.unit = QLineEdit(), QLineEdit()
        self.preview, self.summary = TableView(), label(role="muted", wrap=True)
        self.preview.setFixedHeight(170)
        self.remove = button("Remove", self._remove)
        self._made = holding(row(label("Derived so far"), self.existing, self.remove))
        self._form = form(
            *(("Kind", self.recipe), ("Formula", self.formula), ("Of", self.first)),
            *(("To", self.second), ("Cut points", self.cuts)),
            *(("Name", self.name), ("Unit", self.unit)),
        )
        self.existing.setMinimumContentsLength(36)
        self.lay_out(self._form, self.preview, self.summary, None, self._made)
        self.recipe.currentIndexChanged.connect(self._take_recipe)
        self.first.activated.connect(self._insert)
        for box in (self.first, self.second):
            box.currentIndexChanged.connect(self._refresh)
        for field in (self.cuts, self.formula, self.name, self.unit):
            field.textChanged.connect(self._refresh)
        browser.changed.connect(self._take_recipe)
        self._take_recipe()

    def act(self) -> None:
        made, browser = self._ready, self.browser

        def added() -> None:
            browser.choose(browser.choice.leading([made.name]))
            self.workspace.news.emit(f"“{made.label or made.name}” is now the first column.")
            self.accept()

        self.edit(
            f"Adding {made.name}", lambda cohort, c: editing.add_derived(cohort, made, c), added
        )

    def _take_recipe(self) -> None:
        if not self.browser.selection:
            return
        key, sheet = self.recipe.currentData(), self.browser.sheet
        kinds = sheet.table.dtypes.map(lambda dtype: dtype.kind).to_dict()
        wanted = "M" if key == "days" else "iuf"
        order = self.browser.choice.order(sheet)
        names = [name for name in order if key == "formula" or kinds[name] in wanted]
        entries = self.column_entries(names)
        fill_combo(self.first, entries, self.first.currentData() or self._start)
        other = self.second.currentData()
        if other not in names or other == self.first.currentData():
            other = next((name for name in names if name != self.first.currentData()), None)
        fill_combo(self.second, entries, other)
        for box, title in zip((self.first, self.second), _RECIPES[key][1:], strict=True):
            self._form.labelForField(box).setProperty("text", title)
            self._form.setRowVisible(box, bool(title))
        self._form.setRowVisible(self.cuts, key == "cuts")
        self._form.setRowVisible(self.formula, key == "formula")
        made = editing.additions_of(sheet.cohort).derived
        fill_combo(self.existing, [(f"{own.name} = {own.formula}", own.name) for own in made])
        self._made.setVisible(bool(made))
        self._refresh()

    def _insert(self) -> None:
        if self.recipe.currentData() == "formula":
            self.formula.insert(quoted(self.first.currentData()))
            self.formula.setFocus()

    def _recipe(self) -> Derived:
        key, a, b = (box.currentData() for box in (self.recipe, self.first, self.second))
        if key == "formula":
            if not self.formula.text().strip():
                raise InputError("Type a formula.", "Insert columns from the list.")
            return Derived("derived", self.formula.text().strip())
        if a is None:
            kind = "dates" if key == "days" else "numbers"
            raise InputError(f"This cohort has no column of {kind}.", "Choose another kind.")
        first, second = (self.browser.sheet.columns[name] for name in (a, b))
        if key == "log":
            return replace(derived.log_of(a), label=f"Log of {first.title}")
        if key == "ratio":
            return replace(derived.ratio_of(a, b), label=f"{first.title} / {second.title}")
        if key == "days":
            return replace(derived.days_between(a, b), label=f"{first.label} to {second.label}")
        numbers = map(typed_number, re.split(r"[;\s]+|,\s", self.cuts.text().rstrip(", ")))
        if not (cuts := [number for number in numbers if number is not None]):
            raise InputError("Type the cut points.", "Put a semicolon between them.")
        groups = derived.groups_of(a, cuts)
        return replace(groups, label=f"{first.label}, grouped", unit=first.unit)

    def _refresh(self) -> None:
        self.go.setEnabled(False)
        self.stop("preview")
        try:
            made = self._recipe()
        except InputError as error:
            self.name.setPlaceholderText("")
            self._refuse(error)
            return
        self.name.setPlaceholderText(made.name)
        self.unit.setPlaceholderText(made.unit)
        if name := self.name.text().strip():
            made = replace(made, name=name, label="")
        made = replace(made, unit=self.unit.text().strip() or made.unit)
        work = partial(_preview, self.browser.sheet, made)
        self.start("preview", "", work, self._show, self._refuse)

    def _refuse(self, error: Exception) -> None:
        self.preview.show_table(pd.DataFrame(), [])
        self.summary.clear()
        self.show_error(error)

    def _show(self, preview: _Preview) -> None:
        self._ready, table, columns, summary = preview
        self.preview.show_table(table, columns)
        self.summary.setText(summary)
        self.notice.clear()
        self.go.setEnabled(True)

    def _remove(self) -> None:
        name = self.existing.currentData()
        self.edit(f"Removing {name}", lambda cohort, _: editing.remove_derived(cohort, name))


def _preview(sheet: Sheet, made: Derived, context: Context) -> _Preview:
    values = made.compute(sheet.table)
    if made.name in sheet.columns:
        raise InputError(f"There is already a column “{made.name}”.", "Choose another name.")
    entry, id_column = made.describe(sheet.columns.__getitem__), sheet.cohort.id_column
    table = sheet.table[list(dict.fromkeys([id_column, *made.inputs]))].copy()
    table.insert(1, made.name, values)
    columns = [sheet.columns.get(name, entry) for name in table.columns]
    return made, table, columns, summary_of(values, entry)
