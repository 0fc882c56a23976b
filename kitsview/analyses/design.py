"""Turns predictors into the columns of a regression, and keeps their readable names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kitsview.analyses.rows import Rows
from kitsview.core.columns import level_text
from kitsview.core.errors import InputError

_MOST_LEVELS = 30
_MOST_TERMS = 500


@dataclass(frozen=True)
class Term:
    name: str
    """The predictor's name, or `predictor=level`."""
    label: str
    """For people, with the unit or the reference level."""
    predictor: str
    values: np.ndarray


@dataclass(frozen=True)
class Design:
    terms: Sequence[Term]
    notes: Sequence[str]

    @property
    def matrix(self) -> np.ndarray:
        return np.column_stack([term.values for term in self.terms])

    @property
    def positions(self) -> Mapping[str, list[int]]:
        """Each predictor's columns of the matrix."""
        positions: dict[str, list[int]] = {}
        for position, term in enumerate(self.terms):
            positions.setdefault(term.predictor, []).append(position)
        return positions


def build_design(rows: Rows, predictors: Sequence[str], event: np.ndarray | None = None) -> Design:
    """One term for a number or a yes-or-no; for a category, one per level after the reference.

    Given `event`, the reference is the first level that has one, as no ratio to a level without
    events is finite.
    """
    terms, notes = [], []
    for name in dict.fromkeys(predictors):
        column = rows.columns[name]
        if column.role == "id":
            cause = f"“{column.label}” identifies patients, so it cannot be a predictor."
            raise InputError(cause, "Remove it from the predictors.")
        if column.kind != "category":
            per = "yes vs no" if column.kind == "boolean" else f"per {_one(column.unit)}"
            terms.append(Term(name, f"{column.label} ({per})", name, rows.numbers(name)))
            continue
        levels = rows.levels(name)
        if len(levels) > _MOST_LEVELS or len(levels) == len(rows) > 2:
            raise InputError(
                f"“{column.label}” has {len(levels):,} levels in {len(rows):,} rows, "
                "too many to estimate.",
                "Merge its levels, or remove it from the predictors.",
            )
        if len(levels) == 1:  # kept as a constant, for the model to name and drop
            terms.append(Term(name, column.label, name, np.ones(len(rows))))
            continue
        usable = (
            level for level in levels if event is None or event[rows.holds(name, level)].any()
        )
        reference = next(usable, levels[0])
        if reference != levels[0]:
            notes.append(
                f"The reference level of “{column.label}” is {column.format(reference)}, "
                f"because {column.format(levels[0])} has no events."
            )
        terms += [
            Term(
                f"{name}={level_text(level)}",
                f"{column.label}: {column.format(level)} vs {column.format(reference)}",
                name,
                rows.holds(name, level).astype(float),
            )
            for level in levels
            if level != reference
        ]
    if len(terms) > _MOST_TERMS:
        raise InputError(f"The model has {len(terms):,} terms.", f"Keep at most {_MOST_TERMS}.")
    return Design(terms, notes)


def _one(unit: str) -> str:
    is_plural = unit in {"minutes", "hours", "days", "weeks", "months", "years", "pack-years"}
    return unit[:-1] if is_plural else unit or "unit"
