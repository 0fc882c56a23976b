"""The bar above the views: window, and how masks are drawn."""

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QAbstractSpinBox, QDoubleSpinBox, QSlider, QToolBar

from kitsview.gui.viewer.scene import WINDOW_PRESETS, Display, Scene
from kitsview.gui.widgets import combo, label

_AUTOMATIC, _CUSTOM = "Automatic", "Custom"
_STYLES = (("Fill and outline", "both"), ("Fill", "fill"), ("Outline", "outline"))


class ViewControls(QToolBar):
    def __init__(self, scene: Scene, display: Display) -> None:
        super().__init__()
        self._scene, self._display = scene, display
        self.preset = combo(((name, name) for name in (*WINDOW_PRESETS, _AUTOMATIC)), 8)
        self.preset.setPlaceholderText(_CUSTOM)
        self.preset.setToolTip("Window preset")
        self.preset.activated.connect(lambda: self.use_preset(self.preset.currentData()))
        self.window_width = self._number_box("W ", "Window width", 0.001, "width")
        self.window_level = self._number_box("L ", "Window level", -1e9, "level")
        self.mask_style = combo(_STYLES, 11)
        self.mask_style.setToolTip("How masks are drawn")
        self.mask_style.activated.connect(lambda: display.set(style=self.mask_style.currentData()))
        self.opacity = QSlider(Qt.Orientation.Horizontal)
        self.opacity.setRange(0, 100)
        self.opacity.setFixedWidth(90)
        self.opacity.setAccessibleName("Mask opacity")
        self.opacity.valueChanged.connect(lambda percent: display.set(opacity=percent / 100))
        for widget in (self.preset, self.window_width, self.window_level):
            self.addWidget(widget)
        self.addSeparator()
        for other in (self.mask_style, label("Opacity", "muted"), self.opacity):
            self.addWidget(other)
        display.changed.connect(self._show_look)
        self._show_look()

    def use_preset(self, name: str) -> None:
        if name != _AUTOMATIC:
            width, level = WINDOW_PRESETS[name]
            self._display.set(width=width, level=level)
        elif image := self._scene.image:
            sample = image.array[tuple(slice(None, None, n // 64 + 1) for n in image.array.shape)]
            if len(finite := sample[np.isfinite(sample)]):
                low, high = np.percentile(finite, (0.5, 99.5)).tolist()
                self._display.set(width=high - low or 1.0, level=(low + high) / 2)
        self._show_look()

    def _number_box(self, prefix: str, name: str, least: float, field: str) -> QDoubleSpinBox:
        box = QDoubleSpinBox()
        box.setPrefix(prefix)
        box.setToolTip(name)
        box.setRange(least, 1e9)
        box.setFixedWidth(box.fontMetrics().horizontalAdvance("W -00000") + 12)
        box.setKeyboardTracking(False)
        box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        box.valueChanged.connect(lambda value: self._display.set(**{field: max(value, least)}))
        return box

    def _show_look(self) -> None:
        look = self._display.look
        window = (look.width, look.level)
        name = next((name for name, preset in WINDOW_PRESETS.items() if preset == window), _CUSTOM)
        self.preset.setCurrentIndex(self.preset.findData(name))
        self.mask_style.setCurrentIndex(self.mask_style.findData(look.style))
        for box, value in zip((self.window_width, self.window_level), window, strict=True):
            with QSignalBlocker(box):
                box.setDecimals(0 if look.width >= 20 else 3)
                box.setValue(value)
        with QSignalBlocker(self.opacity):
            self.opacity.setValue(round(look.opacity * 100))
