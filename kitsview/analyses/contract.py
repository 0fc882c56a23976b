"""What an analysis file declares. Its menu entry, form, command and help follow from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, InstanceOf, PlainSerializer

from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Kind
from kitsview.core.context import Context
from kitsview.core.result import Result

OpenedCohort = Annotated[
    InstanceOf[Cohort], PlainSerializer(lambda own: str(own.source or own.origin or own.name))
]
"""A second cohort that Python passes in place of its path."""


class BaseParams(BaseModel):
    """Give each field a `title` and a `description`; they label the form and the help."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        arbitrary_types_allowed=True,
        defer_build=True,
    )


@dataclass(frozen=True)
class ColumnChoice:
    """In `Annotated`, marks a field that names a column of the cohort, or a list of them."""

    kinds: tuple[Kind, ...] = ("number", "category", "boolean")
    default: str | None = None
    """The key of `Cohort.defaults` that fills the field when the user leaves it out."""
    or_first: bool = False
    """With no such default, take the record's first suitable column that no other field names."""


@dataclass(frozen=True)
class LevelChoice:
    """Marks a field that names one value of the column that the field `of` names."""

    of: str


@dataclass(frozen=True)
class CaseChoice:
    """Marks a field that names a case: by default the open one, else the first."""


@dataclass(frozen=True)
class ModelChoice:
    """Marks a field that takes a fitted model. Left empty, the window gives its latest."""


@dataclass(frozen=True)
class StepChoice:
    """Marks a field that names another analysis with its options. The window offers its latest."""


@dataclass(frozen=True)
class CohortChoice:
    """Marks a path to a second cohort, for `open_other`. A study keeps what was added to it."""

    masks: bool = False


@dataclass(frozen=True)
class PresetChoice:
    """Marks a field that names a radiomics preset. A study keeps a copy of a user's own."""


@dataclass(frozen=True)
class Destination:
    """Marks a path that the analysis writes to. The form forgets it once it has been used."""

    kind: str
    suffix: str
    """Empty for a folder."""


@dataclass(frozen=True)
class KeptName:
    """Marks the name under which the cohort keeps what was found. The form forgets it too."""


@dataclass(frozen=True)
class Downloads:
    """Marks the switch that lets a run fetch something. A replay turns it off."""


@dataclass(frozen=True)
class Live:
    """Marks a field whose change needs only `Analysis.restate`, so the window follows it at once.

    With limits, a number gets a slider.
    """

    low: float | None = None
    high: float | None = None
    log: bool = False
    of: str = ""
    """An earlier field that a typed value belongs to. The window empties it when that changes."""


@dataclass(frozen=True)
class Offered:
    """Marks a text field whose choices come from the result: `artefacts["offers"][name]` maps
    each value to its title."""


@dataclass(frozen=True)
class Carried:
    """Between the forms of one menu entry, the field's value goes only to one with this meaning.

    Otherwise it goes to the one with the same name, title and default.
    """

    meaning: str


@dataclass(frozen=True)
class Advanced:
    """Marks a field that the form shows only on request."""


@dataclass(frozen=True)
class Analysis:
    """An analysis file assigns one to `ANALYSIS`. Its name and menu come from the file's path."""

    title: str
    summary: str
    params: type[BaseParams]
    run: Callable[[Cohort, Any, Context], Result]
    reads_images: bool = False
    """It works on images or masks, in threads. Otherwise it runs in the worker process."""
    test_rows: Literal["analysed", "projected", "unread", "held back"] = "analysed"
    """What it does with the test rows of its `partition` parameter, for the log of their uses."""
    uses_test_sets: bool = True
    """False if it only makes or lists them, and so is never logged."""
    one_row_each: bool = False
    """Of a table with several rows for a patient, it is given only the first of each."""
    knows_patients: bool = False
    """It allows for several rows of one patient, which `rows.patient_numbers` tells it."""
    lengthy: bool = False
    """It takes minutes, or downloads something, so its form waits for Run."""
    requires: Callable[[], None] = field(default=lambda: None)
    """Raises an InputError that says what to install, if an optional package is missing."""
    restate: Callable[[Result, Cohort, Any, Context], Result] | None = None
    """A new Result from an earlier one's artefacts, when only `Live` fields have changed."""
    preset: Callable[[Cohort], Mapping[str, Any]] = field(default=lambda demo: {})
    """Parameters for a small, quick run on the demo cohort, which the conformance suite uses."""
