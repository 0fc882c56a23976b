"""What the user has done in the window, and so what it must show and must never lose."""

import math
from dataclasses import dataclass

import numpy as np

from kitsview.cohort import saved
from kitsview.cohort.drafts import fingerprint, read_draft
from kitsview.cohort.marks import MarkBook
from kitsview.gui.editing.editor import Editor
from kitsview.gui.editing.saver import Saver
from kitsview.gui.study.history import HistoryPanel
from kitsview.gui.study.recorder import Recorder
from kitsview.gui.workspace import home_of
from kitsview.study import edit_saving
from kitsview.study.edit_sessions import Session, Sessions
from kitsview.study.study import Study


@dataclass
class Seen:
    """A case's mask as it was last on show."""

    home: object
    is_first: bool
    voxels: str
    session: Session


class Ledger:
    def __init__(self, app, patch, faults, sources):
        self.app, self.faults = app, faults
        self._sources, self._replaced = set(sources), set()
        self._stamps = stamps_of(self._sources)
        self.masks, self.marks, self.runs, self.removed = {}, {}, [], set()
        self.compared = dict.fromkeys(["masks", "drafts", "marks", "steps"], 0)
        self._loaded, self._dropping, self._shown = None, set(), set()
        for owner, name, note in [
            (MarkBook, "set", self._note_mark),
            (MarkBook, "move_to", self._move_marks),
            (Recorder, "remove", self._note_removal),
            (Editor, "discard", lambda *_: self.masks.clear()),
            (Sessions, "leave", self._note_leaving),
            (Saver, "_start", self._note_saving),
            (edit_saving, "replace_source", self._note_replacing),
        ]:
            watch(patch, owner, name, note)

    def follow(self):
        """Each time that the window starts."""
        self.editor = self.app.window.findChild(Editor)
        self.editor.changed.connect(self._note_mask)
        self.app.window.results.finished.connect(self._note_run)

    def expect(self, holds, claim):
        if not holds:
            self.faults.append(claim)

    def check_now(self):
        workspace, scene, shown = self.app.workspace, self.app.scene, self.app.window.results.shown
        if loaded := workspace.loaded:
            own = workspace.cohort.cases.get(loaded.case.id)
            self.expect(own and own.images == loaded.case.images, "The case is another cohort's")
            self.expect(scene.title == loaded.case.id, "The viewer names another case")
            self.expect(scene.image is loaded.image, "The viewer shows another CT")
            self.expect(scene.provisional or scene.mask is loaded.shown_mask, "Another mask shows")
            key = self.editor.case and (self.editor.case.key.origin, self.editor.case.key.case)
            self.expect(key in (None, (workspace.cohort.origin, own.id)), "Another case is edited")
        for run in filter(None, [shown, *self.app.window.results.area.pinned]):
            is_own = run.cohort is None or workspace.is_open(run.cohort)
            self.expect(is_own, "A result of another cohort is on show")

    def check_at_rest(self):
        window, workspace = self.app.window, self.app.workspace
        self.check_now()
        self.expect(not window.results.running, "The Results dock waits for nothing")
        unsaved = [change.error for change in workspace.autosave.failed]
        self.expect(not unsaved, f"The study is not saved: {unsaved}")
        if (cohort := workspace.cohort) is None:
            return
        loaded, browser = workspace.loaded, window.cohort.browser
        self.expect(workspace.requested_id == (loaded and loaded.case.id), "A case never came")
        self.expect(browser.selection, "The table never came")
        if browser.selection:
            self.expect(workspace.is_open(browser.sheet.cohort), "The table is another cohort's")
            self.expect(list(browser.selection.rows) == list(workspace.rows), "Other rows are used")
            self._check_volumes(cohort, browser.sheet.table)
        if loaded and loaded.mask:
            listed = {row["label"]: row["voxels"] for row in loaded.labels if row["voxels"]}
            held = {label: own.voxels for label, own in loaded.mask.regions.items() if own.voxels}
            self.expect(listed == held, f"The Masks panel lists {listed} for {held}")
        lines = window.findChild(HistoryPanel).steps.lines
        numbers = [step.number for step in workspace.study.steps]
        self.expect([line.key for line in lines] == numbers, "History lists other steps")

    def check_on_disk(self):
        """Once the window has closed."""
        changed = {path for path, _ in self._stamps - stamps_of(self._sources)} - self._replaced
        self.expect(not changed, f"Source files were changed unasked: {changed}")
        drafts = {
            fingerprint(read_draft(own).mask)
            for own in self.editor.store.folder.glob("*.draft")
            if own.name[0] != "."
        }
        for key, seen in list(self.masks.items()):
            if seen.session.unsaved:
                self.compared["drafts"] += 1
                self.expect(seen.voxels in drafts, f"The edits of {key} are in no draft")
            elif seen.session.edited:  # they were exported, which ends the draft
                del self.masks[key]
        for (_, case), (store, fields) in self.marks.items():
            mark = saved.load(store).marks.get(case, saved.Mark())
            self.compared["marks"] += 1
            self.expect(vars(mark) | fields == vars(mark), f"{case} is {mark}, not {fields}")
        for run, opened in self.runs:
            if not {(opened.address, run.number), run} & self.removed:
                self.compared["steps"] += 1
                steps = Study.open(opened.study.path).steps
                found = (run.number, run.result.analysis) in [(s.number, s.analysis) for s in steps]
                self.expect(found, f"Step {run.number}, {run.result.analysis}, was lost")

    def _check_volumes(self, cohort, table):
        """Of the cases that have been on show."""
        if "kidney_volume_cm3" in table:
            for case, volume in zip(
                table[cohort.id_column], table["kidney_volume_cm3"], strict=True
            ):
                if case in cohort.cases and case in self._shown and volume > 0:
                    kidney = cohort[case].read_mask().region(1)
                    held = kidney.voxels * abs(np.linalg.det(kidney.grid.affine)) / 1000
                    self.expect(math.isclose(volume, held), f"The volume of {case} is stale")

    def _note_replacing(self, mask, source, case):
        self._replaced.add(edit_saving.replaceable_path(case))

    def _note_mask(self):
        workspace, session = self.app.workspace, self.editor.session
        if not (session and (loaded := workspace.loaded)):
            return
        cohort, voxels = workspace.cohort, fingerprint(session.history.mask)
        key, own = (cohort.origin, loaded.case.id), cohort[loaded.case.id]
        self._shown.add(own.id)
        is_first = [*own.masks][:1] == [*loaded.case.masks][:1]
        if loaded is not self._loaded and key not in self._dropping:
            seen = self.masks.get(key)
            if seen and is_first and seen.is_first and seen.home == home_of(cohort):
                self.compared["masks"] += 1
                self.expect(seen.voxels == voxels, f"{key} came back with another mask")
        elif loaded is not self._loaded:
            self._dropping.discard(key)
        self._loaded, self.masks[key] = loaded, Seen(home_of(cohort), is_first, voxels, session)

    def _note_leaving(self, sessions, session):
        """A stroke may have been under way."""
        for seen in self.masks.values():
            if seen.session is session:
                seen.voxels = fingerprint(session.history.mask)

    def _note_saving(self, saver, write, done):
        if "uncorrected_case" in repr(write):
            key = self.editor.session.key
            self._dropping.add((key.origin, key.case))
            self.masks.pop((key.origin, key.case), None)

    def _note_mark(self, book, case, verdict=None, comment=None):
        _, fields = self.marks.setdefault((book._store.where("additions"), case), (book._store, {}))
        given = {"verdict": verdict, "comment": comment and comment.strip()}
        fields |= {name: value for name, value in given.items() if value is not None}

    def _move_marks(self, book, cohort):
        for case in book._unsaved:
            self.marks.pop((book._store.where("additions"), case), None)
        for case in book._touched:
            self.marks[cohort.store.where("additions"), case] = cohort.store, {**vars(book[case])}

    def _note_run(self, run):
        self.expect(self.app.workspace.is_open(run.cohort), "A step went to another cohort")
        self.runs.append((run, self.app.workspace.study))

    def _note_removal(self, recorder, numbers, unsaved):
        self.removed |= {*unsaved, *((self.app.workspace.study.address, n) for n in numbers)}


def stamps_of(sources):
    files = (own for source in sources for own in [source, *source.rglob("*")] if own.is_file())
    return {(file, file.stat().st_mtime_ns) for file in files}


def watch(patch, owner, name, note):
    """Tell `note` of each call of a method, before it runs."""
    method = getattr(owner, name)

    def watched(*arguments, **named):
        note(*arguments, **named)
        return method(*arguments, **named)

    patch.setattr(owner, name, watched)
