"""A study: the steps that were run on one cohort, with their results, in one file."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kitsview.analyses import registry
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.filters import apply_steps
from kitsview.cohort.opening import DEMO, open_cohort, open_with
from kitsview.cohort.snapshots import Snapshot
from kitsview.cohort.store import OTHERS, VALUES, SettingsStore, cohort_path
from kitsview.cohort.study_file import (
    SUFFIX,
    Contents,
    StudyFile,
    damage,
    is_study,
    study_file,
)
from kitsview.core.context import Context, LocalContext
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.study.relinking import move_cohort, move_file, moves_of
from kitsview.study.step import StudyStep

if TYPE_CHECKING:
    from kitsview.analyses.modelling.model import Model
    from kitsview.study.inputs import Inputs
    from kitsview.study.recording import Prepared

FilePath = str | PathLike[str]
Runner = Callable[[str, Cohort, Mapping[str, Any], Context], Result]
_UNCHANGED: Any = object()


class Study:
    """Each change is made to what the file holds at that moment, so no other window's is lost.

    Its properties give what was last read or written, and never wait for the disk.
    """

    def __init__(self, file: StudyFile, unwritten: Contents | None = None) -> None:
        self._file, self._unwritten = file, unwritten
        self._take(unwritten or file.contents())

    @classmethod
    def open(cls, path: FilePath) -> "Study":
        file = study_file(Path(path))
        if not file.path.is_file():
            raise InputError("There is no such study.", "Check the path.", Path(path))
        return cls(file)

    @classmethod
    def of(cls, cohort: Cohort) -> "Study":
        """The one that it was opened from, or else its automatic one in the settings folder."""
        if isinstance(store := cohort.study, StudyFile | Snapshot):
            return cls(store.file if isinstance(store, Snapshot) else store)
        file = study_file(cohort_path(_origin_of(cohort), SUFFIX))
        return cls(file, None if file.path.exists() else Contents.empty(cohort.origin))

    @classmethod
    def create(cls, path: FilePath, cohort: Cohort, *, overwrite: bool = False) -> "Study":
        """With no steps, and a copy of what has been added to the cohort."""
        return cls._written(Path(path), Contents.empty(_origin_of(cohort)), cohort, overwrite)

    def save_as(self, path: FilePath, cohort: Cohort | None, *, overwrite: bool = False) -> "Study":
        """A copy. An automatic study needs its cohort, whose additions it then takes along."""
        if study_file(Path(path)).path == self.path and self.path.exists():
            return self
        with suppress(InputError):  # what was last read is then all that there is
            self.refresh()
        old = self._contents
        copy = Contents(dict(old.index), dict(old.parts))
        copy.index["source"] = cohort.origin if cohort is not None else old.index["source"]
        return self._written(Path(path), copy, cohort if self.is_automatic else None, overwrite)

    @property
    def path(self) -> Path:
        return self._file.path

    @property
    def source(self) -> str:
        """Where the cohort was when the study was saved, or "demo"."""
        return self._contents.index["source"]

    @property
    def is_automatic(self) -> bool:
        return self.path == cohort_path(self.source, SUFFIX).resolve()

    @property
    def address(self) -> str:
        """What opens it again: its file or, if it is automatic, its cohort."""
        return self.source if self.is_automatic else str(self.path)

    @property
    def title(self) -> str:
        unnamed = f"Study of {Path(self.source).name}" if self.is_automatic else self.path.stem
        return self.details.get("title") or unnamed

    @property
    def details(self) -> dict[str, str]:
        """The user's words for the report: `title`, `authors`, `question`."""
        return dict(self._contents.index["details"])

    @property
    def view(self) -> dict[str, Any]:
        """The window's state. It may be anything that JSON holds."""
        return dict(self._contents.index["view"])

    def __repr__(self) -> str:
        lines = (f"{own.number}. {own.title}: {own.summary}" for own in self.steps)
        return "\n".join([f"<Study {self.title}>", *lines])

    def __getitem__(self, number: int) -> StudyStep:
        if found := next((own for own in self.steps if own.number == number), None):
            return found
        raise InputError(f"It has no step {number}.", "`kitsview history` lists them.", self.path)

    def refresh(self) -> bool:
        """Take what others have saved, and say whether there was anything."""
        if not self.path.exists() or (now := self._file.contents()) is self._contents:
            return False
        now.check_is_of(self.source, self.path)
        self._take(now)
        return True

    def result(self, step: StudyStep | int) -> Result:
        """As it was stored. Nothing is computed."""
        from kitsview.study.result_file import unpack_provenance, unpack_result

        step = self._step(step)
        with self._undamaged():
            result = unpack_result(self._part(step.result))
            result.provenance = unpack_provenance(self._part(step.provenance))
        result.analysis, result.params = step.analysis, dict(step.params)
        if step.model_made:
            result.artefacts["model"] = self._model(step.model_made)
        return result

    def inputs(self, step: StudyStep | int) -> "Inputs":
        from pydantic import TypeAdapter

        from kitsview.study.inputs import Inputs

        with self._undamaged():
            return TypeAdapter(Inputs).validate_json(self._part(self._step(step).inputs))

    def given(self, step: StudyStep | int) -> dict[str, Any]:
        """What runs it again: its parameters and its model, but nothing that writes a file."""
        from kitsview.study.recording import given_again

        step = self._step(step)
        with self._undamaged():
            return given_again(step, self._file, self._contents.parts.get(step.model_taken))

    def locate(self, path: str) -> Path:
        """Where a file that a step names is now."""
        return self._file.locate(path)

    def latest_model(self) -> "Model | None":
        parts = (own.model_made or own.model_taken for own in reversed(self.steps))
        return self._model(part) if (part := next(filter(None, parts), "")) else None

    def model_of(self, step: StudyStep | int) -> "Model | None":
        """The one that the step was given."""
        return self._model(part) if (part := self._step(step).model_taken) else None

    def snapshot(self, step: StudyStep | int, *, logs: bool = True) -> Snapshot:
        step = self._step(step)
        parts = _only(VALUES, self._contents.index["documents"]) | step.documents
        documents = {name: self._part(part) for name, part in parts.items()}
        log = SettingsStore(self.source) if self.is_automatic else self._file
        ran = step.analysis, step.params, step.patients
        return Snapshot(
            documents, file=self._file, step=step.number, ran=ran, log=log if logs else None
        )

    def cohort(self, context: Context | None = None, step: StudyStep | int | None = None) -> Cohort:
        """As it is now or, with a step, that step's rows with what had been added by then."""
        context = context or LocalContext()
        if step is None:
            return open_cohort(self.address, context=context)
        step = self._step(step)
        whole = self.cohort_in(self.snapshot(step), context)
        return apply_steps(whole, step.filters, step.subset, context)

    def cohort_in(self, snapshot: Snapshot, context: Context) -> Cohort:
        return open_with(self._file.source(), snapshot, context)

    def changes(self, cohort: Cohort, context: Context | None = None) -> dict[int, list[str]]:
        """By number, how the whole cohort as it is now differs from what each step read."""
        from kitsview.study.inputs import changes_by_step

        return changes_by_step(self.steps, self.inputs, cohort, context or LocalContext())

    def run(
        self,
        name: str,
        cohort: Cohort,
        given: Mapping[str, Any],
        context: Context | None = None,
        runner: Runner = registry.run_analysis,
    ) -> tuple[StudyStep, Result]:
        """Run an analysis, and add it."""
        context, start = context or LocalContext(), time.perf_counter()
        result = runner(name, cohort, given, context)
        return self.add(result, cohort, given, time.perf_counter() - start), result

    def add(
        self,
        result: Result,
        cohort: Cohort,
        given: Mapping[str, Any] | None = None,
        seconds: float = 0.0,
        replacing: int | None = None,
    ) -> StudyStep:
        """`cohort` holds the rows that it ran on, and `given` the model that it took, if any."""
        return self.keep(self.prepare(result, cohort, given, seconds), replacing)

    def prepare(
        self,
        result: Result,
        cohort: Cohort,
        given: Mapping[str, Any] | None = None,
        seconds: float = 0.0,
    ) -> "Prepared":
        """The half of `add` that looks at the cohort. It writes nothing."""
        from kitsview.study.recording import prepare

        return prepare(result, cohort, given or {}, seconds, LocalContext())

    def keep(self, prepared: "Prepared", replacing: int | None = None) -> StudyStep:
        """A step that the study already has, with the same inputs and result, is not repeated."""
        kept = prepared.step

        def edit(contents: Contents) -> None:
            nonlocal kept
            contents.parts |= prepared.parts
            values = {name: contents.put(own) for name, own in prepared.values.items()}
            lasting = _only(OTHERS, kept.documents) | values
            contents.index["documents"] = contents.index["documents"] | lasting
            steps = {own.number: own for own in self._steps_in(contents)}
            if old := steps.get(replacing or 0):
                kept = replace(kept, number=old.number, caption=old.caption, reported=old.reported)
            elif twin := next((own for own in steps.values() if _are_twins(own, kept)), None):
                kept = twin
                return
            else:
                kept = replace(kept, number=max([contents.index["last"], *steps]) + 1)
                contents.index["last"] = kept.number
            _set_steps(contents, (steps | {kept.number: kept}).values())

        self._change(edit)
        return kept

    def remove(self, *numbers: int) -> None:
        self._change_steps(lambda step: None if step.number in numbers else step)

    def annotate(
        self, number: int, *, caption: str = _UNCHANGED, reported: Sequence[str] | None = _UNCHANGED
    ) -> None:
        """`reported` names the figures and tables to print. None leaves that to the report."""
        changes: dict[str, Any] = {} if caption is _UNCHANGED else {"caption": caption}
        if reported is not _UNCHANGED:
            changes["reported"] = None if reported is None else tuple(reported)
        self._change_steps(lambda own: replace(own, **changes) if own.number == number else own)

    def describe(self, **details: str) -> None:
        def edit(contents: Contents) -> None:
            merged = contents.index["details"] | details
            contents.index["details"] = {name: str(own) for name, own in merged.items() if own}

        self._change(edit)

    def save_view(self, view: Mapping[str, Any]) -> None:
        self._change(lambda contents: contents.index.update(view=json.loads(json.dumps(view))))

    def named_files(self) -> list[str]:
        """The second cohorts and other files that its steps read, where they were then."""
        inputs = map(self.inputs, self.steps)
        paths = (path for own in inputs for path in (*own.files, *own.others) if path != DEMO)
        return list(dict.fromkeys(paths))

    def relink(
        self, data: FilePath, context: Context | None = None, *, of: FilePath | None = None
    ) -> Cohort:
        """Take the cohort from another place. Other files are looked for as if they moved too.

        With `of`, the path or name of one of `named_files`, it is that which has moved.
        """
        if (of is None and is_study(Path(data))) or self.is_automatic:
            remedy = "Relink a saved study, to the cohort's folder or table."
            raise InputError("This cannot be relinked.", remedy, Path(data))
        context = context or LocalContext()
        if of is None:
            new = open_with(DEMO if data == DEMO else Path(data), self._file, context).origin
            self._change(partial(move_cohort, self.source, new, self.path.parent))
        else:
            moves = moves_of(self.named_files(), str(of), Path(data), self.locate)
            self._change(partial(move_file, moves))
        return self.cohort(context)

    @classmethod
    def _written(
        cls, path: Path, contents: Contents, cohort: Cohort | None, overwrite: bool
    ) -> "Study":
        from kitsview.study.documents import starting_documents

        if not is_study(path):
            raise InputError("This is no name for a study.", f"End it with {SUFFIX}.", path)
        if cohort is not None:
            documents = starting_documents(cohort)
            parts = {name: contents.put(own) for name, own in documents.items()}
            contents.index["documents"] = _only(OTHERS, contents.index["documents"]) | parts
        (file := study_file(path)).create(contents, overwrite)
        return cls(file)

    def _take(self, contents: Contents) -> None:
        self.steps = self._steps_in(contents)
        self._contents = contents

    def _steps_in(self, contents: Contents) -> tuple[StudyStep, ...]:
        index = contents.index
        with self._undamaged():
            if not index["steps"]:
                return ()
            from pydantic import TypeAdapter

            return TypeAdapter(tuple[StudyStep, ...]).validate_python(index["steps"])

    def _change(self, edit: Callable[[Contents], None]) -> None:
        def checked(contents: Contents) -> None:
            self._steps_in(contents)  # a damaged file is left as it is
            contents.check_is_of(self.source, self.path)
            edit(contents)

        self._take(self._file.change(checked, self._unwritten))
        self._unwritten = None

    def _change_steps(self, change: Callable[[StudyStep], StudyStep | None]) -> None:
        def edit(contents: Contents) -> None:
            _set_steps(contents, filter(None, map(change, self._steps_in(contents))))

        self._change(edit)

    def _step(self, step: StudyStep | int) -> StudyStep:
        return step if isinstance(step, StudyStep) else self[step]

    def _part(self, checksum: str) -> bytes:
        if checksum not in self._contents.parts:
            raise InputError("That step has been removed.", "Run it again.", self.path)
        return self._contents.parts[checksum]

    def _model(self, part: str) -> "Model":
        from kitsview.analyses.modelling.saving import unpack_model

        with self._undamaged():
            return unpack_model(BytesIO(self._part(part)))

    @contextmanager
    def _undamaged(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            error.path = error.path or self.path
            raise
        except Exception as error:
            raise damage(self.path) from error


def _only(prefix: str, documents: Mapping[str, str]) -> dict[str, str]:
    return {name: part for name, part in documents.items() if name.startswith(prefix)}


def _origin_of(cohort: Cohort) -> str:
    if not cohort.origin:
        remedy = "Save the table as a file, and open that."
        raise InputError("A study must be able to find its data again.", remedy)
    return cohort.origin


def _are_twins(first: StudyStep, second: StudyStep) -> bool:
    same = ("analysis", "params", "filters", "result", "inputs", "model_taken")
    return all(getattr(first, name) == getattr(second, name) for name in same)


def _set_steps(contents: Contents, steps: Iterable[StudyStep]) -> None:
    contents.index["steps"] = json.loads(json.dumps([*map(asdict, steps)], default=float))
