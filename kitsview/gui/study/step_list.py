"""The list of a study's steps: number, heading and time, then what was found and any warning."""

from dataclasses import dataclass
from datetime import datetime

from PySide6.QtCore import (
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QSignalBlocker,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QFont, QKeyEvent, QPainter
from PySide6.QtWidgets import (
    QApplication,
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from kitsview.analyses import registry
from kitsview.core.columns import count_of
from kitsview.gui.panels.run import Run
from kitsview.gui.theme import current_theme
from kitsview.gui.widgets import tip
from kitsview.study.step import StudyStep

_MARGIN = 4
_WARNING_SERIES = 1
_CHARACTERS_FOR_TIME = 26
Index = QModelIndex | QPersistentModelIndex


@dataclass(frozen=True)
class Line:
    step: StudyStep | Run
    title: str
    found: str
    when: str = ""
    warning: str = ""
    details: str = ""

    @classmethod
    def of_step(cls, step: StudyStep, reasons: list[str]) -> "Line":
        rows = "" if step.patients is None else f", on {count_of(step.patients, 'row')}"
        details = [
            step.words[1],
            "Left out of the report." * (step.reported == ()),
            f"{step.title}, run {_local(step.when, '%Y-%m-%d %H:%M')}{rows}.",
        ]
        is_today = _local(step.when, "%x") == f"{datetime.now().astimezone():%x}"
        when = _local(step.when, "%H:%M" if is_today else "%d %b")
        title, more = f"{step.number}. {step.heading}", "\n".join(filter(None, details))
        return cls(step, title, step.summary, when, " ".join(reasons), more)

    @classmethod
    def of_unsaved(cls, run: Run) -> "Line":
        title = f"{run.number}. " * bool(run.number) + registry.find(run.result.analysis).title
        return cls(run, title, run.result.summary, warning="Not saved yet.")

    @property
    def key(self) -> int | Run:
        return self.step.number or self.step  # type: ignore[return-value]

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [self.title, self.found, self.warning, self.details]))


class StepList(QListWidget):
    chosen = Signal(object)
    removal_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self.setAccessibleName("Steps")
        self.setItemDelegate(_LinePainter(self))
        self.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setMinimumSize(60, 40)
        self.itemClicked.connect(self._take_click)

    def show_lines(self, lines: list[Line]) -> None:
        """What was selected stays so, and the list stays where it is scrolled to."""
        if lines == self.lines:
            return
        selected = {line.key for line in self.selected()}
        current = self.lines[self.currentRow()].key if self.currentRow() >= 0 else None
        scrolled = self.verticalScrollBar().value()
        with QSignalBlocker(self):
            self.clear()  # first, because Qt may still ask for the old lines' sizes
            self.lines = lines
            for line in lines:
                QListWidgetItem(line.text, self).setToolTip(tip(line.text))
            self.setCurrentRow(self._row_of(current))
            for row, line in enumerate(lines):
                self.item(row).setSelected(line.key in selected)
        self.doItemsLayout()
        self.verticalScrollBar().setValue(scrolled)

    def selected(self) -> list[Line]:
        return [self.lines[row] for row in sorted(map(self.row, self.selectedItems()))]

    def point_at(self, key: int | Run | None) -> None:
        self.clearSelection()
        if (row := self._row_of(key)) >= 0:
            self.setCurrentRow(row)
            self.item(row).setSelected(True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentRow() >= 0:
            self.chosen.emit(self.lines[self.currentRow()].step)
        elif event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.removal_wanted.emit()
        else:
            super().keyPressEvent(event)

    def _row_of(self, key: int | Run | None) -> int:
        return next((row for row, line in enumerate(self.lines) if line.key == key), -1)

    def _take_click(self, item: QListWidgetItem) -> None:
        """With Ctrl or Shift it only selects."""
        if len(self.selectedItems()) == 1 and not QApplication.keyboardModifiers():
            self.chosen.emit(self.lines[self.row(item)].step)


class _LinePainter(QStyledItemDelegate):
    def __init__(self, steps: StepList) -> None:
        super().__init__(steps)
        self._steps = steps

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        count = 3 if self._steps.lines[index.row()].warning else 2
        return QSize(1, count * option.fontMetrics.height() + 2 * _MARGIN)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        line, theme, metrics = self._steps.lines[index.row()], current_theme(), option.fontMetrics
        is_selected = bool(option.state & QStyle.StateFlag.State_Selected)
        muted = theme.text if is_selected else theme.muted
        painter.save()
        if is_selected:
            painter.fillRect(option.rect, QColor(theme.selection))
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.setPen(QColor(theme.accent))
            painter.drawRect(option.rect.adjusted(0, 0, -1, -1))
        inner = option.rect.adjusted(_MARGIN + 2, _MARGIN, -_MARGIN, 0)

        def write(place: int, text: str, color: str, less: int = 0) -> None:
            top = inner.top() + place * metrics.height()
            box = QRect(inner.left(), top, inner.width() - less, metrics.height())
            text = " ".join(text.split())
            painter.setPen(QColor(color))
            painter.drawText(
                box,
                painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, box.width()),
            )

        has_room = inner.width() > _CHARACTERS_FOR_TIME * metrics.horizontalAdvance("n")
        when = line.when * has_room
        write(1, line.found, muted)
        painter.drawText(inner, Qt.AlignmentFlag.AlignRight, when)
        if line.warning:
            write(2, f"⚠ {line.warning}", theme.color(_WARNING_SERIES))
        heavy = QFont(option.font)
        heavy.setWeight(QFont.Weight.DemiBold)
        painter.setFont(heavy)
        write(0, line.title, theme.text, metrics.horizontalAdvance(f" {when}"))
        painter.restore()


def _local(when: str, style: str) -> str:
    try:
        return datetime.fromisoformat(when).astimezone().strftime(style)
    except (ValueError, OverflowError, OSError):
        return ""
