"""What the regressions on survival say about their terms."""

from collections.abc import Iterable, Iterator

import numpy as np

from kitsview.analyses.design import Design
from kitsview.analyses.groups import Grouping
from kitsview.analyses.rows import Rows
from kitsview.analyses.time_to_event.follow_up import FollowUp
from kitsview.analyses.wording import listed
from kitsview.core.columns import count_of
from kitsview.stats.few_clusters import FEW

_EVENTS_PER_TERM = 10
_FEW_CLUSTERS = 20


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
    for label in _late_labels(rows, design.positions):
        yield (
            f"{label} becomes known only during follow-up, but is taken as known from the start. "
            "That biases its effect: use it as the marker of a landmark analysis."
        )


def late_warning(rows: Rows, design: Design) -> str:
    """To end a summary."""
    labels = _late_labels(rows, design.positions)
    return f" The model is biased by {listed(labels)}, not known at the start." if labels else ""


def late_grouping(rows: Rows, names: Iterable[str]) -> str:
    """To end a summary."""
    if not (labels := _late_labels(rows, names)):
        return ""
    return (
        f" Groups by {listed(labels)} were not known at the start, which biases the curves: use a "
        "landmark analysis."
    )


def _late_labels(rows: Rows, names: Iterable[str]) -> list[str]:
    columns = (rows.columns[name] for name in names)
    return [f"“{column.label}”" for column in columns if column.known == "in follow-up"]


def clustering_notes(follow_up: FollowUp, grouping: Grouping) -> Iterator[str]:
    if not follow_up.is_clustered:
        return
    yield (
        "Intervals and tests are robust, with each patient’s rows as one cluster."
        + " For start–stop rows, choose “Entry”." * (follow_up.entry is None)
    )
    fewest = min(follow_up.patient_count(group.members) for group in grouping.groups)
    if fewest < FEW:
        yield f"In a group of fewer than {FEW} patients, intervals are from the t distribution."
    if fewest < _FEW_CLUSTERS:
        yield (
            f"In a group of fewer than {_FEW_CLUSTERS} patients, robust intervals can be too "
            "narrow. A group of one patient has none."
        )
