"""Small pieces that every panel uses. Users' text is always shown as plain text."""

import html
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QBuffer, Qt
from PySide6.QtGui import QColor, QIcon, QImage, QPixmap, QWheelEvent
from PySide6.QtWidgets import (
    QApplication,
    QBoxLayout,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from kitsview.core.atomic import atomic_path
from kitsview.core.errors import InputError

Widget = TypeVar("Widget", bound=QWidget)

_NOTICE_CHARACTERS = 700


def having(widget: Widget, **properties: object) -> Widget:
    """Set Qt properties by name. PySide's constructors take them too, but its type stubs do not."""
    for name, value in properties.items():
        if not widget.setProperty(name, value):
            raise AttributeError(f"{type(widget).__name__} has no property {name}")
    return widget


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """`role` is "muted" or "heading"."""
    widget = QLabel(text)
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setProperty("role", role)
    widget.setWordWrap(wrap)
    if wrap:
        widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return widget


def tip(text: str) -> str:
    """A tooltip that wraps, and in which nothing is markup."""
    return f"<p>{html.escape(text)}</p>".replace("\n", "<br>") if text else ""


def button(text: str, clicked: Callable[[], object], hint: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setToolTip(tip(hint))
    widget.clicked.connect(lambda: clicked())
    return widget


def lines(text: str, placeholder: str, count: int = 5) -> QPlainTextEdit:
    widget = having(QPlainTextEdit(text), placeholderText=placeholder, tabChangesFocus=True)
    widget.setFixedHeight(widget.fontMetrics().lineSpacing() * count + 12)
    return widget


class SteadyCombo(QComboBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scrolling a form must not change the choices that pass under the pointer."""
        event.ignore()

    def showPopup(self) -> None:
        """The list is measured only now, since most are never opened."""
        longest = max(map(self.itemText, range(self.count())), key=len, default="")
        width = max(self.view().sizeHintForColumn(0), self.fontMetrics().horizontalAdvance(longest))
        self.view().setMinimumWidth(min(width + 30, 700))
        super().showPopup()


def combo(
    items: Iterable[tuple[str, object]] = (), characters: int = 8, parent: QWidget | None = None
) -> QComboBox:
    """Of (text, value) pairs. Long entries widen the list, not the box.

    Moving it to its parent later styles its eight parts afresh, which takes longer than making it.
    """
    widget = SteadyCombo(parent)
    widget.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    widget.setMinimumContentsLength(characters)
    widget.setMaxVisibleItems(20)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click leaves the keys with the view
    widget.view().setProperty("uniformItemSizes", True)  # or each restyling measures every entry
    fill_combo(widget, items)
    return widget


def fill_combo(
    widget: QComboBox, items: Iterable[tuple[str, object]], value: object = None
) -> None:
    """Replace the entries and choose `value`, without a signal."""
    blocked = widget.blockSignals(True)
    widget.clear()
    for text, data in items:
        widget.addItem(text, data)
    widget.setCurrentIndex(max(widget.findData(value), 0))
    widget.blockSignals(blocked)


def swatch(color: str) -> QIcon:
    pixmap = QPixmap(12, 12)
    pixmap.fill(QColor(color))
    return QIcon(pixmap)


def picture_of(widget: QWidget, scale: float) -> QImage:
    picture = QImage(widget.size() * scale, QImage.Format.Format_RGB32)
    picture.setDevicePixelRatio(scale)
    widget.render(picture)
    picture.setDevicePixelRatio(1)
    return picture


def save_picture(picture: QImage, path: Path) -> None:
    encoded = QBuffer()  # Qt would not say why a file cannot be written
    if not picture.save(encoded, path.suffix[1:]):  # type: ignore[call-overload]
        raise InputError("The picture cannot be saved.", "End its name with .png.", path)
    with atomic_path(path) as scratch:
        scratch.write_bytes(encoded.data().data())


def row(*items: QWidget | QLayout | None, margin: int = 0) -> QBoxLayout:
    """Side by side; None is a stretch."""
    return _fill(QHBoxLayout(), items, margin)


def column(*items: QWidget | QLayout | None, margin: int = 0) -> QBoxLayout:
    return _fill(QVBoxLayout(), items, margin)


def holding(layout: QLayout, parent: QWidget | None = None) -> QWidget:
    widget = QWidget(parent)
    widget.setLayout(layout)
    return widget


def scrolling(content: QWidget, parent: QWidget | None = None) -> QScrollArea:
    area = QScrollArea(parent)
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return area


def _fill(layout: QBoxLayout, items: Iterable[QWidget | QLayout | None], margin: int) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(6)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout


class Notice(QFrame):
    """A message shown in place, which blocks nothing. It hides while it has none."""

    def __init__(self) -> None:
        super().__init__()
        self.message = label(wrap=True)
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._details = ""
        self._copy = button("Copy details", lambda: QApplication.clipboard().setText(self._details))
        close = QToolButton()
        close.setText("×")
        close.setToolTip("Dismiss")
        close.setAutoRaise(True)
        close.clicked.connect(self.clear)
        layout = row(self.message, self._copy, close, margin=6)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.hide()

    def clear(self) -> None:
        self.tell("")

    def tell(self, text: str, details: str = "") -> None:
        """With details, it is shown as a problem."""
        cut = "…" if len(text) > _NOTICE_CHARACTERS else ""
        self.message.setText(text[:_NOTICE_CHARACTERS] + cut)
        self._details = details
        self._copy.setVisible(bool(details))
        self.setProperty("role", "problem" if details else "notice")
        self.style().polish(self)
        self.setVisible(bool(text))

    def show_error(self, error: BaseException) -> None:
        if isinstance(error, InputError):
            self.tell(str(error), str(error))
        else:
            last_line = (str(error).strip().splitlines() or [type(error).__name__])[-1]
            details = "".join(traceback.format_exception(error))
            self.tell(f"kitsview met a fault of its own: {last_line}", details)
