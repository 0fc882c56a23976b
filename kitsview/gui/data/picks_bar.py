"""Says how many patients are selected, and turns them into a filter."""

from PySide6.QtWidgets import QWidget

from kitsview.cohort.filters import Levels, Step
from kitsview.gui.data.browser import Browser
from kitsview.gui.widgets import button, label, row


class PicksBar(QWidget):
    def __init__(self, browser: Browser) -> None:
        super().__init__()
        self._browser, self._picks = browser, browser.workspace.picks
        self.count = label(role="heading")
        self.keep = button("Keep only", lambda: self._filter(False), "Filter the cohort to them")
        exclude = button("Exclude", lambda: self._filter(True), "Filter them out of the cohort")
        self.setLayout(row(self.count, self.keep, exclude, button("Clear", self._picks.choose)))
        self._picks.changed.connect(self._show_count)
        self.hide()

    def _show_count(self) -> None:
        self.count.setText(f"{len(self._picks.cases):,} selected")
        self.setVisible(bool(self._picks.cases))

    def _filter(self, exclude: bool) -> None:
        if (cohort := self._browser.workspace.cohort) is not None:
            chosen = Levels(cohort.id_column, tuple(sorted(self._picks.cases)), exclude, exclude)
            self._browser.swap_step(
                None, Step(chosen, "selected by hand" if exclude else "not selected by hand")
            )
            self._picks.choose()
