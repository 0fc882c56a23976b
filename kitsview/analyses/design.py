"""Turns predictors into the columns of a regression, and keeps their readable names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from kitsview.analyses.contract import Advanced, ColumnChoice
from kitsview.analyses.rows import Rows
from kitsview.analyses.wording import listed
from kitsview.core.columns import level_text
from kitsview.core.errors import InputError
from kitsview.stats.splines import spline_basis, spline_knots

KNOTS = 4
_MOST_LEVELS = 30
_MOST_TERMS = 500

Splines = Annotated[
    list[str] | None,
    ColumnChoice(("number",)),
    Field(
        title="Curved predictors",
        description="Columns of numbers that enter as natural cubic splines, not straight lines.",
    ),
]
Knots = Annotated[
    int,
    Advanced(),
    Field(title="Knots", description="Of each spline. More allow more bends.", ge=3, le=7),
]


@dataclass(frozen=True)
class Term:
    name: str
    """The predictor's name, `predictor=level`, or with primes for a spline's terms."""
    label: str
    """For people, with the unit or the reference level."""
    predictor: str
    values: np.ndarray
    level: Any = None
    knots: tuple[float, ...] = ()
    """Those of the spline that it is part of."""
    step: float = 1.0
    """How many of its units a ratio is best read for. The coefficient stays per unit."""


@dataclass(frozen=True)
class Design:
    terms: Sequence[Term]
    notes: Sequence[str]

    @property
    def matrix(self) -> np.ndarray:
        return np.column_stack([term.values for term in self.terms])

    @property
    def steps(self) -> dict[str, float]:
        """By term, those that are not 1. A model of ratios gives them as `artefacts["steps"]`."""
        return {term.name: term.step for term in self.terms if term.step != 1}

    @property
    def positions(self) -> Mapping[str, list[int]]:
        """Each predictor's columns of the matrix."""
        positions: dict[str, list[int]] = {}
        for position, term in enumerate(self.terms):
            positions.setdefault(term.predictor, []).append(position)
        return positions

    @property
    def splines(self) -> Mapping[str, list[int]]:
        """The columns of each spline. The first is its straight line."""
        return {name: own for name, own in self.positions.items() if self.terms[own[0]].knots}

    def at(self, given: Mapping[str, ArrayLike]) -> np.ndarray:
        """The matrix for new values of some predictors. The other terms keep their means."""
        arrays = np.broadcast_arrays(*(np.atleast_1d(values) for values in given.values()))
        matrix = np.tile(self.matrix.mean(axis=0), (len(arrays[0]) if given else 1, 1))
        for name, values in zip(given, arrays, strict=True):
            own = self.positions[name]
            if knots := self.terms[own[0]].knots:
                matrix[:, own] = spline_basis(values.astype(float), knots)
                continue
            for position in own:
                level = self.terms[position].level
                matrix[:, position] = values if level is None else [v == level for v in values]
        return matrix

    def named(self, chosen: np.ndarray) -> str:
        """The labels of the chosen terms, for a sentence."""
        return listed(f"“{term.label}”" for term in compress(self.terms, chosen))


def build_design(
    rows: Rows,
    predictors: Sequence[str],
    event: np.ndarray | None = None,
    splines: Sequence[str] | None = None,
    knots: int = KNOTS,
) -> Design:
    """One term for a number or a yes-or-no; for a category, one per level after the reference.

    Given `event`, the reference is the first level that has one, as no ratio to a level without
    events is finite. One of `splines` is a predictor even if it is not among `predictors`.
    """
    terms, notes = [], []
    for name in dict.fromkeys([*predictors, *(splines or ())]):
        column = rows.columns[name]
        if column.role == "id":
            cause = f"“{column.label}” identifies patients, so it cannot be a predictor."
            raise InputError(cause, "Remove it from the predictors.")
        if name in (splines or ()):
            terms += _spline(rows, name, knots)
            at = listed(column.format(knot) for knot in terms[-1].knots)
            notes.append(f"“{column.label}” has knots at {f'{at} {column.unit}'.strip()}.")
            continue
        if column.kind != "category":
            per = "yes vs no" if column.kind == "boolean" else f"per {_one(column.unit)}"
            values = rows.numbers(name)
            terms.append(Term(name, f"{column.label} ({per})", name, values, step=_step(values)))
            continue
        levels = rows.levels(name)
        if len(levels) > _MOST_LEVELS or len(levels) == len(rows) > 2:
            raise InputError(
                f"“{column.label}” has {len(levels):,} levels in {len(rows):,} rows, "
                "too many to estimate.",
                "Merge its levels, or remove it from the predictors.",
            )
        if len(levels) == 1:  # kept as a constant, for the model to name and drop
            terms.append(Term(name, column.label, name, np.ones(len(rows)), levels[0]))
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
                level,
            )
            for level in levels
            if level != reference
        ]
    if len(terms) > _MOST_TERMS:
        raise InputError(f"The model has {len(terms):,} terms.", f"Keep at most {_MOST_TERMS}.")
    return Design(terms, notes)


def _step(values: np.ndarray) -> float:
    """A ratio per unit of sphericity compares shapes that cannot exist.

    Where no two patients differ by a whole unit, it is the power of ten nearest to 2 SD.
    """
    spread = np.std(values) if len(values) and 0 < np.ptp(values) < 1 else 0
    return 10.0 ** round(np.log10(2 * spread)) if spread else 1.0


def _spline(rows: Rows, name: str, count: int) -> list[Term]:
    values, label = rows.numbers(name), rows.columns[name].label
    knots = spline_knots(values, count)
    if len(knots) < 3 or len(np.unique(values)) <= len(knots):
        raise InputError(
            f"“{label}” has too few different values for a curve.",
            "Remove it from the curved predictors.",
        )
    return [
        Term(name + "'" * (order + 1), f"{label} (spline term {order + 1})", name, own, knots=knots)
        for order, own in enumerate(spline_basis(values, knots).T)
    ]


def _one(unit: str) -> str:
    is_plural = unit in {"minutes", "hours", "days", "weeks", "months", "years", "pack-years"}
    return unit[:-1] if is_plural else unit or "unit"
