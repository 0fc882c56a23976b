"""The open case's strokes, the region that follows from them, and its way into the editor."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Signal

from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.gui.editing.editor import Editor
from kitsview.imaging.editing import labelling
from kitsview.imaging.region import Region
from kitsview.imaging.segmentation.strokes import FOUND_COLOR, Strokes
from kitsview.imaging.volume import Volume

_LANE = "scribbles"


@dataclass(frozen=True)
class Found:
    region: Region
    dice: float | None
    """Against the source mask's lesion under the strokes, if it has one."""


class Scribbles(QObject):
    changed = Signal()

    def __init__(self, editor: Editor) -> None:
        super().__init__(editor)
        self.editor = editor
        self.inside, self.replaces = True, False
        self.found: Found | None = None
        """Of the strokes as they now are."""
        self.problem = ""
        self._label: int | None = None
        self._steps: list[Strokes] = []
        self._steps_by_case: dict[str, list[Strokes]] = {}
        self._preview: Region | None = None
        editor.workspace.cohort_opened.connect(self._steps_by_case.clear)
        editor.workspace.case_loaded.connect(self._take_case)

    @property
    def ready(self) -> bool:
        return self.editor.session is not None and self.editor.scene.image is not None

    @property
    def strokes(self) -> Strokes | None:
        return self._steps[-1] if self._steps else None

    @property
    def label(self) -> int:
        """What Accept draws with: the user's choice, the tumour, or a new label for it."""
        mask = self.editor.mask
        taken = {*mask.labels.labels, *mask.regions}
        if self._label in taken:
            return self._label
        return mask.labels.find("tumor") or max(taken, default=0) + 1

    def choose_label(self, label: int) -> None:
        self._label = label
        self._follow()

    def choose_side(self, inside: bool) -> None:
        self.inside = inside
        self.changed.emit()

    def sketch(self, region: Region, inside: bool) -> None:
        """Show a stroke that is still being drawn."""
        self._show((self.strokes or Strokes.empty(region.grid)).drawn(region, inside))

    def add(self, region: Region, inside: bool) -> None:
        if region.voxels:
            self._steps.append((self.strokes or Strokes.empty(region.grid)).drawn(region, inside))
        self._follow()

    def undo(self) -> None:
        del self._steps[-1:]
        self._follow()

    def clear(self) -> None:
        self._steps.clear()
        self._follow()

    def accept(self) -> None:
        editor = self.editor
        if not self.found:
            editor.workspace.news.emit("There is no segmentation to accept yet.")
            return
        label, mask, locked = self.label, editor.mask, editor.choices.locked
        try:
            if label not in {*mask.labels.labels, *mask.regions}:
                mask = labelling.named(mask, label, "tumor")
            if self.replaces:
                mask = labelling.relabel(mask, label, 0, locked)
            editor.commit(labelling.paint(mask, label, self.found.region, locked), "Scribble")
        except InputError as error:
            self._fail(error)
            return
        self.clear()
        editor.choose(label=label)
        editor.display.set(masks=True, hidden=editor.display.look.hidden - {label})
        editor.workspace.news.emit("It is now an unsaved edit. Ctrl+Z takes it back.")

    def _take_case(self) -> None:
        """Strokes wait with their case, so a look at another loses nothing."""
        scene = self.editor.scene
        self._steps = self._steps_by_case.setdefault(scene.title, [])
        if self.strokes and not (scene.grid and self.strokes.inside.grid.same_as(scene.grid)):
            self._steps.clear()
        self._preview = None
        self._follow()

    def _follow(self) -> None:
        editor, strokes, jobs = self.editor, self.strokes, self.editor.workspace.jobs
        self.found, self.problem = None, ""
        if strokes and strokes.inside.voxels and editor.case and (image := editor.scene.image):
            work = partial(_segment, image, strokes, editor.case.original.region(self.label))
            stopped = partial(self._fail, InputError("Cancelled.", "Draw a stroke to go on."))
            jobs.start(_LANE, "Segmenting", work, self._take, failed=self._fail, cancelled=stopped)
        else:
            jobs.drop(_LANE)
            self._preview = None
        self._show(strokes)
        self.changed.emit()

    def _take(self, found: Found) -> None:
        self.found, self._preview = found, found.region
        self._show(self.strokes)
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, InputError):
            self.editor.workspace.problem.emit(error)
        self.problem, self._preview = str(error), self.found.region if self.found else None
        self.editor.workspace.news.emit(self.problem)
        self._show(self.strokes)
        self.changed.emit()

    def _show(self, strokes: Strokes | None) -> None:
        layers = {FOUND_COLOR: self._preview} if self._preview else {}
        self.editor.scene.show_sketch(layers | (strokes.by_color() if strokes else {}))


def _segment(image: Volume, strokes: Strokes, reference: Region, context: Context) -> Found:
    from kitsview.imaging.agreement import Agreement
    from kitsview.imaging.segmentation.seeded import grow_from_strokes, parts_under

    region = grow_from_strokes(image, strokes, context.report)
    lesion = parts_under(strokes.inside, reference)
    return Found(region, Agreement(lesion, region).dice if lesion.voxels else None)
