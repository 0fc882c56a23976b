"""The open case's edits: the choices that tools share, strokes, operations, undo and redo."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from kitsview.cohort.case import Case
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.gui.editing.choices import Choices, carried_over, first_label
from kitsview.gui.viewer.scene import Display, Scene
from kitsview.gui.workspace import Workspace
from kitsview.imaging.editing import labelling
from kitsview.imaging.editing.drawing import within_range
from kitsview.imaging.editing.edges import common, without
from kitsview.imaging.label_roles import without_body
from kitsview.imaging.labels import LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.region import Region
from kitsview.study.edit_saving import Saved
from kitsview.study.edit_sessions import OpenCase, Session, Sessions
from kitsview.study.edit_store import DraftStore, Entry

SIZES_MM = (0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60)

_LANE = "edit"
_FLUSH_SECONDS = 0.02
"""A slower disk is not waited for on a change of case: the writer goes on behind."""


class Editor(QObject):
    changed = Signal()
    """The mask, its history, or whether it is saved."""
    chosen = Signal()
    told = Signal(str)
    """Why an edit was not made, or what to know about one. An empty text clears it."""
    opened = Signal()
    store_changed = Signal()
    _store_changed = Signal()

    def __init__(self, workspace: Workspace, scene: Scene, display: Display) -> None:
        super().__init__(workspace)
        self.workspace, self.scene, self.display = workspace, scene, display
        self._store_changed.connect(self.store_changed, Qt.ConnectionType.QueuedConnection)
        self.store = DraftStore(self._store_changed.emit)
        self.sessions = Sessions(self.store)
        self.choices = Choices()
        self._is_label_settled = False
        """Until a label is chosen or edited, it is the one that the user is looking at."""
        self._names = LabelSet()
        """Of the mask that the choices were made for."""
        self.case: OpenCase | None = None
        self.session: Session | None = None
        self._stroke: tuple[Mask, str] | None = None
        self._busy = ""
        workspace.case_loaded.connect(self._take_case)
        scene.label_picked.connect(self._follow_label)

    @property
    def mask(self) -> Mask:
        assert self.session
        return self._stroke[0] if self._stroke else self.session.history.mask

    @property
    def labels(self) -> list[int]:
        if not self.session:
            return []
        return sorted({*self.mask.labels.labels, *self.mask.regions, self.choices.label})

    def choose(self, **changes: Any) -> None:
        self._is_label_settled |= "label" in changes
        self._set(**changes)

    def _follow_label(self, label: int) -> None:
        if self.session and not self._is_label_settled:
            self._set(label=label)

    def _set(self, **changes: Any) -> None:
        if (choices := replace(self.choices, **changes)) != self.choices:
            self.choices = choices
            self.chosen.emit()

    def step_label(self, steps: int) -> None:
        labels = self.labels
        self.choose(label=labels[(labels.index(self.choices.label) + steps) % len(labels)])
        self.workspace.news.emit(f"Drawing with {self.mask.labels[self.choices.label].title}")

    def step_size(self, steps: int) -> None:
        sizes = [size for size in SIZES_MM[::steps] if (size - self.choices.size_mm) * steps > 0]
        self.choose(size_mm=float(sizes[0]) if sizes else self.choices.size_mm)
        self.workspace.news.emit(f"Brush of {self.choices.size_mm:g} mm")

    def toggle_lock(self) -> None:
        self.choose(locked=self.choices.locked ^ {self.choices.label})

    def name_label(self, name: str, new: bool) -> None:
        label = self.choices.label
        if new:
            label = max([*self.mask.labels.labels, *self.mask.regions], default=0) + 1
        with self.explaining():
            self.commit(labelling.named(self.mask, label, name), "New label" if new else "Rename")
            self.choose(label=label)

    def draw(self, region: Region, title: str, erasing: bool = False) -> None:
        """Add to the stroke in progress, which `finish_stroke` makes one step of the history."""
        self._require_idle()
        choices, image, hidden = self.choices, self.scene.image, self.display.look.hidden
        if choices.by_range and image:
            region = within_range(region, image, (choices.low, choices.high))
        if not erasing:
            mask = painted(self.mask, region, choices)
        elif choices.erase_all:
            mask = labelling.erase(
                self.mask, self.mask.regions.keys() - choices.locked - hidden, region
            )
        else:
            mask = labelling.erase(self.mask, [choices.label], region, choices.locked)
        if mask is not self.mask:
            self._stroke = mask, title
            self.scene.show_mask(mask, provisional=True)
        self.display.set(masks=True, hidden=hidden - {choices.label})

    def finish_stroke(self) -> None:
        if self._stroke and self.session:
            stroke, self._stroke = self._stroke, None
            self.session.history.record(*stroke)
            self._publish()

    def cancel_stroke(self) -> None:
        self._stroke = None
        self.show()

    def commit(self, mask: Mask, title: str) -> bool:
        """Whether it changed anything."""
        self._require_idle()
        self.finish_stroke()
        assert self.session
        if changed := self.session.history.record(mask, title, self.choices.locked):
            self._publish()
        return changed

    def run(self, title: str, work: Callable[[Mask, Context], Mask | tuple[Mask, str]]) -> None:
        """Make an edit in the background. The work may add a remark to its mask."""

        def done(outcome: Mask | tuple[Mask, str]) -> None:
            self._busy = ""
            mask, remark = outcome if isinstance(outcome, tuple) else (outcome, "")
            with self.explaining():
                self.told.emit(remark if self.commit(mask, title) else "Nothing changed.")

        def failed(error: Exception | None = None) -> None:
            self._busy = ""
            if isinstance(error, InputError):
                self.told.emit(str(error))
            elif error:
                self.workspace.problem.emit(error)

        with self.explaining():
            self._require_idle()
            self.finish_stroke()
            self._busy, mask = title, self.mask
            self.workspace.jobs.start(
                _LANE, title, lambda c: work(mask, c), done, failed=failed, cancelled=failed
            )

    def undo(self) -> None:
        self._travel(forward=False)

    def redo(self) -> None:
        self._travel(forward=True)

    def revert(self) -> None:
        """Go back to the source mask, as a step that can be undone."""
        assert self.case
        assert self.session
        with self.explaining():
            self.commit(self.case.uncorrected, "Revert")
            if self.case.uncorrected is self.case.original:
                self.session.source_state = self.session.history.state
            self._publish()

    def rebase(self, saved: Saved, files: Case) -> None:
        """The open case's first mask now holds what was saved. Nothing is read again."""
        case, session, loaded = self.case, self.session, self.workspace.loaded
        assert case
        assert session
        assert loaded
        loaded.case, loaded.original = files, saved.shown
        case.key, case.basis, case.original = session.key, session.basis, saved.shown
        case.source = saved.mask if files.masks else None
        case.uncorrected = saved.uncorrected or saved.shown

    def drop(self, session: Session) -> None:
        """Forget its edits, as the mask that they were made on is gone."""
        if self.session is session:
            self.workspace.jobs.drop(_LANE)
            self.session, self._stroke, self._busy = None, None, ""
            self.changed.emit()
        self.sessions.discard(session.draft_path)

    def recover(self, entry: Entry) -> None:
        assert self.case
        self._leave()
        with self.explaining():
            self.sessions.recover(self.case, entry.path)
        self._enter()

    def discard(self, entry: Entry) -> None:
        self._leave()
        try:
            self.sessions.discard(entry.path)
        finally:
            self._enter()

    def flush(self) -> bool:
        """Whether every edit is on the disk."""
        self.finish_stroke()
        return self.store.flush()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.told.emit(str(error))

    def _travel(self, forward: bool) -> None:
        assert self.session
        self.finish_stroke()
        history = self.session.history
        if not (steps := history.undone if forward else history.done):
            self.workspace.news.emit(f"There is nothing to {'redo' if forward else 'undo'}.")
            return
        with self.explaining():
            self._require_idle()
            title = steps[-1].title
            (history.redo if forward else history.undo)(self.choices.locked)
            self._publish()
            self.workspace.news.emit(f"{'Redone' if forward else 'Undone'}: {title}")

    def _require_idle(self) -> None:
        if self._busy:
            raise InputError(f"“{self._busy}” is still running.", "Wait for it, or cancel it.")

    def _publish(self) -> None:
        assert self.session
        self._is_label_settled = True
        self.sessions.keep(self.session)
        self.told.emit("")
        self.show()

    def show(self) -> None:
        loaded = self.workspace.loaded
        if self.session and self.case and loaded:
            if self.mask is not (loaded.shown_mask or self.case.original):
                self.workspace.set_mask(self.mask)
            elif self.scene.mask is not loaded.shown_mask:
                self.scene.show_mask(loaded.shown_mask)
        self.changed.emit()

    def _leave(self) -> None:
        """A stroke that is under way belongs to the case that is being left."""
        self.workspace.jobs.drop(_LANE)
        session, stroke = self.session, self._stroke
        self.session, self._stroke, self._busy = None, None, ""
        if session:
            if stroke and session.history.record(*stroke):
                self.sessions.keep(session)
            self.sessions.leave(session)
            self.store.flush(_FLUSH_SECONDS)

    def _enter(self) -> None:
        if self.case:
            self.session = self.sessions.open(self.case)
        self.show()
        self.opened.emit()

    def _take_case(self) -> None:
        self._names = self.mask.labels if self.session else self._names
        self._leave()
        loaded, cohort = self.workspace.loaded, self.workspace.cohort
        self.case = None
        if loaded and loaded.grid and cohort is not None:
            self.case = OpenCase.of(cohort.origin, loaded)
            changes = carried_over(self.choices, self._names, self.case.original)
            if not self._is_label_settled:
                changes["label"] = first_label(self.case.original)
            self._set(**changes)
        self.told.emit("")
        self._enter()


def painted(mask: Mask, region: Region, choices: Choices) -> Mask:
    if choices.over:
        region = common(mask.region(choices.over), region)
    elif choices.over == 0:
        for other in without_body(mask).regions.values():
            region = without(region, other)
    return labelling.paint(mask, choices.label, region, choices.locked)
