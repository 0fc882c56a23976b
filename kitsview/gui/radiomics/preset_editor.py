"""A form for one radiomics preset. Values stay as typed until Settings has checked them."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QFormLayout,
    QGridLayout,
    QLineEdit,
    QPlainTextEdit,
    QWidget,
)

from kitsview.cohort import presets
from kitsview.core.columns import level_text
from kitsview.core.errors import InputError
from kitsview.gui import file_choosers
from kitsview.gui.widgets import Notice, button, column, combo, label, row, tip
from kitsview.imaging.radiomics.preset import FILTERED_BIN_COUNT, MAX_NAME, Preset

_NUMBERS = {
    "resample_mm": ("Voxel size (mm)", "Keep the grid"),
    "low": ("Lowest value kept", "Any"),
    "high": ("Highest value kept", "Any"),
    "outlier_sigma": ("Outliers beyond (SD)", "Keep all"),
    "bin_width": ("Bin width", "Use a count"),
    "lower_edge": ("Lower bin edge", "The lowest value"),
    "bin_count": ("Bin count", "Use a width"),
    "ivh_bin_width": ("IVH bin width", "No bins"),
    "ivh_bin_count": ("IVH bin count", "No bins"),
}
_SWITCHES = {
    "in_plane": "Within axial slices only",
    "anti_aliasing": "Anti-aliasing",
    "rounding": "Round to whole HU",
}
_FAMILIES = {
    "morphology": "Morphology",
    "intensity": "Intensity",
    "local": "Local intensity",
    "histogram": "Histogram",
    "ivh": "Intensity-volume",
    "texture": "Texture",
    "spatial": "Moran and Geary",
    "kidney": "Lesion and kidney",
    "phases": "Between phases",
}
_AGGREGATIONS = {
    "3D_avg": "3D, averaged",
    "3D_comb": "3D, merged",
    "2D_avg": "2D, averaged",
    "2D_comb": "2D, slice-merged",
    "2_5D_avg": "2.5D, direction-merged",
    "2_5D_comb": "2.5D, merged",
}
_FILTERS = (
    "mean:support=5",
    "log:sigma_mm=2",
    "laws:kernels=L5E5E5,pooling=max,energy_distance=7",
    "gabor:sigma_mm=5,wavelength_mm=2,gamma=1.5,pooling=mean,angle=22.5",
    "wavelet:wavelet=db3,bands=LLH,level=1,pooling=mean",
    "simoncelli:level=1",
)


class PresetEditor(QDialog):
    saved = Signal(str)
    """With the preset's name, or none once it is deleted."""

    def __init__(self, parent: QWidget, preset: Preset) -> None:
        super().__init__(parent)
        self.setWindowTitle("Radiomics preset")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._replaces = "" if presets.is_shipped(preset.name) else preset.name
        self.name = QLineEdit(maxLength=MAX_NAME)
        self.numbers = {n: QLineEdit(placeholderText=blank) for n, (_, blank) in _NUMBERS.items()}
        self.interpolator = combo(
            [("Linear", "linear"), ("Cubic spline", "cubic"), ("Nearest", "nearest")]
        )
        self.filter = combo([("", ""), *((text, text) for text in _FILTERS)])
        self.filter.setEditable(True)
        self.filter.setAccessibleName("Filter")
        self.filter.setToolTip(tip("Choose an example, and change its numbers."))
        self.boxes = {n: QCheckBox(t) for n, t in (_SWITCHES | _FAMILIES | _AGGREGATIONS).items()}
        self.differences = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.differences.setAccessibleName("How the import differs")
        self.notice = Notice()
        self.save = button("Save", self._save)
        self.delete = button("Delete", self._delete)
        importing = button(
            "Import…", self._ask_for_file, "A pyradiomics parameter file or a preset"
        )
        buttons = row(importing, self.delete, None, button("Cancel", self.reject), self.save)
        sides = row(self._form(), self._choices())
        sides.setSpacing(18)
        sides.setStretch(0, 1)
        filtering = row(label("Filter"), self.filter)
        filtering.setStretch(1, 1)
        self.setLayout(column(sides, filtering, self.differences, self.notice, buttons, margin=10))
        self.save.setDefault(True)
        self.delete.setEnabled(bool(self._replaces))
        self.differences.hide()
        self._fill(preset, self._replaces or f"My {preset.name}")
        self.filter.activated.connect(self._suit_bins_to_filter)
        for name, other in (("bin_width", "bin_count"), ("bin_count", "bin_width")):
            self.numbers[name].textEdited.connect(self.numbers[other].clear)
        self.numbers["bin_count"].textEdited.connect(self.numbers["lower_edge"].clear)
        self.resize(115 * self.fontMetrics().averageCharWidth(), 0)

    def import_file(self, path: Path) -> None:
        try:
            preset, notes = presets.read_preset(path)
        except InputError as error:
            self.notice.show_error(error)
            return
        self._fill(preset, preset.name)
        self._replaces = ""
        self.delete.setEnabled(False)
        self.notice.clear()
        lines = (f"• {note.removeprefix(f'{path.name}: ')}" for note in notes)
        self.differences.setPlainText("\n".join(lines))
        self.differences.setVisible(bool(notes))

    def _form(self) -> QFormLayout:
        form = QFormLayout()
        form.setSpacing(6)
        form.addRow("Name", self.name)
        for name, edit in self.numbers.items():
            form.addRow(_NUMBERS[name][0], edit)
            if name == "resample_mm":
                form.addRow("Interpolator", self.interpolator)
        return form

    def _choices(self) -> QGridLayout:
        grid, line = QGridLayout(), 0
        grid.setSpacing(6)
        groups = {"Resampling": _SWITCHES, "Families": _FAMILIES, "Texture": _AGGREGATIONS}
        for heading, names in groups.items():
            grid.addWidget(label(heading, "heading"), line, 0, 1, 2)
            for place, name in enumerate(names):
                grid.addWidget(self.boxes[name], line + 1 + place // 2, place % 2)
            line = grid.rowCount()
        return grid

    def _fill(self, preset: Preset, name: str) -> None:
        values = preset.to_document()["settings"]
        values["low"], values["high"] = values["range"] or (None, None)
        self.name.setText(name)
        for own, edit in self.numbers.items():
            edit.setText("" if values[own] is None else level_text(values[own]))
        self.interpolator.setCurrentIndex(self.interpolator.findData(values["interpolator"]))
        self.filter.setEditText(values["filter"] or "")
        chosen = [*values["families"], *values["aggregations"], *filter(values.get, _SWITCHES)]
        for own, box in self.boxes.items():
            box.setChecked(own in chosen)

    def _suit_bins_to_filter(self) -> None:
        """A response is not in Hounsfield units, so a CT's bins would not fit it."""
        if self.filter.currentText() and self.numbers["lower_edge"].text():
            self.numbers["bin_width"].clear()
            self.numbers["lower_edge"].clear()
            self.numbers["bin_count"].setText(str(FILTERED_BIN_COUNT))

    def _preset(self) -> Preset:
        values: dict[str, Any] = {name: self._number(name) for name in _NUMBERS}
        values["range"] = [values.pop("low"), values.pop("high")]
        values |= {name: self.boxes[name].isChecked() for name in _SWITCHES}
        for field, names in (("families", _FAMILIES), ("aggregations", _AGGREGATIONS)):
            values[field] = [name for name in names if self.boxes[name].isChecked()]
        values["interpolator"] = self.interpolator.currentData()
        values["filter"] = self.filter.currentText()
        if values["bin_width"] is None and values["bin_count"] is None:
            raise InputError("The preset has no bins.", "Give a bin width or a bin count.")
        return Preset.from_settings(self.name.text().strip(), values)

    def _number(self, name: str) -> float | None:
        text = self.numbers[name].text().strip()
        try:
            return float(text.replace("−", "-")) if text else None
        except ValueError:
            cause = f"“{_NUMBERS[name][0]}” cannot be {text}."
            raise InputError(cause, "Give a number such as 2.5, or leave it empty.") from None

    def _save(self) -> None:
        try:
            preset = self._preset()
            if preset.name.casefold() != self._replaces.casefold() and presets.is_saved(
                preset.name
            ):
                raise InputError(f"There is already a preset “{preset.name}”.", "Rename this one.")
            presets.save_preset(preset)
        except InputError as error:
            self.notice.tell(str(error))
        else:
            self.saved.emit(preset.name)
            self.accept()

    def _delete(self) -> None:
        if not self.notice.message.text().startswith(question := f"Delete “{self._replaces}”?"):
            self.notice.tell(f"{question} Press Delete again. Extracted columns keep its settings.")
            return
        try:
            presets.delete_preset(self._replaces)
        except InputError as error:
            self.notice.show_error(error)
        else:
            self.saved.emit("")
            self.accept()

    def _ask_for_file(self) -> None:
        if path := file_choosers.choose_file(
            self, "Import a pyradiomics parameter file or a preset"
        ):
            self.import_file(path)
