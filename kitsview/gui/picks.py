"""The patients that a lasso has selected, who show in the table, the gallery and every plot."""

from collections.abc import Iterable

from PySide6.QtCore import QObject, Signal


class Picks(QObject):
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.cases: frozenset[str] = frozenset()

    def choose(self, cases: Iterable[str] = (), adding: bool = False) -> None:
        chosen = self.cases.union(cases) if adding else frozenset(cases)
        if chosen != self.cases:
            self.cases = chosen
            self.changed.emit()
