"""The study that goes with an open cohort, or the reason why there is none."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.opening import open_cohort
from kitsview.cohort.source_stamps import SourceStamps
from kitsview.cohort.study_file import MovedError, study_file
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.study.step import StudyStep
from kitsview.study.study import Study


@dataclass(eq=False)
class OpenStudy:
    cohort: Cohort
    """As it was opened. It is empty if the data have moved."""
    study: Study | None = None
    unreadable: InputError | None = None
    moved: MovedError | None = None
    sources: SourceStamps = field(init=False)

    def __post_init__(self) -> None:
        self.sources = SourceStamps(self.cohort)

    @classmethod
    def of(cls, cohort: Cohort) -> "OpenStudy":
        """A cohort opens even if its automatic study does not."""
        opened = cls(cohort)
        opened.refresh()
        return opened

    @classmethod
    def at(cls, source: str | Path, options: dict[str, Any], context: Context) -> "OpenStudy":
        try:
            cohort = open_cohort(source, context=context, pair=False, **options)  # a dialog pairs
        except MovedError as error:
            study = Study.open(source)
            return cls(Cohort.of_cases([], Path(study.source).name), study, moved=error)
        return cls.of(cohort) if cohort.study is None else cls(cohort, Study.of(cohort))

    @property
    def steps(self) -> tuple[StudyStep, ...]:
        return self.study.steps if self.study else ()

    @property
    def is_named(self) -> bool:
        """It is a file that the user chose, not the cohort's automatic one."""
        return self.study is not None and not self.study.is_automatic

    @property
    def title(self) -> str:
        return self.study.title if self.study and self.is_named else self.cohort.name

    @property
    def address(self) -> str:
        """What opens it again."""
        if self.study and self.is_named:
            return str(self.study.path)
        return str(self.cohort.source or self.cohort.origin)

    def refresh(self) -> bool:
        """Take what other windows have saved, and say whether anything is different."""
        before = self.study, str(self.unreadable)
        try:
            self.study = self.study or Study.of(self.cohort)
            changed, self.unreadable = self.study.refresh(), None
        except InputError as error:
            changed, self.unreadable = False, error
        return changed or before != (self.study, str(self.unreadable))

    def housing(self, cohort: Cohort) -> Cohort:
        """The cohort as if opened from this study, which may be a copy of the one that it was."""
        return replace(cohort, study=study_file(self.address)) if self.is_named else cohort

    def readable(self) -> Study:
        self.refresh()
        if self.unreadable:
            raise self.unreadable
        assert self.study
        return self.study
