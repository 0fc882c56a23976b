"""Each column's label, unit, type and role, and when it becomes known."""

from dataclasses import replace
from typing import get_args

from PySide6.QtWidgets import QLineEdit, QWidget

from kitsview.cohort import editing
from kitsview.cohort.cohort import kind_of
from kitsview.core.columns import Column, Kind, Role, Stage
from kitsview.gui.data.browser import Browser
from kitsview.gui.data.column_list import ColumnList
from kitsview.gui.data.dialog import CohortDialog, form
from kitsview.gui.widgets import button, column, combo, fill_combo, label, row

_KINDS = {"boolean": "Yes or no"}
_ROLES = {"time": "Follow-up time", "id": "Identifier"}
_EXAMPLES = 6


class DictionaryEditor(CohortDialog):
    def __init__(self, parent: QWidget, browser: Browser, name: str) -> None:
        super().__init__(parent, browser, "Data dictionary", "Save")
        self.dismiss.setText("Close")
        self._name, self._entry = name, browser.sheet.columns[name]
        self.columns = ColumnList()
        self.columns.setMinimumSize(260, 320)
        self.label, self.unit, self.description = QLineEdit(), QLineEdit(), QLineEdit()
        self.kind, self.role, self.known = combo(), combo(), combo()
        self.about = label(role="muted", wrap=True)
        self.restore = button("Restore", lambda: self._save(None), "Undo your edits of this column")
        fields = form(
            *(("Label", self.label), ("Unit", self.unit), ("Type", self.kind), ("Role", self.role)),
            *(("Known", self.known), ("Description", self.description)),
        )
        body = row(self.columns, column(fields, self.about, None, row(None, self.restore)))
        body.setSpacing(12)
        body.setStretch(1, 1)
        self.lay_out(body, letters=88)
        self.columns.list.currentItemChanged.connect(self._turn)
        browser.changed.connect(self._follow)
        self._follow()
        self._show(name)
        self.label.setFocus()

    def act(self) -> None:
        if (entry := self._edited()) != self._entry:
            self._save(entry)

    def _edited(self) -> Column:
        return replace(
            self._entry,
            label=self.label.text().strip() or self._name,
            unit=self.unit.text().strip(),
            description=self.description.text().strip(),
            kind=self.kind.currentData(),
            role=self.role.currentData(),
            known=self.known.currentData(),
        )

    def _save(self, entry: Column | None) -> None:
        name = self._name
        self.edit(
            "Saving the dictionary", lambda cohort, _: editing.describe_column(cohort, name, entry)
        )

    def _turn(self) -> None:
        """Moving on to another column saves this one."""
        item = self.columns.list.currentItem()
        if item and (name := self.columns.name_of(item)) != self._name:
            self.act()
            self._show(name)

    def _follow(self) -> None:
        if not self.browser.selection:
            return
        sheet = self.browser.sheet
        names = dict.fromkeys([*self.browser.names, *sheet.columns])
        self.columns.fill(sheet, list(names))
        if self._name not in names or sheet.columns[self._name] != self._entry:
            self._show(self._name if self._name in names else sheet.cohort.id_column)
        self.columns.list.setCurrentItem(self.columns.items[self._name])

    def _show(self, name: str) -> None:
        sheet = self.browser.sheet
        self._name, self._entry = name, (entry := sheet.columns[name])
        values = sheet.table[name]
        for field, text in (
            *((self.label, entry.label), (self.unit, entry.unit)),
            (self.description, entry.description),
        ):
            field.setText(text)
            field.setCursorPosition(0)
        found = kind_of(values, Column(name))
        for box, options, titles, unset, value in (
            (self.kind, Kind, _KINDS, f"As read ({_KINDS.get(found, found).lower()})", entry.kind),
            (self.role, Role, _ROLES, "Not stated", entry.role),
            (self.known, Stage, {}, "Not stated", entry.known),
        ):
            named = [(titles.get(each, each.capitalize()), each) for each in get_args(options)]
            fill_combo(box, [(unset, None), *named], value)
        for box in (self.kind, self.role):
            box.setEnabled(name != sheet.cohort.id_column)
        self.restore.setEnabled(name in editing.additions_of(sheet.cohort).dictionary)
        examples = ", ".join(entry.format(v)[:30] for v in values.dropna().unique()[:_EXAMPLES])
        self.about.setText(
            f"In scripts: {name}\nValues such as: {examples or 'none'}\n"
            f"Missing in {values.isna().sum():,} of {len(values):,} rows"
        )
