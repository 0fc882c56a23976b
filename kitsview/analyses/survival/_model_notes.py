"""What the regressions on survival say about their terms."""

from collections.abc import Iterator

import numpy as np

from kitsview.analyses.design import Design
from kitsview.analyses.rows import Rows
from kitsview.core.columns import count_of

_EVENTS_PER_TERM = 10


def term_labels(rows: Rows, design: Design) -> dict[str, str]:
    """Of the terms, and of each predictor that is not a term itself."""
    labels = {name: rows.columns[name].label for name in design.positions}
    return labels | {term.name: term.label for term in design.terms}


def term_notes(design: Design, constant: np.ndarray, collinear: np.ndarray) -> Iterator[str]:
    if constant.any():
        yield f"Dropped as constant among the patients at risk: {design.named(constant)}."
    if collinear.any():
        yield f"Dropped as collinear with earlier terms: {design.named(collinear)}."


def few_events(events: int, terms: int) -> Iterator[str]:
    if events < _EVENTS_PER_TERM * terms:
        yield (
            f"With {count_of(events, 'event')} for {count_of(terms, 'term')}, the estimates may be "
            f"unstable. About {_EVENTS_PER_TERM} events per term are usually advised."
        )


def late_predictors(rows: Rows, design: Design) -> Iterator[str]:
    for name in design.positions:
        if (column := rows.columns[name]).known == "in follow-up":
            yield (
                f"“{column.label}” becomes known only during follow-up, but is taken as known from "
                "the start. That biases its effect: use it as the marker of a landmark analysis."
            )
