"""The import dialog's patterns and label names."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog, QComboBox, QLineEdit, QToolButton, QWidget

from kitsview.cohort.layouts.pairing import Patterns
from kitsview.cohort.tables.naming import distinct_names
from kitsview.gui.theme import THEMES
from kitsview.gui.widgets import column, combo, holding, label, row, scrolling, swatch
from kitsview.imaging.labels import Label

_EXAMPLES = {"image": "{case}/ct*.nii.gz", "mask": "{case}/mask.nii.gz"}
_ROWS_IN_SIGHT, _MOST_LABELS = 4, 128


class PatternRows(QWidget):
    """A line for each image or mask of a case, with an empty one for another."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[tuple[QComboBox, QLineEdit, QLineEdit]] = []
        self._area = scrolling(QWidget())
        self.setLayout(column(self._area))
        self.show_patterns(Patterns({}, {}))

    def show_patterns(self, patterns: Patterns) -> None:
        self.rows, self._lines = [], column(None)
        self._area.setWidget(holding(self._lines))
        for role, named in (("image", patterns.images), ("mask", patterns.masks)):
            for name, pattern in named.items() or [("", "")]:
                self._add(role, "" if name == role else name, pattern)
        self._edited()

    def patterns(self) -> Patterns:
        def named(role: str) -> dict[str, str]:
            own = [r for r in self.rows if r[0].currentData() == role and r[2].text().strip()]
            names = distinct_names(name.text().strip() or role for _, name, _ in own)
            return dict(zip(names, (pattern.text() for *_, pattern in own), strict=True))

        return Patterns(named("image"), named("mask"))

    def _add(self, role: str, name: str, pattern: str) -> None:
        kind = combo([("Image", "image"), ("Mask", "mask")], 5)
        kind.setCurrentIndex(kind.findData(role))
        fields = (
            QLineEdit(name, placeholderText="Name (optional)"),
            QLineEdit(pattern, placeholderText=f"Such as {_EXAMPLES[role]}"),
        )
        fields[0].setMaximumWidth(130)
        self._lines.insertLayout(len(self.rows), row(kind, *fields))
        self.rows.append((kind, *fields))
        kind.currentIndexChanged.connect(self._edited)
        for field in fields:
            field.textChanged.connect(self._edited)
        height = kind.sizeHint().height() + self._lines.spacing()
        self._area.setFixedHeight(min(len(self.rows), _ROWS_IN_SIGHT) * height + 2)

    def _edited(self) -> None:
        if all(pattern.text() for *_, pattern in self.rows):
            self._add("image", "", "")
        self.changed.emit()


class LabelNames(QWidget):
    """What the user has typed for a label is kept while the patterns change."""

    def __init__(self) -> None:
        super().__init__()
        self.names: dict[int, QLineEdit] = {}
        self.colours: dict[int, str] = {}
        self.pickers: dict[int, QToolButton] = {}
        self._rows: dict[int, QWidget] = {}
        self._found: Mapping[int, Label] = {}
        self.about = label(role="muted", wrap=True)
        self._lines = column(self.about, None, margin=6)
        self.setLayout(self._lines)

    def show_labels(self, found: Mapping[int, Label], about: str) -> None:
        self._found = dict(list(found.items())[:_MOST_LABELS])
        hint = " Name them kidney and tumour to get the columns and defaults for those."
        self.about.setText(about + hint * bool(found))
        for value, own in self._found.items():
            if value not in self._rows:
                self._add(value, own)
        for value, line in self._rows.items():
            line.setVisible(value in self._found)

    def labels(self) -> dict[int, Label]:
        """Empty if nothing was changed, so that each file keeps the names that it holds."""
        named = {
            value: Label(
                self.names[value].text().strip() or own.name, self.colours.get(value, own.color)
            )
            for value, own in self._found.items()
        }
        return {} if named == self._found else named

    def _add(self, value: int, own: Label) -> None:
        name = self.names[value] = QLineEdit(placeholderText=own.name)
        name.setAccessibleName(f"Name of label {value}")
        picker = self.pickers[value] = QToolButton()
        picker.setToolTip("Choose its colour")
        colour = own.color or THEMES["dark"].color(value - 1)
        picker.setIcon(swatch(colour))
        picker.clicked.connect(lambda: self._pick(value, self.colours.get(value, colour)))
        number = label(str(value))
        number.setMinimumWidth(30)
        self._rows[value] = holding(row(number, picker, name))
        self._lines.insertWidget(1 + sorted(self._rows).index(value), self._rows[value])

    def _pick(self, value: int, colour: str) -> None:
        dialog = QColorDialog(QColor(colour), self)
        dialog.colorSelected.connect(partial(self._take_colour, value))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _take_colour(self, value: int, colour: QColor) -> None:
        self.colours[value] = colour.name()
        self.pickers[value].setIcon(swatch(colour.name()))
