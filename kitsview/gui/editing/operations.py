"""The operations on a whole label, each with its few options."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QStackedWidget, QWidget

from kitsview.core.context import Context
from kitsview.gui.editing.editor import Editor
from kitsview.gui.editing.fields import number_box
from kitsview.gui.viewer.planes import PLANES
from kitsview.gui.viewer.scene import label_title
from kitsview.gui.widgets import button, column, combo, fill_combo, holding, label, row, tip
from kitsview.imaging.editing.labelling import paint, relabel
from kitsview.imaging.mask import Mask

OPERATIONS = {
    "Interpolate": "Fill the slices between outlines that are no farther apart than this",
    "Smooth": "Blur with a Gaussian of this standard deviation; each part keeps its volume",
    "Remove islands": "Erase the connected parts that are smaller than this",
    "Keep largest": "Erase all but this many connected parts",
    "Fill holes": "Fill the empty spaces that the label surrounds",
    "Relabel all": "Give every voxel of the label to another",
}

_PLANES = [(plane.name, plane.normal) for plane in PLANES]


class Operations(QWidget):
    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor = editor
        self.operation = combo(((name, name) for name in OPERATIONS), 10)
        self.operation.setAccessibleName("Operation on the whole label")
        self.plane, self.hole_plane = combo(_PLANES, 6), combo([("In 3D", None), *_PLANES])
        self.gap = number_box("Widest gap", 1, 200, 20, " mm", prefix="gaps to ", decimals=0)
        self.sigma = number_box("Standard deviation", 0.1, 10, 1.5, " mm", prefix="σ ")  # noqa: RUF001
        self.volume = number_box("Volume", 0.001, 1000, 0.1, " cm³", prefix="below ", decimals=3)
        self.count = number_box("Parts to keep", 1, 1000, 2, " parts", decimals=0)
        self.target = combo()
        self.apply = button("Apply", lambda: self.run(self.operation.currentData()))
        self._pages = QStackedWidget()
        pages = (
            (self.plane, self.gap),
            (self.sigma,),
            (self.volume,),
            (self.count,),
            (self.hole_plane,),
            (self.target,),
        )
        for widgets, (name, hint) in zip(pages, OPERATIONS.items(), strict=True):
            self._pages.addWidget(holding(row(*widgets)))
            for widget in widgets:
                widget.setToolTip(tip(hint))
                widget.setAccessibleName(widget.accessibleName() or name)
        self.operation.currentIndexChanged.connect(self._pages.setCurrentIndex)
        heading, options = row(label("Whole label"), self.operation), row(self._pages, self.apply)
        heading.setStretch(1, 1)
        options.setStretch(0, 1)
        self.setLayout(column(heading, options))

    def list_targets(self) -> None:
        editor = self._editor
        others = [value for value in editor.labels if value != editor.choices.label]
        targets = [(f"to {label_title(editor.mask.labels, value)}", value) for value in others]
        kept = self.target.currentData() or None  # erasing is never the default
        fill_combo(self.target, [*targets, ("to nothing (erase)", 0)], kept)

    def choose(self, name: str) -> None:
        self.operation.setCurrentIndex(self.operation.findData(name))

    def run(self, name: str) -> None:
        editor = self._editor
        value, locked = editor.choices.label, editor.choices.locked
        if value not in editor.mask.regions:
            editor.told.emit(f"{editor.mask.labels[value].title} has no voxels yet.")
            return
        axes = dict(enumerate(editor.mask.grid.anatomical_axes))
        axis, hole_axis = axes[self.plane.currentData()], axes.get(self.hole_plane.currentData())
        gap, sigma, target = self.gap.value(), self.sigma.value(), self.target.currentData()
        mm3, count = self.volume.value() * 1000, int(self.count.value())

        def work(mask: Mask, context: Context) -> Mask:
            from kitsview.imaging.editing import cleaning, interpolation

            def interpolate() -> Mask:
                added = interpolation.between_slices(mask.region(value), axis, gap, context.report)
                return paint(mask, value, added, locked)

            steps: tuple[Callable[[], Mask], ...] = (
                interpolate,
                partial(cleaning.smooth, mask, value, sigma, locked, context.report),
                partial(cleaning.remove_islands, mask, value, mm3, locked),
                partial(cleaning.keep_largest, mask, value, count, locked),
                partial(cleaning.fill_holes, mask, value, hole_axis, locked, context.report),
                partial(relabel, mask, value, target, locked),
            )
            return dict(zip(OPERATIONS, steps, strict=True))[name]()

        editor.run(name, work)
