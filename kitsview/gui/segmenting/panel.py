"""The Scribble panel: which side the pen draws, what was found, and Accept."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context
from kitsview.gui import file_choosers
from kitsview.gui.editing.fields import check_box, small_button
from kitsview.gui.segmenting.scribbles import Scribbles
from kitsview.gui.segmenting.tool import Pen
from kitsview.gui.viewer.scene import label_title
from kitsview.gui.widgets import column, combo, fill_combo, holding, label, row, swatch
from kitsview.imaging.segmentation.strokes import INSIDE_COLOR, OUTSIDE_COLOR, Strokes

_GUIDE = (
    "Draw a line inside the tumour and, with Ctrl, a loop around it. Do the same on a second "
    "plane, and add strokes wherever the outline is wrong."
)


class ScribblePanel(QWidget):
    def __init__(self, scribbles: Scribbles, pen: Pen) -> None:
        super().__init__()
        self.scribbles, self._pen = scribbles, pen
        self._built = False

    def set_on_show(self, on_show: bool) -> None:
        if on_show and not self._built:
            self._build()

    def _build(self) -> None:
        """When first shown, so that it adds nothing to the launch."""
        scribbles, editor, self._built = self.scribbles, self.scribbles.editor, True
        self.inside = self._side_button("Inside", True, INSIDE_COLOR)
        self.outside = self._side_button("Outside", False, OUTSIDE_COLOR)
        self.undo = small_button("Undo", scribbles.undo, "Take back the last stroke (Backspace)")
        self.clear = small_button("Clear", scribbles.clear, "Remove every stroke")
        self.save = small_button("Save…", self._ask_to_save, "Write the strokes as a mask file")
        self.accept = small_button("Accept", scribbles.accept, "Put it into the editor (Enter)")
        self.label = combo()
        self.label.setAccessibleName("Label to give it")
        self.replaces = check_box("Replace", "Erase what the label has now, in every slice")
        self.state = label(role="heading", wrap=True)
        guide = label(_GUIDE, "muted", wrap=True)
        for text in (self.state, guide):
            text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        target = row(self.label, self.replaces, self.accept)
        target.setStretch(0, 1)
        self._controls = holding(
            column(row(self.inside, self.outside), row(self.undo, self.clear, self.save), target)
        )
        self.setLayout(column(self._controls, self.state, guide, None, margin=6))
        self.label.activated.connect(lambda: scribbles.choose_label(self.label.currentData()))
        self.replaces.toggled.connect(partial(setattr, scribbles, "replaces"))
        for signal in (scribbles.changed, editor.changed, editor.display.tool_changed):
            signal.connect(self._refresh)
        editor.workspace.jobs.start("scribble warm-up", "", _warm_up)
        self._refresh()

    def _side_button(self, title: str, inside: bool, color: str) -> QToolButton:
        def pick() -> None:
            self.scribbles.editor.display.use_tool(self._pen)
            self.scribbles.choose_side(inside)

        widget = small_button(title, pick, f"Draw {title.lower()} the tumour. Ctrl swaps sides.")
        widget.setCheckable(True)
        widget.setIcon(swatch(color))
        widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        return widget

    def _refresh(self) -> None:
        scribbles, editor = self.scribbles, self.scribbles.editor
        self._controls.setEnabled(scribbles.ready)
        drawing = editor.display.tool is self._pen
        self.inside.setChecked(drawing and scribbles.inside)
        self.outside.setChecked(drawing and not scribbles.inside)
        for widget in (self.undo, self.clear, self.save):
            widget.setEnabled(scribbles.strokes is not None)
        self.accept.setEnabled(scribbles.found is not None)
        self.state.setText(self._state())
        if scribbles.ready:
            mask, chosen = editor.mask, scribbles.label
            values = sorted({*mask.labels.labels, *mask.regions})
            titles = {value: label_title(mask.labels, value) for value in values}
            if not mask.labels.find("tumor"):
                titles[max(values, default=0) + 1] = "Tumour (new)"
            fill_combo(self.label, [(title, value) for value, title in titles.items()], chosen)

    def _state(self) -> str:
        scribbles, scene, found = self.scribbles, self.scribbles.editor.scene, self.scribbles.found
        if not scribbles.ready:
            return f"{scene.title} has no image to segment." if scene.title else "Open a case."
        if scribbles.problem:
            return scribbles.problem
        if found:
            volume = f"{found.region.voxels * found.region.grid.voxel_volume / 1000:,.2f} cm³"
            return volume + ("" if found.dice is None else f", Dice {found.dice:.3f} to the source")
        strokes = scribbles.strokes
        return "Segmenting…" if strokes and strokes.inside.voxels else "No stroke inside yet."

    def _ask_to_save(self) -> None:
        workspace, strokes = self.scribbles.editor.workspace, self.scribbles.strokes
        stem, cohort = f"{Path(self.scribbles.editor.scene.title).name}_scribbles", workspace.cohort
        kinds = {"NIfTI": ".nii.gz", "3D Slicer": ".seg.nrrd"}
        path = file_choosers.choose_output(self, "Save the strokes", stem, kinds)
        if path and strokes and cohort is not None:
            work = partial(_save, strokes, path, cohort)
            workspace.jobs.start(f"save {path}", "Saving", work, workspace.news.emit)


def _save(strokes: Strokes, path: Path, cohort: Cohort, context: Context) -> str:
    from kitsview.cohort.inputs import protect_inputs
    from kitsview.imaging.formats import write_mask

    protect_inputs(path, cohort)
    write_mask(strokes.as_mask(), path)
    return f"Saved {path.name}"


def _warm_up(context: Context) -> None:
    from kitsview.imaging.segmentation.seeded import warm_up

    warm_up()
