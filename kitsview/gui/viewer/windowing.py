"""Window and level: presets, the saved default, and a histogram to drag them on."""

import numpy as np
from PySide6.QtCore import QLineF, QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from kitsview.gui import settings
from kitsview.gui.theme import current_theme
from kitsview.gui.viewer.chart import Chart
from kitsview.gui.viewer.scene import WINDOW_PRESETS, Display, Scene
from kitsview.gui.widgets import button, column, label, row
from kitsview.imaging.probing import sample_of, window_of

_BINS = 160
_GRIP_PIXELS = 10


class Windowing(QObject):
    """The CT window carries over from case to case. Other images get a window of their own."""

    presets_changed = Signal()

    def __init__(self, scene: Scene, display: Display) -> None:
        super().__init__(display)
        self.scene, self.display = scene, display
        self._ct_window: tuple[float, float] | None = None
        self.use(*self._saved().get("", WINDOW_PRESETS["Kidney"]))
        scene.replaced.connect(self._take_image)

    @property
    def current(self) -> tuple[float, float]:
        return self.display.look.width, self.display.look.level

    @property
    def presets(self) -> dict[str, tuple[float, float]]:
        return WINDOW_PRESETS | {name: window for name, window in self._saved().items() if name}

    def use(self, width: float, level: float) -> None:
        self.display.set(width=max(float(width), 1e-6), level=float(level))

    def use_automatic(self) -> None:
        if self.scene.image:
            self.use(*window_of(sample_of(self.scene.image)))

    def save(self, name: str = "") -> None:
        """As a preset, or with no name as the window that kitsview starts with."""
        settings.remember("windows", self._saved() | {name: self.current})
        self.presets_changed.emit()

    def _saved(self) -> dict[str, tuple[float, float]]:
        stored: dict[str, list[float]] = settings.recall("windows", {})
        return {name: (width, level) for name, (width, level) in stored.items()}

    def _take_image(self) -> None:
        if self.scene.image and not self.scene.unit:
            self._ct_window = self._ct_window or self.current
            self.use_automatic()
        elif self.scene.image and self._ct_window:
            self.use(*self._ct_window)
            self._ct_window = None


class Histogram(QWidget):
    """Drag an edge of the window to move that edge, or anywhere else to move the whole."""

    def __init__(self, windowing: Windowing) -> None:
        super().__init__()
        self._windowing = windowing
        self._counts, self._edges = np.zeros(1), np.array([0.0, 1.0])
        self._held: tuple[int | None, float, list[float]] | None = None
        self.setMinimumSize(440, 190)
        self.setAccessibleName("Histogram")
        windowing.display.changed.connect(self.update)

    def take_image(self) -> None:
        image = self._windowing.scene.image
        values = sample_of(image) if image else np.zeros(0)
        if len(values):
            low, high = np.percentile(values, (0.01, 99.99))
            low = max(low, -1100) if self._windowing.scene.unit else low  # not the padding
            step = max((high - low) / _BINS, 1e-9)
            step = np.ceil(step) if np.array_equal(values, values.round()) else step
            edges = low + step * (np.arange((high - low) // step + 2) - 0.5)
            self._counts, self._edges = np.histogram(values, edges)
        else:
            self._counts = np.zeros(len(self._edges) - 1)
        self.update()

    @property
    def chart(self) -> Chart:
        top = max(float(np.log1p(self._counts).max()), 1)
        return Chart(
            QRectF(self.rect()),
            self.fontMetrics(),
            tuple(self._edges[[0, -1]]),
            (0, top),
            y_ticks=False,
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, chart, (low, high) = current_theme(), self.chart, self._bounds()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.base))
            unit = self._windowing.scene.unit
            chart.paint_axes(
                painter,
                QColor(theme.muted),
                f"Value ({unit})" if unit else "Value",
                "Voxels (log scale)",
            )
            painter.setClipRect(chart.area)
            top = chart.y_limits[1]
            painter.fillRect(
                QRectF(chart.point(low, top), chart.point(high, 0)), QColor(theme.selection)
            )
            for left, right, height in zip(
                self._edges, self._edges[1:], np.log1p(self._counts), strict=False
            ):
                painter.fillRect(
                    QRectF(chart.point(left, height), chart.point(right, 0)), QColor(theme.muted)
                )
            painter.setPen(QColor(theme.accent))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for start, end in ((low, low), (high, high), (low, high)):
                painter.drawLine(QLineF(chart.point(start, 0), chart.point(end, top)))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        bounds = self._bounds()
        gaps = [abs(self.chart.point(edge, 0).x() - event.position().x()) for edge in bounds]
        edge = int(np.argmin(gaps)) if min(gaps) < _GRIP_PIXELS else None
        self._held = edge, self._value_at(event.position()), bounds

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._held and event.buttons() & Qt.MouseButton.LeftButton:
            edge, start, bounds = self._held
            move = self._value_at(event.position()) - start
            low, high = (at + move * (edge in (None, n)) for n, at in enumerate(bounds))
            self._windowing.use(abs(high - low), (low + high) / 2)

    def _bounds(self) -> list[float]:
        width, level = self._windowing.current
        return [level - width / 2, level + width / 2]

    def _value_at(self, point: QPointF) -> float:
        area, (low, high) = self.chart.area, self.chart.x_limits
        return low + (point.x() - area.left()) / area.width() * (high - low)


class WindowDialog(QDialog):
    def __init__(self, parent: QWidget, windowing: Windowing) -> None:
        super().__init__(parent)
        self.setWindowTitle("Window and level")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._windowing = windowing
        self.histogram = Histogram(windowing)
        self.name = QLineEdit(placeholderText="Name of a new preset")
        self._status = label("Drag the window or one of its edges.", "muted")
        self.save_default = button(
            "Use at start", self._save_default, "kitsview will start with this window"
        )
        save = button("Save preset", self._save_preset)
        buttons = row(
            self.name, save, button("Automatic", windowing.use_automatic), self.save_default
        )
        layout = column(self.histogram, buttons, self._status, margin=8)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        windowing.scene.replaced.connect(self.histogram.take_image)
        self.histogram.take_image()

    def _save_default(self) -> None:
        self._windowing.save()
        self._status.setText("kitsview will start with this window.")

    def _save_preset(self) -> None:
        if name := self.name.text().strip():
            self._windowing.save(name)
        self._status.setText(f"Saved “{name}”." if name else "Give the preset a name first.")
