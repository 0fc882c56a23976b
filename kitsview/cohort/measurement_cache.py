"""Measurements remembered between runs, by the identity of the files behind them."""

from dataclasses import dataclass, field
from typing import Any

from kitsview.cohort.case import Case
from kitsview.cohort.identity import case_identity
from kitsview.cohort.remembering import recalled_or_due
from kitsview.core.errors import InputError
from kitsview.core.portable import Errand


@dataclass(frozen=True)
class CaseShapes:
    labels: list[dict[str, Any]]
    lesions: list[dict[str, Any]]
    notes: list[str]
    bodies: list[str] = field(default_factory=list)
    """The keys of the labels that outline the whole patient."""


def remembered(case: Case) -> CaseShapes | InputError | Errand[CaseShapes | InputError]:
    """The cached shapes, unless a file, the label names or the measuring code has changed."""
    if (place := case.mask_place) is None:
        return Errand(case)
    # The identity is taken first, so a file that changes meanwhile is read again.
    entry = case.shelf("measurements"), place, case_identity(case)
    return recalled_or_due(entry, case, lambda plain: CaseShapes(**plain), _to_plain)


def _to_plain(shapes: CaseShapes | InputError) -> dict[str, Any] | None:
    return vars(shapes) if isinstance(shapes, CaseShapes) else None
