"""Saving the open case's edits, in the background."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kitsview.cohort import corrections
from kitsview.cohort.case import Case, Correction
from kitsview.cohort.cohort import Cohort
from kitsview.gui import file_choosers
from kitsview.gui.editing.editor import Editor
from kitsview.gui.editing.questions import confirm
from kitsview.study import edit_saving
from kitsview.study.edit_saving import Saved
from kitsview.study.edit_sessions import OpenCase, Session
from kitsview.study.loading import LoadedCase

if TYPE_CHECKING:
    from kitsview.gui.main_window import MainWindow

OUTPUTS = {"NIfTI": ".nii.gz", "3D Slicer": ".seg.nrrd"}
SAVING = "Keep the edits with the cohort, for analyses to use. The source file is not changed"


class Saver:
    """A save outlives a change of case, and marks as saved only the state that it wrote."""

    def __init__(self, editor: Editor, window: "MainWindow") -> None:
        self._editor, self._window, self._workspace = editor, window, editor.workspace
        self._next: dict[Session, Callable[[], None] | None] = {}
        """For each session that is being saved, what was asked for meanwhile."""
        window.closing.connect(lambda _: self._finish())

    def corrects(self) -> bool:
        """Whether the mask on show is the case's own, or a correction of it."""
        cohort, loaded = self._workspace.cohort, self._workspace.loaded
        if cohort is None or not loaded:
            return False
        name, shown = next(iter(loaded.case.masks.items()), ("", None))
        own = cohort.cases.get(loaded.case.id, loaded.case).without_correction()
        return isinstance(shown, Correction) or name == next(iter(own.masks), "")

    def can_drop(self) -> bool:
        return bool(self._workspace.loaded and self._workspace.loaded.case.correction)

    def save(self) -> None:
        _, session, loaded, _ = self._subject()
        if session in self._next:
            self._next[session] = self.save
        elif not self.corrects():
            earlier = session.saved_file
            self.export_to(earlier.path) if earlier and earlier.untouched else self.export()
        elif not (session.edited or _shows_set_aside(loaded.case)):
            self._workspace.news.emit("There are no edits to save.")
        elif loaded.case.correction and not _shows_correction(loaded.case):
            text = f"{loaded.case.id} has a saved correction. Put these edits in its place?"
            self._ask("Replace the correction", text, self._correct)
        else:
            self._correct()

    def export(self) -> None:
        editor, kinds = self._editor, OUTPUTS
        _, session, loaded, _ = self._subject()
        if edit_saving.has_dicom_image(loaded.case):
            kinds = OUTPUTS | {"DICOM-SEG": ".dcm"}
        stem = f"{loaded.case.id}_edited"
        path = file_choosers.choose_output(self._window, "Export the mask", stem, kinds)
        if path and editor.session is session:
            self.export_to(path)
        elif path:
            editor.told.emit("Nothing was saved, as another case opened meanwhile.")

    def export_to(self, path: Path) -> None:
        editor = self._editor
        case, session, loaded, cohort = self._subject()
        state = session.history.state
        write = partial(edit_saving.save_copy, editor.mask, case.source, path, loaded.case, cohort)

        def done(saved: Saved, _: Cohort) -> None:
            session.saved_state, session.saved_file = state, saved.file
            editor.sessions.keep(session)
            self._tell(saved, f"Saved {path}")

        self._start(lambda _: write(session.saved_file), done)

    def ask_to_replace(self) -> None:
        case, _, loaded, _ = self._subject()
        with self._editor.explaining():
            path = edit_saving.replaceable_path(loaded.case)
            if not case.source:
                self._editor.told.emit("The source mask could not be read. Save to a new file.")
                return
            text = (
                f"Write the edited mask over {path}?\n\nNo copy of the old file is kept. "
                "Analyses can use the edits without this, if you save them instead."
            )
            self._ask("Replace the source mask", text, partial(self._replace, path))

    def ask_to_drop(self) -> None:
        case, session, loaded, cohort = self._subject()

        def done(plain: Case, home: Cohort) -> None:
            if _shows_correction(loaded.case):
                self._editor.drop(session)
            if self._workspace.is_open(home):
                self._workspace.update_case(plain, remeasure=True)
            self._workspace.news.emit(f"The correction of {plain.id} was dropped.")

        text = f"Drop the saved correction of {case.key.case}? That cannot be undone."
        drop = partial(corrections.uncorrected_case, case=cohort[case.key.case])
        self._ask("Drop the correction", text, partial(self._start, drop, done))

    def _ask(self, action: str, text: str, confirmed: Callable[[], object]) -> None:
        editor, session = self._editor, self._editor.session
        confirm(self._window, action, text, lambda: editor.session is session and confirmed())

    def _subject(self) -> tuple[OpenCase, Session, LoadedCase, Cohort]:
        editor, workspace = self._editor, self._workspace
        editor.finish_stroke()
        assert editor.case
        assert editor.session
        assert workspace.loaded
        assert workspace.cohort is not None
        return editor.case, editor.session, workspace.loaded, workspace.cohort

    def _correct(self) -> None:
        case, _, loaded, cohort = self._subject()
        basis = None if _shows_correction(loaded.case) else case.basis
        given = self._editor.mask, case.source, basis, cohort[loaded.case.id]
        self._change_case(partial(edit_saving.save_correction, *given))

    def _replace(self, path: Path) -> None:
        case, _, loaded, cohort = self._subject()
        mask, files, own = self._editor.mask, loaded.case, cohort[loaded.case.id]

        def write(home: Cohort) -> tuple[Saved, Case]:
            assert case.source
            saved = edit_saving.replace_source(mask, case.source, files)
            if files.is_corrected:  # the file now holds the correction
                return saved, corrections.uncorrected_case(home, own)
            return saved, corrections.checked_again(own)

        self._change_case(write, path)

    def _change_case(
        self, write: Callable[[Cohort], tuple[Saved, Case]], file: Path | None = None
    ) -> None:
        """Editing goes on where it was, with its history, on what the case now holds."""
        editor, workspace = self._editor, self._workspace
        _, session, _, _ = self._subject()
        state = session.history.state

        def done(outcome: tuple[Saved, Case], cohort: Cohort) -> None:
            saved, case = outcome
            name = next((n for n, own in case.masks.items() if file in (None, own)), "")
            editor.sessions.rebase(session, state, saved, name)
            if file and workspace.study and workspace.is_open(cohort):
                workspace.study.sources.renew(file)
            if workspace.is_open(cohort) and editor.session is session:
                editor.rebase(saved, case.with_mask_first(name) if name else case)
                workspace.take_cases([case], remeasure=True)
                self._window.viewer.controls.list_masks()
            elif workspace.is_open(cohort):
                workspace.update_case(case, remeasure=True)
            kept = "is saved. Analyses now use it" if case.is_corrected else "was dropped"
            self._tell(saved, f"Saved {file}" if file else f"The correction of {case.id} {kept}.")

        self._start(write, done)

    def _tell(self, saved: Saved, news: str) -> None:
        self._editor.show()
        self._editor.told.emit(" ".join(saved.notes))
        self._editor.store_changed.emit()
        self._workspace.news.emit(news)

    def _start(self, write: Callable[[Cohort], Any], done: Callable[[Any, Cohort], None]) -> None:
        """It has no Cancel: what was written must be known to be."""
        workspace, session = self._workspace, self._editor.session
        assert session

        def finish(cohort: Cohort, outcome: object) -> None:
            asked = self._next.pop(session, None)
            done(outcome, cohort)
            if asked and self._editor.session is session:
                asked()

        def fail(error: Exception) -> None:
            self._next.pop(session, None)
            workspace.news.emit("The mask was not saved.")
            workspace.problem.emit(error)

        def start(cohort: Cohort) -> None:
            lane, take = _lane_of(session), partial(finish, cohort)
            workspace.jobs.start(
                lane, "", lambda _: write(cohort), take, failed=fail, interrupt=False
            )

        workspace.news.emit("Saving the mask…")
        self._next.setdefault(session, None)
        workspace.handover.write(_lane_of(session), start)

    def _finish(self) -> None:
        """Or the drafts would stay behind as edits of a mask that is no longer the case's."""
        for session in list(self._next):
            self._workspace.jobs.finish(_lane_of(session))


def _lane_of(session: Session) -> str:
    return f"save edits of {session.key.case}"


def _shows_correction(case: Case) -> bool:
    return isinstance(next(iter(case.masks.values()), None), Correction)


def _shows_set_aside(case: Case) -> bool:
    return _shows_correction(case) and not case.is_corrected
