"""A region's histogram, and its co-occurrence matrix as a heat map."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QRectF, Qt

from kitsview.gui.theme import current_theme
from kitsview.gui.viewer.scene import CHANGED_COLOR

if TYPE_CHECKING:
    from kitsview.imaging.radiomics.inspection import Inspection


class TexturePlots(pg.GraphicsLayoutWidget):
    def __init__(self) -> None:
        super().__init__()
        self._titles: dict[Any, str] = {}
        self.setAccessibleName("Histogram and grey-level co-occurrence matrix")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.ci.setContentsMargins(4, 8, 6, 0)
        self.ci.setSpacing(2)
        self.histogram, self.matrix = (self.addPlot(enableMenu=False) for _ in range(2))
        self.bars = pg.PlotCurveItem([0, 1], [0], fillLevel=0, stepMode="center")
        self.changed = pg.PlotCurveItem(
            [0, 1], [0], stepMode="center", pen=pg.mkPen(CHANGED_COLOR, width=2)
        )
        self.image = pg.ImageItem(axisOrder="row-major")
        self.scale = pg.ColorBarItem(
            width=9, colorMap="viridis", interactive=False, colorMapMenu=False
        )
        self.histogram.addItem(self.bars)
        self.histogram.addItem(self.changed)
        self.matrix.addItem(self.image)
        self.scale.setImageItem(self.image, insert_in=self.matrix)
        for plot in (self.histogram, self.matrix):
            plot.setMouseEnabled(False, False)
            plot.hideButtons()
        self._titles = {
            self.histogram.getAxis("left"): "Voxels (%)",
            self.histogram.getAxis("bottom"): "",
            self.matrix.getAxis("left"): "Neighbour’s level",
            self.matrix.getAxis("bottom"): "GLCM: grey level",
            self.scale.axis: "Pairs (%)",
        }
        self._dress()

    def draw(self, own: "Inspection", changed: "Inspection | None", unit: str) -> None:
        self._titles[self.histogram.getAxis("bottom")] = unit
        for curve, source in ((self.bars, own), (self.changed, changed)):
            if source and len(source.histogram):
                curve.setData(
                    source.edges, 100 * source.histogram / source.histogram.sum(), stepMode="center"
                )
            curve.setVisible(bool(source and len(source.histogram)))
        shown = changed if changed and len(changed.histogram) else own
        self._titles[self.matrix.getAxis("bottom")] = (
            "GLCM: grey level" if shown is own else "Changed GLCM: level"
        )
        side, start = len(shown.histogram), shown.first_level - 0.5
        self.image.setImage(shown.cooccurrence, autoLevels=False)
        self.image.setRect(QRectF(start, start, side, side))
        self.scale.setLevels((0, float(np.max(shown.cooccurrence, initial=0)) or 1))
        self.matrix.setRange(QRectF(start, start, side, side), padding=0)
        step = next(s for n in range(4) for s in np.array([1, 2, 5]) * 10**n if side <= 5 * s)
        ticks = [
            (n, str(n)) for n in range(shown.first_level, shown.first_level + side) if not n % step
        ]
        for name in ("left", "bottom"):
            self.matrix.getAxis(name).setTicks([ticks])
        self._dress()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.StyleChange and vars(self).get("_titles"):
            self._dress()
        super().changeEvent(event)

    def _dress(self) -> None:
        theme = current_theme()
        self.setBackground(theme.base)
        self.bars.setPen(theme.color(0))
        self.bars.setBrush(theme.color(0))
        for axis, title in self._titles.items():
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTextLevel=1, maxTickLevel=1, tickLength=3)
            axis.setPen(theme.muted)
            axis.setTextPen(theme.text)
            axis.setLabel(title, color=theme.text)
        self.scale.axis.setWidth(None)
