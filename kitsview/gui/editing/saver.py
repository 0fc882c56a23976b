"""Saving the open case's edits, in the background."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from kitsview.core.context import Context
from kitsview.gui import file_choosers
from kitsview.gui.editing.editor import Editor
from kitsview.gui.editing.questions import confirm
from kitsview.study import edit_saving
from kitsview.study.drafts import fingerprint
from kitsview.study.edit_saving import Saved
from kitsview.study.edit_sessions import OpenCase, Session
from kitsview.study.loading import LoadedCase

OUTPUTS = {"NIfTI": ".nii.gz", "3D Slicer": ".seg.nrrd"}


class Saver:
    """A save outlives a change of case, and marks as saved only the state that it wrote."""

    def __init__(self, editor: Editor, parent: QWidget) -> None:
        self._editor, self._parent = editor, parent

    def save(self) -> None:
        assert self._editor.session
        earlier = self._editor.session.saved_file
        if earlier and earlier.untouched:
            self.save_to(earlier.path)
        else:
            self.save_as()

    def save_as(self) -> None:
        editor, kinds = self._editor, OUTPUTS
        _, session, loaded = self._subject()
        if edit_saving.has_dicom_image(loaded.case):
            kinds = OUTPUTS | {"DICOM-SEG": ".dcm"}
        stem = f"{loaded.case.id}_edited"
        path = file_choosers.choose_output(self._parent, "Save the edited mask", stem, kinds)
        if path and editor.session is session:
            self.save_to(path)
        elif path:
            editor.told.emit("Nothing was saved, as another case opened meanwhile.")

    def save_to(self, path: Path) -> None:
        editor, workspace = self._editor, self._editor.workspace
        case, session, loaded = self._subject()
        state = session.history.state
        write = partial(
            edit_saving.save_copy, editor.mask, case.source, path, loaded.case, workspace.cohort
        )

        def done(saved: Saved) -> None:
            session.saved_state, session.saved_file = state, saved.file
            editor.sessions.keep(session)

        self._start(lambda context: write(session.saved_file), done)

    def ask_to_replace(self) -> None:
        editor = self._editor
        case, session, loaded = self._subject()
        with editor.explaining():
            path = edit_saving.replaceable_path(loaded.case)
            if not case.source:
                editor.told.emit("The source mask could not be read. Save to a new file.")
                return
            text = (
                f"Write the edited mask over {path}?\n\nNo copy of the old file is kept. "
                "Cohort columns and analyses will use the edited mask."
            )
            confirm(
                self._parent,
                "Replace the source mask",
                text,
                lambda: self._replace() if editor.session is session else None,
            )

    def _subject(self) -> tuple[OpenCase, Session, LoadedCase]:
        editor = self._editor
        editor.finish_stroke()
        assert editor.case
        assert editor.session
        assert editor.workspace.loaded
        return editor.case, editor.session, editor.workspace.loaded

    def _replace(self) -> None:
        editor, workspace = self._editor, self._editor.workspace
        case, session, loaded = self._subject()
        state, files, mask = session.history.state, loaded.case, editor.mask

        def write(context: Context) -> Saved:
            assert case.source
            return edit_saving.replace_source(mask, case.source, files)

        def done(saved: Saved) -> None:
            session.source_state, session.basis = state, fingerprint(saved.mask)
            if session.history.state == state:  # show what the file holds, if that was rounded
                session.history.record(saved.shown, "Round to the source's voxels")
                session.source_state = session.history.state
            editor.sessions.keep(session)
            case.source = saved.mask
            if editor.case and workspace.loaded and editor.session is session:
                editor.case.source, editor.case.basis = saved.mask, session.basis
                editor.case.original = workspace.loaded.original = saved.shown
            if (cohort := workspace.cohort) is not None and cohort.origin == case.key.origin:
                for each in (cohort, cohort.original):
                    if each is not None:
                        each.measurements = None
                workspace.measure()

        self._start(write, done)

    def _start(self, write: Callable[[Context], Saved], done: Callable[[Saved], None]) -> None:
        """It has no Cancel: a file that was written must be known to be."""
        editor, workspace = self._editor, self._editor.workspace
        assert editor.case

        def finish(saved: Saved) -> None:
            done(saved)
            editor.show()
            editor.told.emit(" ".join(saved.notes))
            editor.store_changed.emit()
            workspace.news.emit(f"Saved {saved.file.path}")

        def fail(error: Exception) -> None:
            workspace.news.emit("The mask was not saved.")
            workspace.problem.emit(error)

        workspace.news.emit("Saving the mask…")
        lane = f"save edits {editor.case.key.digest}"
        workspace.jobs.start(lane, "", write, finish, failed=fail, interrupt=False)
