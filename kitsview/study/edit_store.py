"""The folder of drafts. A window writes only files that bear its own mark, on a thread."""

import re
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from kitsview.cohort.drafts import Draft, DraftKey, read_draft, write_draft
from kitsview.core.errors import InputError
from kitsview.core.folders import user_config

if TYPE_CHECKING:
    from filelock import BaseFileLock

RETRY_SECONDS = 2.0

_NAME = re.compile(r"[0-9a-f]{24}-(?P<window>[0-9a-f]{16})-[0-9a-f]{8}\.draft")


@dataclass(frozen=True)
class Entry:
    path: Path
    draft: Draft | None
    """Without its voxels, which `DraftStore.read` gives."""
    problem: InputError | None
    in_other_window: bool


class DraftStore:
    """What cannot be written stays in memory, and is tried again until it can."""

    def __init__(self, on_problem_change: Callable[[], None] = lambda: None) -> None:
        self.folder = user_config() / "drafts"
        self.problem: Exception | None = None
        """Why some draft is only in memory."""
        self._on_problem_change = on_problem_change
        self._window = secrets.token_hex(8)
        self._lock: BaseFileLock | None = None
        self._pending: dict[Path, Draft | None] = {}
        self._turn = threading.Condition()
        self._asked = self._tried = 0
        self._writer: threading.Thread | None = None

    def new_path(self, key: DraftKey) -> Path:
        return self.folder / f"{key.digest}-{self._window}-{secrets.token_hex(4)}.draft"

    def put(self, path: Path, draft: Draft | None) -> None:
        """Write the draft soon, or with None remove it."""
        with self._turn:
            self._pending[path] = draft
            self._ask()

    def flush(self, seconds: float = 10.0) -> bool:
        """Try now, and tell whether every draft is on the disk."""
        with self._turn:
            if self._pending:
                wanted = self._ask()
                self._turn.wait_for(lambda: self._tried >= wanted, seconds)
            return not any(self._pending.values())

    def close(self) -> None:
        """Stop the writer and let other windows have the drafts, until the next `put`."""
        with self._turn:
            lock, self._lock, self._writer = self._lock, None, None
            self._turn.notify_all()
        if lock:
            lock.release()
            with suppress(OSError):
                Path(lock.lock_file).unlink()

    def entries(self, key: DraftKey | None = None) -> list[Entry]:
        """The drafts of one case or of all, whoever wrote them."""
        prefix, paths = key.digest if key else "", set()
        with self._turn:
            pending = dict(self._pending)
        with suppress(OSError):
            paths = {path for path in self.folder.iterdir() if path.name.startswith(prefix)}
        paths |= {path for path in pending if path.name.startswith(prefix)}
        paths -= {path for path, draft in pending.items() if draft is None}
        return [self._entry(path) for path in sorted(paths) if _NAME.fullmatch(path.name)]

    def read(self, path: Path) -> Draft:
        return self._pending.get(path) or read_draft(path)

    def claim(self, path: Path, key: DraftKey) -> Path:
        """Put this window's mark on a draft. Of two windows that try, only one can rename it."""
        if self._window in path.name:
            return path
        taken = InputError("Another window has these edits open.", "Work on them there.")
        if self.in_other_window(path):
            raise taken
        self._hold_lock()
        own = self.new_path(key)
        try:
            path.rename(own)
        except FileNotFoundError as error:
            raise taken from error
        except OSError:
            pass  # in a read-only folder, the draft still opens
        return own

    def in_other_window(self, path: Path) -> bool:
        """The system lets go of a window's lock however its process ends."""
        name = _NAME.fullmatch(path.name)
        if not name or name["window"] == self._window:
            return False
        from filelock import FileLock, Timeout

        lock = self.folder / f"{name['window']}.lock"
        try:
            if lock.exists():
                with FileLock(lock, blocking=False):
                    for unfinished in self.folder.glob(f".partial-*-{name['window']}-*"):
                        unfinished.unlink()
                lock.unlink()
        except Timeout:
            return True
        except OSError:
            pass
        return False

    def _entry(self, path: Path) -> Entry:
        elsewhere = self.in_other_window(path)
        try:
            draft = self.read(path)
        except InputError as error:
            return Entry(path, None, error, elsewhere)
        return Entry(path, replace(draft, mask=replace(draft.mask, regions={})), None, elsewhere)

    def _hold_lock(self) -> None:
        from filelock import FileLock

        # Without the lock another window may take a draft over, but this one then writes anew.
        with suppress(OSError, NotImplementedError):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            with self._turn:
                if not self._lock:
                    lock = FileLock(self.folder / f"{self._window}.lock", thread_local=False)
                    lock.acquire(blocking=False)
                    self._lock = lock

    def _ask(self) -> int:
        self._asked += 1
        self._turn.notify_all()
        if not self._writer:
            self._writer = threading.Thread(target=self._write_on, name="drafts", daemon=True)
            self._writer.start()
        return self._asked

    def _write_on(self) -> None:
        def closed() -> bool:
            return self._writer is not threading.current_thread()

        while True:
            with self._turn:
                pause = RETRY_SECONDS if self._pending else None
                self._turn.wait_for(lambda: closed() or self._asked > self._tried, pause)
                if closed():
                    return
                asked, batch = self._asked, list(self._pending.items())
            problems = [problem for item in batch if (problem := self._write(*item))]
            had_problem, self.problem = bool(self.problem), next(iter(problems), None)
            if had_problem != bool(problems) and not closed():
                self._on_problem_change()
            with self._turn:
                self._tried = asked
                self._turn.notify_all()

    def _write(self, path: Path, draft: Draft | None) -> Exception | None:
        try:
            if draft:
                self._hold_lock()
                write_draft(draft, path)
            else:
                with suppress(OSError):  # one too many loses nothing
                    path.unlink()
        except Exception as error:  # whatever it is, the user must hear, and the thread go on
            return error
        with self._turn:
            if self._pending.get(path, False) is draft:
                del self._pending[path]
        return None
