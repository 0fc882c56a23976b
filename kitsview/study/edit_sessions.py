"""The edits of every case that a window has touched, each kept safe as a draft."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from kitsview.cohort.drafts import Draft, DraftKey
from kitsview.core.errors import InputError
from kitsview.imaging.mask import Mask
from kitsview.study.edit_history import History
from kitsview.study.edit_saving import Saved, SavedFile
from kitsview.study.edit_store import DraftStore
from kitsview.study.loading import LoadedCase


@dataclass(eq=False)
class Session:
    key: DraftKey
    basis: str
    history: History
    draft_path: Path
    source_state: int
    """The state of the history that the source mask, or its correction, holds."""
    saved_state: int | None = None
    saved_file: SavedFile | None = None
    recovered_from: Path | None = None

    @property
    def edited(self) -> bool:
        return self.history.state != self.source_state

    @property
    def unsaved(self) -> bool:
        return self.edited and self.history.state != self.saved_state


@dataclass(eq=False)
class OpenCase:
    """A loaded case as it was read, before any edit."""

    key: DraftKey
    source: Mask | None
    """On its own grid."""
    original: Mask
    """On the grid that is shown. It is empty on a bare CT."""
    basis: str
    uncorrected: Mask
    """As `original`, or for a correction its source. Edits are scored against it."""
    notes: list[str] = field(default_factory=list)
    """Why drafts of this case were not applied."""

    @classmethod
    def of(cls, origin: str, loaded: LoadedCase) -> "OpenCase":
        case = loaded.case
        assert loaded.grid
        key = DraftKey(origin, case.id, next(iter(case.masks), ""))
        original = loaded.original or Mask(loaded.grid, {}, case.labels)
        return cls(key, loaded.mask, original, loaded.basis, loaded.uncorrected or original)

    def fits(self, basis: str, edited: Mask) -> bool:
        return basis == self.basis and edited.grid.same_as(self.original.grid)


class Sessions:
    def __init__(self, store: DraftStore) -> None:
        self.store = store
        self._sessions: dict[DraftKey, Session] = {}

    def open(self, case: OpenCase) -> Session:
        """The case's edits so far: this window's, or else its one draft that fits the source."""
        session = self._sessions.get(case.key)
        if session and not case.fits(session.basis, session.history.mask):
            session = None  # its draft stays, and is reported below
        others = [
            entry
            for entry in self.store.entries(case.key)
            if not (session and entry.path == session.draft_path)
        ]
        case.notes, fitting = [], []
        for entry in others:
            if entry.in_other_window:
                case.notes.append("Another window has unsaved edits of this case.")
            elif not entry.draft:
                case.notes.append("A draft of this case cannot be opened.")
            elif not case.fits(entry.draft.basis, entry.draft.mask):
                case.notes.append("A draft was not applied, as the mask or CT has changed since.")
            else:
                fitting.append(entry)
        if len(fitting) == 1 and not session:
            try:
                return self.recover(case, fitting[0].path)
            except InputError as error:
                case.notes.append(error.cause)
        elif fitting:
            case.notes.append("This case has drafts that are not on show.")
        self._sessions[case.key] = session = session or self._begin(case)
        return session

    def recover(self, case: OpenCase, path: Path) -> Session:
        """Go on from a draft. Unsaved edits that were on show stay behind as another."""
        draft = self.store.read(path)
        if draft.key != case.key:
            raise InputError("This draft is of another case.", "Open that case.", path)
        from kitsview.imaging.matching import on_grid

        session = self._begin(case)
        session.history.record(on_grid(draft.mask, case.original.grid), "Recovered edits")
        if draft.mask.grid.same_as(case.original.grid):  # else it holds more than can be shown
            session.draft_path = self.store.claim(path, case.key)
        session.recovered_from = path
        self._sessions[case.key] = session
        if not (session.unsaved and case.fits(draft.basis, draft.mask)):
            self.keep(session)
        return session

    def leave(self, session: Session) -> None:
        if session.edited or session.history.done or session.history.undone:
            session.history.park()
        elif self._sessions.get(session.key) is session:
            del self._sessions[session.key]

    def keep(self, session: Session) -> None:
        """Bring the draft up to date."""
        draft = None
        if session.unsaved:
            now = datetime.now().astimezone()
            draft = Draft(session.key, session.basis, now, session.history.mask)
        self.store.put(session.draft_path, draft)

    def rebase(self, session: Session, state: int, saved: Saved, mask: str) -> None:
        """The case's mask of that name now holds `state`. The history goes on from there."""
        session.source_state, session.basis = state, saved.basis
        if session.history.state == state:  # show what is held, if that was rounded
            session.history.record(saved.shown, "Round to the source's voxels")
            session.source_state = session.history.state
        old_path = session.draft_path
        if mask != session.key.mask:
            self._sessions.pop(session.key, None)
            session.key = replace(session.key, mask=mask)
            session.draft_path = self.store.new_path(session.key)
            self._sessions[session.key] = session
        self.keep(session)
        if old_path != session.draft_path:
            self.store.put(old_path, None)

    def discard(self, path: Path) -> None:
        if self.store.in_other_window(path):
            raise InputError("Another window has these edits open.", "Discard them there.")
        self._sessions = {key: s for key, s in self._sessions.items() if s.draft_path != path}
        self.store.put(path, None)

    def _begin(self, case: OpenCase) -> Session:
        history = History(case.original)
        return Session(case.key, case.basis, history, self.store.new_path(case.key), history.state)
