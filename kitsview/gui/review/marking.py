"""The open cohort's marks: shown at once, saved in the background, and then made columns."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QCloseEvent

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.editing import additions_of
from kitsview.cohort.marks import MarkBook, with_saved_marks
from kitsview.cohort.saved import Mark, Verdict
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.gui.study.autosave import RETRY_MS
from kitsview.gui.theme import current_theme
from kitsview.gui.workspace import Workspace, home_of

SYMBOLS = {"unreviewed": "", "accepted": "✓", "flagged": "⚑", "rejected": "✕"}
_SERIES = {"accepted": 2, "flagged": 1, "rejected": 3}


def verdict_color(verdict: Verdict) -> str:
    return current_theme().color(_SERIES.get(verdict))


class Marking(QObject):
    changed = Signal()
    recovered = Signal(Exception)
    """With the failure that no longer holds."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._books: dict[object, MarkBook] = {}
        """By `home_of` the cohort: the open one's, and any that still hold unsaved marks."""
        self._left: set[object] = set()
        """The homes whose books have moved to a copy."""
        self.failure: Exception | None = None
        self._warned = False
        self.retrying = QTimer(self, interval=RETRY_MS, singleShot=True)
        self.retrying.timeout.connect(partial(self._start_saving, self._fail_again))
        workspace.cohort_opened.connect(self._take_cohort)
        workspace.columns_changed.connect(self._take_columns)

    @property
    def case(self) -> str | None:
        """The case on show. None while another is on its way, so that none is marked unseen."""
        loaded = self._workspace.loaded
        return loaded.case.id if loaded and loaded.case.id == self._workspace.requested_id else None

    @property
    def book(self) -> MarkBook | None:
        cohort = self._workspace.cohort
        return None if cohort is None else self._books.get(home_of(cohort))

    def mark_of(self, case: str | None) -> Mark:
        return self.book[case] if self.book and case else Mark()

    def progress(self) -> str:
        cohort, book = self._workspace.cohort, self.book
        if cohort is None or not book or not cohort.cases:
            return ""
        return f"{len(book.reviewed() & cohort.cases.keys()):,} of {len(cohort.cases):,} reviewed"

    def judge(self, verdict: Verdict) -> None:
        """Mark the open case and move on."""
        if self.book and (case := self.case):
            self.book.set(case, verdict)
            self._workspace.news.emit(f"{case} is {verdict}.")
            self._workspace.step_case(1)
            self.save()

    def clear(self) -> None:
        """The comment stays."""
        if self.book and (case := self.case):
            self.book.set(case, "unreviewed")
            self.save()

    def comment(self, book: MarkBook, case: str, text: str) -> None:
        book.set(case, comment=text)
        self.save()

    def save(self) -> None:
        self._warned = False
        self.changed.emit()
        self._start_saving(self._fail)

    def save_before_closing(self, event: QCloseEvent) -> None:
        """If that fails, the window stays open once, with the reason."""
        try:
            _save_books(list(self._books.values()))
        except InputError as error:
            if not self._warned:
                self._fail(error, " Quit again to leave without them.")
                self._warned = True
                event.ignore()

    def hand_over(self, old: Cohort, new: Cohort) -> None:
        """Marks go along into a study's copy, as do those that are made until it has opened."""
        if (book := self._books.get(home_of(old))) and home_of(old) != home_of(new):
            book.move_to(new)
            self._books[home_of(new)] = book
            self._left.add(home_of(old))

    def _start_saving(self, failed: Callable[[Exception], None]) -> None:
        self.retrying.stop()
        if (cohort := self._workspace.cohort) is not None:
            work = partial(_save, list(self._books.values()), cohort)
            done = partial(self._take_saved, cohort)
            self._workspace.jobs.start("marks", "", work, done, failed=failed)

    def _take_cohort(self) -> None:
        cohort = self._workspace.cohort
        assert cohort is not None
        # Its own book stays too, as the cohort may have been read before the last mark was saved.
        self._books = {
            home: book
            for home, book in self._books.items()
            if home not in self._left and (book.unsaved or home == home_of(cohort))
        }
        self._left.clear()
        if cohort.origin:  # without one, there is nothing to save marks under
            self._books.setdefault(home_of(cohort), MarkBook(cohort))
        self.changed.emit()
        if self.book and self.book.unsaved:
            self.save()
        self._take_columns()

    def _take_columns(self) -> None:
        """Another edit may land with marks that are older than ours, or newer."""
        cohort, book = self._workspace.cohort, self.book
        if cohort is not None and book and additions_of(cohort).marks != book.saved:
            self.save()

    def _take_saved(self, source: Cohort, marked: Cohort) -> None:
        failure, self.failure = self.failure, None
        if failure:
            self.recovered.emit(failure)
            self.changed.emit()
        if source is not self._workspace.cohort:  # edited meanwhile, so build on that edit
            self.save()
        elif self.book:
            self.book.saved = additions_of(marked).marks
            self._workspace.update_cohort(marked)
            self.changed.emit()

    def _fail(self, error: Exception, advice: str = "") -> None:
        if isinstance(error, InputError) and (lost := sum(b.unsaved for b in self._books.values())):
            cause = f"Not saved yet: {count_of(lost, 'mark')}. {error.cause}"
            error = InputError(cause, error.remedy + advice, error.path)
        self.failure = error
        self.retrying.start()
        self._workspace.problem.emit(error)
        self.changed.emit()

    def _fail_again(self, error: Exception) -> None:
        """Without a word, as the user has been told."""
        self.retrying.start()


def _save_books(books: list[MarkBook]) -> None:
    """One that cannot be written does not hold up the others."""
    with ExitStack() as stack:
        for book in books:
            stack.callback(book.save)


def _save(books: list[MarkBook], cohort: Cohort, context: Context) -> Cohort:
    _save_books(books)
    context.report(0.5)
    return with_saved_marks(cohort)
