"""Measurements remembered between runs, by the identity of the files behind them."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kitsview.cohort.case import Case
from kitsview.cohort.identity import case_identity, digest
from kitsview.core.atomic import atomic_path
from kitsview.core.errors import InputError
from kitsview.core.folders import result_cache


@dataclass(frozen=True)
class CaseShapes:
    labels: list[dict[str, Any]]
    lesions: list[dict[str, Any]]
    notes: list[str]


def remembered(case: Case, measure: Callable[[Case], CaseShapes]) -> CaseShapes:
    """The cached shapes, unless a file, the label names or the measuring code has changed."""
    if case.mask_path is None:
        return measure(case)
    entry = result_cache() / "measurements" / f"{digest(case.mask_path.resolve())}.json"
    identity = case_identity(case)  # taken first, so a file that changes meanwhile is read again
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(entry.read_bytes())
        if stored["identity"] == identity:
            return CaseShapes(**stored["shapes"])
    shapes = measure(case)
    with suppress(InputError), atomic_path(entry, durable=False) as scratch:
        scratch.write_text(json.dumps({"identity": identity, "shapes": vars(shapes)}))
    return shapes
