"""An outcome, and the features that may be selected for it without giving it away."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from kitsview.analyses.contract import Advanced, BaseParams, ColumnChoice
from kitsview.analyses.feature_choice import some_of
from kitsview.analyses.feature_matrix import (
    FeatureMatrix,
    LogSkewed,
    MixedFeatures,
    Partition,
    feature_matrix,
)
from kitsview.analyses.features._terms import with_indicators
from kitsview.analyses.modelling.guards import is_later
from kitsview.analyses.rows import Rows
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column
from kitsview.core.context import Context
from kitsview.core.errors import InputError

_LEAST_ROWS = 10
_LEAST_IN_A_CLASS = 4


class CandidateParams(BaseParams):
    outcome: Annotated[str, ColumnChoice(default="outcome")] = Field(
        title="Outcome", description="A column of numbers, or one with two values."
    )
    features: MixedFeatures = None
    partition: Partition = None
    log: Annotated[LogSkewed, Advanced()] = False
    allow_later: Annotated[bool, Advanced()] = Field(
        default=False,
        title="Allow later columns",
        description="Also consider other outcomes, and columns known only after this one.",
    )


@dataclass(frozen=True)
class Candidates:
    """With a partition, of its training rows only."""

    matrix: FeatureMatrix
    sources: np.ndarray
    """For each feature, the column that it came from, which a category's levels share."""
    y: np.ndarray
    binary: bool
    outcome: Column
    notes: tuple[str, ...]

    @property
    def x(self) -> np.ndarray:
        return self.matrix.values


def find_candidates(cohort: Cohort, params: CandidateParams, context: Context) -> Candidates:
    cohort.rows([params.outcome], context)
    outcome = cohort.column(params.outcome)
    barred: dict[str, Column] = {}

    def admit(name: str, column: Column, *, named: bool = False) -> bool:
        too_late = is_later(column.known, outcome.known) or (
            not named and _is_result(column, outcome)
        )
        if name == params.outcome or (too_late and not params.allow_later):
            barred[name] = column
        return name not in barred

    if params.features:
        left = [name for name in params.features if admit(name, cohort.column(name), named=True)]
        if not left:
            raise InputError(_barred_note(barred), "Name other columns under “Features”.")
        params = params.model_copy(update={"features": left})
    matrix, sources = with_indicators(
        feature_matrix(
            cohort,
            params,
            context,
            partition=params.partition,
            training_only=True,
            log=params.log,
            admit=admit,
            least_rows=_LEAST_ROWS,
        )
    )
    y, binary, coding = _outcome(matrix.rows, params.outcome)
    notes = (*matrix.notes, *([_barred_note(barred)] if barred else []), *coding)
    return _without_copies(Candidates(matrix, sources, y, binary, outcome, notes))


def _is_result(column: Column, outcome: Column) -> bool:
    """Another outcome that is not known earlier, as grade is not before malignancy."""
    return column.role in ("outcome", "time", "event") and not is_later(outcome.known, column.known)


def _barred_note(barred: dict[str, Column]) -> str:
    return f"Not candidates, being outcomes or known too late: {some_of([*barred.values()])}."


def _outcome(rows: Rows, name: str) -> tuple[np.ndarray, bool, list[str]]:
    column, levels = rows.columns[name], rows.levels(name)
    remedy = "Choose an outcome with two values, or one of numbers."
    if column.role == "id":
        raise InputError(f"“{column.label}” identifies patients.", remedy)
    if len(levels) == 1:
        raise InputError(f"“{column.label}” is constant in these rows.", remedy)
    notes = []
    if column.role in ("time", "event"):
        notes.append(f"“{column.label}” is taken as it stands: censoring is ignored.")
    if len(levels) > 2:
        if column.kind != "number":
            raise InputError(f"“{column.label}” has {len(levels):,} levels.", remedy)
        return rows.numbers(name), False, notes
    y = rows.holds(name, levels[1]).astype(float)
    counts = int(y.sum()), int((1 - y).sum())
    yes, no = column.format(levels[1]), column.format(levels[0])
    coding = f"“{column.label}” is {yes} in {counts[0]:,} patients and {no} in {counts[1]:,}."
    if min(counts) < _LEAST_IN_A_CLASS:
        raise InputError(coding, f"Selection needs at least {_LEAST_IN_A_CLASS} of each.")
    return y, True, [*notes, f"{coding} A positive effect points to {yes}."]


def _without_copies(found: Candidates) -> Candidates:
    """Without the outcome under another name, or in another unit."""
    matrix = found.matrix
    scores = matrix.standardised()
    r = (found.y - found.y.mean()) @ scores / found.y.std(ddof=1) / (len(scores) - 1)
    if not (copies := np.abs(r) > 1 - 1e-9).any():
        return found
    names = some_of([matrix.columns[place] for place in np.flatnonzero(copies).tolist()])
    note = f"Not candidates, being copies of the outcome: {names}."
    if copies.all():
        raise InputError(note, "Name other columns under “Features”.")
    kept = np.flatnonzero(~copies).tolist()
    narrow = replace(
        matrix,
        values=matrix.values[:, kept],
        imputed=matrix.imputed[:, kept],
        names=[matrix.names[place] for place in kept],
        columns=[matrix.columns[place] for place in kept],
    )
    return replace(found, matrix=narrow, sources=found.sources[kept], notes=(*found.notes, note))
