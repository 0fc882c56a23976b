"""A list of the radiomics presets, which remembers the last one chosen."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from kitsview.gui import settings
from kitsview.gui.widgets import button, combo, fill_combo, row, tip

if TYPE_CHECKING:
    from kitsview.imaging.radiomics.preset import Preset

_REMEMBERED = "radiomics preset"


class PresetChoice(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._presets: dict[str, Preset] = {}
        self.box = combo(characters=5)
        self.box.setAccessibleName("Radiomics preset")
        self.edit = button("Edit…", self._edit, "Change, import or save a preset")
        self.edit.setFixedWidth(self.fontMetrics().horizontalAdvance("Edit…") + 20)
        layout = row(self.box, self.edit)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.box.activated.connect(self._take_choice)
        self.reload()

    @property
    def preset(self) -> "Preset":
        return self._presets[self.box.currentData()]

    def reload(self, name: str = "") -> None:
        from kitsview.cohort.presets import saved_presets, shipped_presets

        self._presets = {own.name: own for own in (*shipped_presets(), *saved_presets())}
        chosen = name or settings.recall(_REMEMBERED, "")
        fill_combo(self.box, ((own, own) for own in self._presets), chosen)
        self._describe()

    def _describe(self) -> None:
        self.box.setToolTip(tip(f"The preset, with {self.preset.in_words()}."))

    def _take_choice(self) -> None:
        settings.remember(_REMEMBERED, self.preset.name)
        self._describe()
        self.changed.emit()

    def _edit(self) -> None:
        from kitsview.gui.radiomics.preset_editor import PresetEditor

        editor = PresetEditor(self, self.preset)
        editor.saved.connect(self._take_saved)
        editor.open()

    def _take_saved(self, name: str) -> None:
        for choice in self.window().findChildren(PresetChoice):
            choice.reload(name if choice is self else "")
        self._take_choice()
