"""Reads a column of classes or of numbers as the thing to predict."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.coding import UNSEEN, positions, with_levels
from kitsview.analyses.modelling.task import Outcome
from kitsview.analyses.modelling.withheld import withheld_cap
from kitsview.analyses.rows import Rows
from kitsview.analyses.wording import listed, with_unit
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.events import event_levels
from kitsview.cohort.tables.special_values import NOTE_SUFFIX
from kitsview.core.columns import count_of, level_text
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.stats.learning.contract import Target

REST = ""
"""The level that stands for every value but the positive one."""
LEAST_IN_A_CLASS = 4
_MOST_CLASSES = 20
_NEGATIVES = {"malignant": "benign", "positive": "negative", "present": "absent", "case": "control"}


def class_outcome(rows: Rows, name: str, positive: str | None) -> tuple[Outcome, list[str]]:
    column, levels = with_levels(rows, name), rows.levels(name)
    if len(levels) > _MOST_CLASSES:
        remedy = "Predict a number with regress, or cut it into groups first."
        raise InputError(f"“{column.label}” has {len(levels):,} different values.", remedy)
    counts = {level_text(level): int(rows.holds(name, level).sum()) for level in levels}
    notes = []
    if column.role == "event" and column.known:
        notes.append(
            f"As a class, “{column.label}” ignores how long each patient was followed. The "
            "Survival menu allows for that."
        )
    if positive is None and len(levels) > 2:
        if rare := [level for level, count in counts.items() if count < LEAST_IN_A_CLASS]:
            names = listed(f"“{column.levels[level]}”" for level in rare)
            notes.append(
                f"Under {LEAST_IN_A_CLASS} patients are {names}, too few to learn from. The model "
                "never predicts that, and the scores hold only among the other classes."
            )
        kept = [level for level in counts if level not in rare]
        levels = [level for level in levels if level_text(level) in kept]
    if len(levels) < 2:
        cause = f"“{column.label}” does not have two classes to tell apart in these rows."
        raise InputError(cause, "Choose another outcome, or loosen the filter.")
    names_of = {level_text(level): column.levels[level_text(level)] for level in levels}
    if positive is not None or len(levels) == 2:
        chosen = _positive_level(rows, name, levels, positive)
        title = names_of.pop(chosen)
        names_of = (names_of if len(names_of) == 1 else {REST: "Other"}) | {chosen: title}
    return Outcome(name, replace(column, levels=names_of), "classes"), notes


def _positive_level(rows: Rows, name: str, levels: list[Any], positive: str | None) -> str:
    column, texts = with_levels(rows, name), [level_text(level) for level in levels]
    if positive is not None:
        if (place := int(positions(pd.Series([positive]), column)[0])) == UNSEEN:
            cause = f"“{column.label}” never has the value “{positive}”."
            raise InputError(cause, f"Name the positive class as one of: {', '.join(texts)}.")
        return list(column.levels)[place]
    words = [text.strip().casefold() for text in texts]
    for place, word in enumerate(words):
        if _NEGATIVES.get(word) == words[1 - place]:
            return texts[place]
    try:
        # Whatever the column is called, its 1 or its Yes is what that name says.
        (level,) = event_levels(levels, replace(column, label=""))
    except ValueError:
        cause = f"It is not clear which value of “{column.label}” is the positive class."
        raise ChoiceNeededError(cause, "positive", texts) from None
    return level_text(level)


def number_outcome(
    cohort: Cohort, rows: Rows, name: str, cap: float | None
) -> tuple[Outcome, list[str]]:
    column, values = rows.columns[name], rows.numbers(name)
    if column.role == "time" and column.known:
        cause = f"“{column.label}” ends at the last contact for patients without an event."
        raise InputError(cause, "Predict it with predict-survival, which allows for that.")
    cap = recorded_cap(cohort, name) if cap is None else cap
    if len(np.unique(np.minimum(values[np.isfinite(values)], np.inf if cap is None else cap))) < 2:
        raise InputError(f"“{column.label}” is constant in these rows.", "Choose another outcome.")
    notes = []
    if cap is not None:
        notes.append(
            f"“{column.label}” is known only to be at least {with_unit(f'{cap:g}', column)} in "
            f"{count_of(int((values >= cap).sum()), 'row')}."
        )
    return Outcome(name, column, "number", cap), notes


def recorded_cap(cohort: Cohort, name: str) -> float | None:
    """The lowest bound among values such as “>=90”, unless larger numbers are common."""
    if name + NOTE_SUFFIX not in cohort.record or name not in cohort.record:
        return None
    values, remarks = cohort.record[name], cohort.record[name + NOTE_SUFFIX].astype(str)
    bounds = values[remarks.str.match("[>≥]").fillna(False)].dropna()
    if bounds.empty:
        return withheld_cap(cohort, name)
    if (values > bounds.min()).sum() > len(bounds):
        return None
    return float(bounds.min())


def outcome_values(values: pd.Series, outcome: Outcome) -> np.ndarray:
    """The class's position or the number. NaN where it is missing, or none of the classes."""
    if outcome.kind == "number":
        numbers = values.to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(numbers), numbers, np.nan)
    codes = positions(values, outcome.column)
    if REST in outcome.column.levels:
        return np.where(np.isnan(codes), np.nan, codes == 1)
    return np.where(codes == UNSEEN, np.nan, codes)


def target_of(values: np.ndarray, outcome: Outcome) -> Target:
    """From `outcome_values` without gaps."""
    if outcome.kind == "classes":
        return Target("classes", values.astype(int), len(outcome.column.levels))
    if outcome.cap is None:
        return Target("number", values)
    return Target("number", np.minimum(values, outcome.cap), exact=values < outcome.cap)
