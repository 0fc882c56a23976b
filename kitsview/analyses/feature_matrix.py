"""Many columns as one matrix of numbers without gaps, with notes on what was done to get it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field

from kitsview.analyses.contract import BaseParams, ColumnChoice
from kitsview.analyses.feature_choice import MOST_LEVELS, FeatureChoice, chosen_features, some_of
from kitsview.analyses.parameters import parameters_of
from kitsview.analyses.rows import Rows, chosen_rows
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.stats.collinearity import is_constant

_BEARABLE_LOSS = 0.1
_SKEWED = 1.0
_FEATURES = Field(
    title="Features",
    description="Columns, or patterns such as tumor_*. By default, the tumour’s measurements and "
    "radiomic features or, without masks, the numeric predictors.",
)

Features = Annotated[list[str] | None, FeatureChoice(("number", "boolean")), _FEATURES]
MixedFeatures = Annotated[list[str] | None, FeatureChoice(), _FEATURES]
"""Also takes categories, which the matrix holds as positions among `Column.levels`."""
Partition = Annotated[
    str | None,
    ColumnChoice(("category",)),
    Field(title="Partition", description="Fit only to the rows where this column is “train”."),
]
LogSkewed = Annotated[
    bool,
    Field(
        title="Log skewed features",
        description="Take the logarithm of each positive feature whose skewness is over 1.",
    ),
]


@dataclass(frozen=True)
class FeatureMatrix:
    values: np.ndarray
    """Patients × features, all finite. Every feature varies among the training rows."""
    names: Sequence[str]
    columns: Sequence[Column]
    """An entry for each feature, with its kind filled in."""
    rows: Rows
    """The same patients, in the other columns that the parameters name."""
    training: np.ndarray
    """True for the rows that anything may be fitted to: all, without a partition."""
    imputed: np.ndarray
    """True for each value that fills a gap."""
    notes: tuple[str, ...] = ()
    """They include those of `rows`."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def cases(self) -> np.ndarray:
        return self.rows.cases

    @property
    def labels(self) -> list[str]:
        return [column.label for column in self.columns]

    @property
    def feature_column(self) -> Column:
        """Describes a result's field that holds feature names."""
        return Column("Feature", levels=dict(zip(self.names, self.labels, strict=True)))

    def standardised(self) -> np.ndarray:
        """With mean 0 and sample SD 1 over the training rows."""
        own = self.values if self.training.all() else self.values[self.training]
        return (self.values - own.mean(axis=0)) / own.std(axis=0, ddof=1)

    def logged(self) -> "FeatureMatrix":
        """With the logarithms of the positive features that are skewed in the training rows."""
        scores = self.standardised()[self.training]
        skewed = np.einsum("ij,ij->j", scores * scores, scores) / len(scores) > _SKEWED
        skewed &= (self.values.min(axis=0) > 0) & [c.kind == "number" for c in self.columns]
        if not skewed.any():
            return self
        values, columns = self.values.copy(), list(self.columns)
        values[:, skewed] = np.log(values[:, skewed])
        for place in np.flatnonzero(skewed):
            unit = f"log {columns[place].unit}".strip()
            columns[place] = replace(columns[place], unit=unit, decimals=None)
        note = f"Logarithms were taken of {_counted(columns, skewed)}, being skewed."
        return replace(self, values=values, columns=columns, notes=(*self.notes, note))


def feature_matrix(
    cohort: Cohort,
    params: BaseParams,
    context: Context,
    *,
    partition: str | None = None,
    training_only: bool = False,
    log: bool = False,
    usable_rows: Callable[[Rows], Rows] = Rows.complete,
    admit: Callable[[str, Column], bool] = lambda name, column: True,
    least_features: int = 1,
    least_rows: int = 3,
) -> FeatureMatrix:
    """The columns that the `Features` field of `params` chooses.

    `partition` is one of the other columns that `params` names, and `usable_rows` picks rows by
    those. With `training_only`, no other row is even looked at. `admit` narrows the default set
    and the patterns, never a column that is named.

    A feature that is constant, or missing in over half the training rows, is dropped, and so is
    a row that lacks over half the features. Other rows with gaps are left out if they are at
    most a tenth; if more, the gaps take the training rows' median.
    """
    field, choice = next(
        (parameter.name, marker)
        for parameter in parameters_of(type(params))
        if (marker := parameter.marker(FeatureChoice))
    )
    others = chosen_rows(cohort, params.model_copy(update={field: None}), context)
    chosen = chosen_features(
        cohort,
        getattr(params, field),
        choice,
        context,
        lambda name, column: name not in others.columns and admit(name, column),
    )
    values, columns = _as_numbers(chosen)

    def usable(rows: Rows) -> Rows:
        if training_only and partition:
            fault = f"“{rows.columns[partition].label}” is not “train”"
            rows = rows.without([(fault, ~_training_rows(rows, partition))])
        return usable_rows(rows)

    rows, places = _usable(others, usable)
    values = values[places]
    training = _training_rows(rows, partition)
    _require_rows(training, least_rows)

    gaps = np.isnan(values)
    sparse = gaps[training].mean(axis=0) > 0.5
    constant = ~sparse & _is_constant(values[training])
    notes = _dropped(columns, sparse, "missing in over half the rows")
    kept = ~(sparse | constant)
    if kept.any():
        rows, places = _without_gaps(rows, gaps[:, kept], training, _pick(columns, kept))
        values, gaps, training = values[places], gaps[places], training[places]
        _require_rows(training, least_rows)
        constant = ~sparse & _is_constant(values[training])
        kept = ~(sparse | constant)
    notes += _dropped(columns, constant, "constant")
    if getattr(params, field) is None:
        copies = kept & pd.Index([own.tobytes() for own in values[training].T]).duplicated()
        notes += _dropped(columns, copies, "an exact copy of another")
        kept &= ~copies
    if kept.sum() < least_features:
        cause = f"This needs at least {count_of(least_features, 'feature')} but has {kept.sum()}."
        raise InputError(" ".join([cause, *notes]), "Name other columns under “Features”.")

    values, gaps, columns = values[:, kept], gaps[:, kept], _pick(columns, kept)
    notes += _fill(values, gaps, training, columns)
    names = chosen.table.columns[kept].tolist()
    every_note = tuple(dict.fromkeys([*chosen.notes, *rows.notes, *notes]))
    matrix = FeatureMatrix(values, names, columns, rows, training, gaps, every_note)
    return matrix.logged() if log else matrix


def _as_numbers(chosen: Rows) -> tuple[np.ndarray, list[Column]]:
    table, columns = chosen.table, dict(chosen.columns)
    codes = {}
    for name, column in chosen.columns.items():
        if column.kind != "category":
            continue
        if len(levels := chosen.levels(name)) > MOST_LEVELS:
            raise InputError(
                f"“{column.label}” has {len(levels):,} levels, too many for a feature.",
                "Merge its levels, or remove it from the features.",
            )
        codes[name] = table[name].astype(object).map({own: i for i, own in enumerate(levels)})
        columns[name] = replace(column, levels={str(own): column.format(own) for own in levels})
    values = (table.assign(**codes) if codes else table).to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan), list(columns.values())


def _usable(rows: Rows, usable_rows: Callable[[Rows], Rows]) -> tuple[Rows, np.ndarray]:
    """The rows that stay and their positions, since ids may repeat."""
    left = usable_rows(replace(rows, table=rows.table.reset_index(drop=True)))
    places = left.table.index.to_numpy()
    return replace(left, table=left.table.set_axis(rows.table.index[places])), places


def _training_rows(rows: Rows, partition: str | None) -> np.ndarray:
    if partition is None:
        return np.ones(len(rows), dtype=bool)
    training = (rows.table[partition].astype(str).str.strip().str.lower() == "train").to_numpy()
    if not training.any():
        raise InputError(
            f"No row of “{rows.columns[partition].label}” is “train”.",
            "Choose a column that the partition analysis made, or leave “Partition” empty.",
        )
    return training


def _require_rows(training: np.ndarray, least: int) -> None:
    if training.sum() < least:
        noun = "usable row" if training.all() else "usable training row"
        raise InputError(
            f"This needs at least {count_of(least, noun)} but has {training.sum()}.",
            "Loosen the filter, or choose columns with fewer gaps.",
        )


def _is_constant(values: np.ndarray) -> np.ndarray:
    return is_constant(np.stack([np.fmin.reduce(values), np.fmax.reduce(values)]))


def _without_gaps(
    rows: Rows, gaps: np.ndarray, training: np.ndarray, columns: Sequence[Column]
) -> tuple[Rows, np.ndarray]:
    faulty, fault = gaps.mean(axis=1) > 0.5, "over half the features ({}) are missing"
    incomplete = gaps.any(axis=1)
    if 0 < (incomplete & ~faulty)[training].mean() <= _BEARABLE_LOSS:
        faulty, fault = incomplete, "a feature ({}) is missing"
    if not faulty.any():
        return rows, np.arange(len(rows))
    names = some_of(_pick(columns, gaps[faulty].any(axis=0)))
    return rows.without([(fault.format(names), faulty)]), np.flatnonzero(~faulty)


def _fill(
    values: np.ndarray, gaps: np.ndarray, training: np.ndarray, columns: Sequence[Column]
) -> list[str]:
    holed = gaps.any(axis=0)
    for place in np.flatnonzero(holed).tolist():
        known = values[training & ~gaps[:, place], place]
        is_number = columns[place].kind == "number"
        typical = np.median(known) if is_number else np.bincount(known.astype(int)).argmax()
        values[gaps[:, place], place] = typical
    if not holed.any():
        return []
    return [
        f"Filled {count_of(gaps.sum(), 'missing value')} in "
        f"{count_of(gaps.any(axis=1).sum(), 'row')} with the median, or the commonest level"
        f"{'' if training.all() else ', of the training rows'}: {some_of(_pick(columns, holed))}."
    ]


def _pick(columns: Sequence[Column], which: ArrayLike) -> list[Column]:
    return [columns[place] for place in np.flatnonzero(which).tolist()]


def _counted(columns: Sequence[Column], which: np.ndarray) -> str:
    return f"{count_of(which.sum(), 'feature')} ({some_of(_pick(columns, which))})"


def _dropped(columns: Sequence[Column], which: np.ndarray, reason: str) -> list[str]:
    return [f"Dropped as {reason}: {some_of(_pick(columns, which))}."] if which.any() else []
