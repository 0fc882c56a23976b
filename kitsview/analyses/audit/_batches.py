"""Puts patients in batches by a date or another order, after a baseline to compare them with."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kitsview.analyses.audit._subject import Subject
from kitsview.analyses.rows import Rows
from kitsview.analyses.wording import listed
from kitsview.cohort.cohort import kind_of
from kitsview.cohort.tables.naming import words_of
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.stats.control_charts import BASELINE

if TYPE_CHECKING:
    from kitsview.analyses.audit.monitor import Params

_PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_NOT_OF_USE = {"birth", "dob", "born", "death", "died", "follow", "followup", "fu", "last", "end"}
_NOT_OF_USE |= {"recurrence", "relapse", "progression", "event", "censor", "censoring", "discharge"}
_OF_THE_SCAN = {"scan", "ct", "study", "imaging", "acquisition", "exam", "prediction"}
_USUAL_SIZE, _LEAST_SIZE, _LEAST_BASELINE, _MOST_BATCHES = 30, 10, 20, 40


@dataclass(frozen=True)
class Batches:
    label: str
    rows: np.ndarray
    """In the subject's `everyone`: one for each patient."""
    codes: np.ndarray
    """For each of those, its batch or BASELINE."""
    names: list[str]
    baseline: str
    notes: tuple[str, ...]
    by_id: bool
    """The names hold patients’ ids, which a finding must not."""


def usual_order(subject: Subject) -> str:
    """The one column of dates that can say when each prediction was made."""
    cohort, outcome = subject.cohort, subject.model.outcome
    dates = [
        str(name)
        for name, values in cohort.record.items()
        if kind_of(values, cohort.column(str(name))) == "date" and name != outcome.name
        if _NOT_OF_USE.isdisjoint(words_of(str(name))) and values.nunique() > 1
    ]
    dates = [name for name in dates if _OF_THE_SCAN.intersection(words_of(name))] or dates
    if len(dates) == 1:
        return dates[0]
    if dates:
        raise ChoiceNeededError(f"{cohort.name} has several dates: {listed(dates)}.", "order")
    cause = f"{cohort.name} has no column with the date of each scan or prediction."
    raise ChoiceNeededError(cause, "order")


def read_batches(subject: Subject, name: str, params: "Params", context: Context) -> Batches:
    cohort, everyone, outcome = subject.cohort, subject.everyone, subject.model.outcome
    values = cohort.rows([name], context)[name].iloc[everyone.places].reset_index(drop=True)
    column = replace(cohort.column(name), kind=kind_of(values, cohort.column(name)))
    if name in (outcome.name, outcome.event):
        raise InputError(f"“{column.label}” is the model’s outcome.", "Order by a date or a batch.")
    if params.period and column.kind != "date":
        raise InputError(f"“{column.label}” holds no dates.", "Leave “Period” empty.")
    rows = Rows(values.to_frame(), {name: column})
    is_new, notes = everyone.is_new, []
    counts = [everyone[own].patient_count for own in (~is_new, is_new)]
    from_training = min(counts) >= _LEAST_BASELINE and not _are_mingled(rows, name, is_new)
    rows = replace(rows, table=rows.table[is_new] if from_training else rows.table).complete()
    steps, titles = _steps(rows, name, params.period)
    order = np.lexsort((_ranks(rows, name), steps))
    watched, steps = rows.table.index.to_numpy()[order], steps[order]
    first = np.sort(np.unique(everyone.patients[watched], return_index=True)[1])
    if len(first) < len(watched):
        notes.append("Only each patient’s earliest row is charted.")
    watched, steps = watched[first], steps[first]

    is_fine = np.median(np.unique(steps, return_counts=True)[1]) < _LEAST_SIZE and not params.period
    size = params.size or (_USUAL_SIZE if is_fine else _LEAST_SIZE)
    codes = _merged(steps, max(size, len(steps) / _MOST_BATCHES if is_fine else 0))
    if codes.max() >= 5 * _MOST_BATCHES:
        cause = f"“{column.label}” makes {codes.max() + 1:,} batches, too many to chart."
        raise InputError(cause, "Choose a longer “Period” or a greater “Batch size”.")

    def span(own: np.ndarray) -> str:
        return " to ".join(dict.fromkeys(titles[step] for step in steps[own][[0, -1]]))

    if from_training and not params.baseline:
        trained = np.flatnonzero(~is_new)
        trained = trained[np.unique(everyone.patients[trained], return_index=True)[1]]
        names = [span(codes == code) for code in range(codes.max() + 1)]
        watched, codes = np.append(trained, watched), np.append([BASELINE] * len(trained), codes)
        baseline = "the training patients"
    else:
        wanted = max(len(codes) / 3, _LEAST_BASELINE)
        taken = params.baseline or int(np.searchsorted(np.cumsum(np.bincount(codes)), wanted)) + 1
        taken = taken if params.baseline else max(min(taken, codes.max()), 1)
        codes = np.maximum(codes - taken, BASELINE)
        if (codes == BASELINE).sum() < _LEAST_BASELINE or codes.max() < 0:
            raise InputError(
                f"“{column.label}” does not part these {count_of(len(codes), 'patient')} into a "
                f"baseline of {_LEAST_BASELINE} and a later batch.",
                "Choose another column, more patients, or other batches.",
            )
        names = [span(codes == code) for code in range(codes.max() + 1)]
        baseline = span(codes == BASELINE)
    if column.kind != "date":
        notes.append(f"“{column.label}” is no date, so a drift along it need not be one in time.")
    by_id, notes = column.role == "id" or name == cohort.id_column, [*rows.notes, *notes]
    return Batches(column.title, watched, codes.astype(int), names, baseline, tuple(notes), by_id)


def _are_mingled(rows: Rows, name: str, is_new: np.ndarray) -> bool:
    """The new patients are no later than the training ones, as when they only lack the outcome."""
    known = rows.table[name].notna().to_numpy()
    ranks, is_new = _ranks(replace(rows, table=rows.table[known]), name), is_new[known]
    if is_new.all() or not is_new.any():
        return False
    return bool(np.median(ranks[is_new]) < np.quantile(ranks[~is_new], 0.9))


def _ranks(rows: Rows, name: str) -> np.ndarray:
    """Numbers within text count as numbers, so that “batch 10” follows “batch 9”."""
    levels = rows.levels(name)
    if rows.columns[name].kind in ("category", "text") and not rows.columns[name].levels:
        padded = pd.Series(levels, dtype=str).str.replace(
            r"\d+", lambda n: n[0].zfill(20), regex=True
        )
        is_ordered = getattr(rows.table[name].dtype, "ordered", False)
        levels = levels if is_ordered else [levels[place] for place in padded.argsort()]
    return pd.Index(levels).get_indexer(pd.Index(rows.table[name]))


def _steps(rows: Rows, name: str, period: str | None) -> tuple[np.ndarray, list[str]]:
    """The units that no batch splits: calendar periods, or else the column's values."""
    values, column = rows.table[name], rows.columns[name]
    if column.kind != "date":
        _, first, steps = np.unique(_ranks(rows, name), return_index=True, return_inverse=True)
        return steps, [column.format(value) for value in values.iloc[first]]
    days = pd.DatetimeIndex(values).tz_localize(None)
    for unit in [period] if period else _PERIODS:
        steps, periods = pd.factorize(days.to_period(_PERIODS[unit]), sort=True)
        if np.median(np.bincount(steps)) >= 2 * _LEAST_SIZE and len(periods) <= _MOST_BATCHES:
            break
    return steps, [str(own.start_time.date() if unit == "week" else own) for own in periods]


def _merged(steps: np.ndarray, size: float) -> np.ndarray:
    """Neighbouring steps join until they hold `size` rows. A short rest joins the last batch."""
    counts = np.bincount(steps)
    codes, code, held = np.zeros(len(counts), int), 0, 0
    for step, count in enumerate(counts):
        codes[step], held = code, held + count
        if held >= size:
            code, held = code + 1, 0
    return (np.minimum(codes, max(code - 1, 0)) if held < _LEAST_SIZE else codes)[steps]
