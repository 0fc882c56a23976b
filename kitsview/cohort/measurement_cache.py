"""Measurements remembered between runs, by the identity of the files behind them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kitsview.cohort.case import Case
from kitsview.cohort.identity import case_identity
from kitsview.cohort.remembering import keep, recall


@dataclass(frozen=True)
class CaseShapes:
    labels: list[dict[str, Any]]
    lesions: list[dict[str, Any]]
    notes: list[str]


def remembered(case: Case, measure: Callable[[Case], CaseShapes]) -> CaseShapes:
    """The cached shapes, unless a file, the label names or the measuring code has changed."""
    if case.mask_path is None:
        return measure(case)
    # The identity is taken first, so a file that changes meanwhile is read again.
    entry = "measurements", case.mask_path.resolve(), case_identity(case)
    with suppress(TypeError):
        return CaseShapes(**recall(*entry))
    shapes = measure(case)
    keep(*entry, vars(shapes))
    return shapes
