"""Why a column may not predict an outcome: what it is, when it is known, or what it tells."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from kitsview.analyses.modelling.task import Outcome
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.tables.naming import is_code_name, words_of
from kitsview.cohort.tables.special_values import NOTE_SUFFIX
from kitsview.core.columns import Column, Stage
from kitsview.core.errors import InputError
from kitsview.stats.learning.leakage import Sign, are_copies

_STAGES: tuple[Stage, ...] = get_args(Stage)
_REMOVE = "Remove it from “Predictors”"
DECLARE = f"{_REMOVE} or, if it is truly known beforehand, list it under --known-in-time."
SIGNS: Mapping[Sign, str] = {
    "copy": "is the outcome under another name or coding",
    "separates": "tells the outcome almost without fail",
    "bands": "is the outcome cut into bands",
    "gaps": "is missing in a pattern that mirrors the outcome",
    "endpoint": "belongs to another event in the same follow-up",
}
_AFTERWARDS = re.compile(
    r"\b((os|[dpr]fs|css|fu|surv|[dpr]) ?time|os|[dpr]fs|css|recur(red|rence)?|relapsed?|"
    r"progress(ed|ion)|dead|death|died|deceased|survival|follow ?up|"
    r"(?<!neo )adjuvant|salvage|palliative|post ?op(erative)?|after (surgery|nephrectomy))\b"
)


def is_later(stage: Stage | None, than: Stage | None) -> bool:
    return stage is not None and than is not None and _STAGES.index(stage) > _STAGES.index(than)


def sounds_like_a_result(name: str, column: Column) -> bool:
    """Where no dictionary says when it is known. Only a user who names it gets it."""
    is_named_so = column.role is None and _AFTERWARDS.search(" ".join(words_of(name)))
    return not column.known and bool(column.role == "outcome" or is_named_so)


def usual_decision_time(cohort: Cohort, outcome: Outcome) -> Stage | None:
    """A diagnosis is wanted before surgery is planned, and its consequences while it is."""
    known = cohort.column(outcome.name).known
    if known in ("during surgery", "in follow-up"):
        return "at planning"
    has_stages = known or any(column.known for column in cohort.dictionary.values())
    return "before surgery" if has_stages else None


@dataclass(frozen=True)
class Guard:
    cohort: Cohort
    outcome: Outcome
    decision_time: Stage | None
    declared: Collection[str]
    """Columns that the user says are known in time."""
    patient: str | None

    def objection(self, name: str, column: Column) -> InputError | None:
        """From the dictionary alone. A derived column answers for what it was derived from."""
        label = f"“{column.label}”"
        if name in (self.outcome.name, self.outcome.name + NOTE_SUFFIX, self.outcome.event):
            return InputError(f"{label} is the outcome itself.", f"{_REMOVE}.")
        if name == self.outcome.entry:
            return InputError(f"{label} is the time of entry, so it cannot predict.", f"{_REMOVE}.")
        if column.role == "id" or name in (self.cohort.id_column, self.patient):
            return InputError(f"{label} identifies patients.", f"{_REMOVE}.")
        if column.role is None and is_code_name(name) and name not in self.declared:
            return InputError(f"{label} is named like an id.", DECLARE)
        if column.role in ("time", "event") and (column.known or name not in self.declared):
            remedy = f"{_REMOVE}." if column.known else DECLARE
            return InputError(f"{label} records follow-up, so it cannot predict.", remedy)
        if is_later(column.known, self.decision_time):
            return InputError(
                f"{label} is known only {column.known}, and the prediction is made "
                f"{self.decision_time}.",
                f"{_REMOVE}, or move the decision time: --decision-time “{column.known}”.",
            )
        for source in self._sources(name) if name not in self.declared else ():
            if error := self.objection(source, self.cohort.column(source)):
                cause = f"{label} is derived from a column that cannot predict. {error.cause}"
                return InputError(cause, DECLARE)
        return None

    def copies_of_later(self, names: Sequence[str], x: np.ndarray) -> dict[int, InputError]:
        """By column of `x`: numbers of no stated stage that repeat a later column, in any unit.

        A joined table brings those in under new names.
        """
        cohort, found = self.cohort, {}
        undated = [
            place
            for place, name in enumerate(names)
            if not cohort.column(name).known and name not in self.declared
        ]
        numbers = cohort.record.select_dtypes("number")
        later = [n for n in numbers if is_later(cohort.column(str(n)).known, self.decision_time)]
        for name in later if undated else ():
            values, source = (
                numbers[name].to_numpy(float, na_value=np.nan),
                cohort.column(str(name)),
            )
            for place in np.compress(are_copies(x[:, undated], values), undated).tolist():
                found[place] = InputError(
                    f"“{cohort.column(names[place]).label}” repeats “{source.label}”, which is "
                    f"known only {source.known}.",
                    DECLARE,
                )
        return found

    def _sources(self, name: str) -> list[str]:
        derived = self.cohort.additions.derived if self.cohort.additions else ()
        return [own for each in derived if each.name == name for own in each.inputs if own != name]
