"""The steps of the rows on show with their reasons, and the subsets that are saved."""

from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QHeaderView,
    QLineEdit,
    QListWidgetItem,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from kitsview.cohort import editing
from kitsview.cohort.filters import excluding
from kitsview.cohort.measuring import name_cases
from kitsview.core.columns import count_of
from kitsview.gui.data.browser import Browser
from kitsview.gui.data.dialog import CohortDialog, form, named_list
from kitsview.gui.widgets import button, column, label, row, tip

_REASON = 2
_NAME = Qt.ItemDataRole.UserRole


class ExclusionDialog(CohortDialog):
    def __init__(self, parent: QWidget, browser: Browser, ids: list[str]) -> None:
        super().__init__(parent, browser, f"Exclude {count_of(len(ids), 'row')}", "Exclude")
        self._ids = ids
        self.reason = QLineEdit(placeholderText="Such as: motion artefact")
        hint = "Every result will give this reason. To keep the exclusion, save it as a subset."
        self.lay_out(
            label(name_cases(ids), wrap=True),
            form(("Reason", self.reason)),
            label(hint, "muted", wrap=True),
            letters=56,
        )
        self.go.setEnabled(False)
        self.reason.textChanged.connect(lambda text: self.go.setEnabled(bool(text.strip())))
        self.reason.setFocus()

    def act(self) -> None:
        step = excluding(self.browser.sheet.cohort, self._ids, self.reason.text().strip())
        self.browser.swap_step(None, step)
        self.accept()


class SubsetsDialog(CohortDialog):
    def __init__(self, parent: QWidget, browser: Browser) -> None:
        super().__init__(parent, browser, "Subsets", "Save")
        self.dismiss.setText("Close")
        self.summary = label(role="heading")
        self.steps = QTableWidget(0, 3)
        self.steps.setHorizontalHeaderLabels(["Rows are kept if", "Excluded", "Reason (type here)"])
        self.steps.verticalHeader().hide()
        self.steps.setTabKeyNavigation(False)
        self.steps.setWordWrap(False)
        for stretched in (0, _REASON):
            header = self.steps.horizontalHeader()
            header.setSectionResizeMode(stretched, QHeaderView.ResizeMode.Stretch)
        self.empty = label("No filter is set. Click under a column's title to set one.", "muted")
        self.remove_step = button("Remove the step", self._remove_step)
        self.saved = named_list("Saved subsets", 110)
        self.apply, self.delete = button("Apply", self._apply), button("Delete", self._delete)
        self.name = QLineEdit(browser.query.name, placeholderText="A name, such as adults")
        self.lay_out(
            row(self.summary, None, self.remove_step),
            *(self.steps, self.empty, label("Saved subsets", "heading")),
            row(self.saved, column(self.apply, self.delete, None)),
            form(("Save the rows on show as", self.name)),
            letters=86,
        )
        self.steps.itemChanged.connect(self._take_reason)
        self.saved.itemDoubleClicked.connect(self._apply)
        self.name.textChanged.connect(self._name_the_action)
        browser.changed.connect(self._follow)
        self._follow()
        self.name.setFocus()

    def act(self) -> None:
        assert self.browser.selection
        name, steps = self.name.text().strip(), self.browser.selection.steps_to_save
        self.edit(
            "Saving the subset",
            lambda cohort, context: editing.save_subset(cohort, name, steps, context),
            lambda: self._use(name),
        )

    def _subsets(self) -> dict:
        assert self.workspace.cohort is not None
        return editing.additions_of(self.workspace.cohort).subsets

    def _name_the_action(self) -> None:
        self.go.setText("Replace" if self.name.text().strip() in self._subsets() else "Save")

    def _follow(self) -> None:
        if not (selection := self.browser.selection):
            return
        total = count_of(len(selection.sheet.table), "row")
        search = ", after the search" * bool(selection.query.words)
        self.summary.setText(f"On show: {len(selection.rows):,} of {total}{search}")
        with QSignalBlocker(self.steps):
            self.steps.setRowCount(len(selection.counted))
            for line, step in enumerate(selection.counted):
                kept = step.filter.describe(selection.sheet.columns[step.filter.column])
                for place, text in enumerate((kept, f"{step.excluded:,}", step.reason)):
                    if not (item := self.steps.item(line, place)):
                        self.steps.setItem(line, place, item := QTableWidgetItem())
                    item.setText(text)
                    item.setToolTip(tip(text))
                    if place != _REASON:
                        item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
        self.empty.setVisible(not selection.counted)
        self.remove_step.setEnabled(bool(selection.counted))
        chosen = self._chosen() or selection.query.name
        self.saved.clear()
        for name, steps in self._subsets().items():
            excluded = sum(step.excluded or 0 for step in steps)
            text = f"{name}: {count_of(len(steps), 'step')}, {excluded:,} excluded"
            entry = QListWidgetItem(text, self.saved)
            entry.setData(_NAME, name)
            if name == chosen or self.saved.count() == 1:
                self.saved.setCurrentItem(entry)
        for control in (self.apply, self.delete):
            control.setEnabled(bool(self.saved.count()))
        self._name_the_action()

    def _chosen(self) -> str:
        item = self.saved.currentItem()
        return item.data(_NAME) if item else ""

    def _take_reason(self, item: QTableWidgetItem) -> None:
        step = self.browser.query.steps[item.row()]
        self.browser.swap_step(step, replace(step, reason=item.text().strip()))

    def _remove_step(self) -> None:
        self.browser.swap_step(self.browser.query.steps[self.steps.currentRow()], None)

    def _apply(self) -> None:
        self.name.setText(self._chosen())
        self._use(self._chosen())

    def _use(self, name: str) -> None:
        steps = self._subsets()[name]
        self.browser.ask(replace(self.browser.query, steps=steps, name=name, words=""))

    def _delete(self) -> None:
        """Its steps come on show, so that a slip can be undone by saving them again."""
        name = self._chosen()
        steps = self._subsets()[name]

        def deleted() -> None:
            if self.browser.query.name == name or not self.browser.query.steps:
                self.browser.set_steps(steps)
                self.name.setText(name)
                self.notice.tell(
                    f"“{name}” is deleted. Its steps are on show: Save brings it back."
                )

        self.edit(
            "Deleting the subset", lambda cohort, _: editing.remove_subset(cohort, name), deleted
        )
