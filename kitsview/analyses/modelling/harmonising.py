"""The batch that ComBat takes out, the covariates that it preserves, and when it must not run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kitsview.analyses.feature_choice import MOST_LEVELS, some_of
from kitsview.analyses.modelling.coding import positions, with_levels
from kitsview.analyses.modelling.params import TaskParams
from kitsview.analyses.modelling.predictors import Predictors, read_predictors, screened
from kitsview.analyses.modelling.recipes import harmonised_columns
from kitsview.analyses.modelling.task import Input, Outcome
from kitsview.analyses.rows import Rows
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.core.columns import Column, Stage, count_of, format_p
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.stats.batch_link import batch_link
from kitsview.stats.combat import LEAST_IN_A_BATCH, share_explained
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.preparation import covariates_of

_NESTED = 0.95


def read_batch(cohort: Cohort, name: str, context: Context) -> tuple[Input, np.ndarray]:
    """With its codes in every row of the cohort."""
    table, column = cohort.rows([name], context), cohort.column(name)
    column = with_levels(
        Rows(table, {name: replace(column, kind=kind_of(table[name], column))}), name
    )
    if not 2 <= len(column.levels) <= MOST_LEVELS:
        cause = f"“{column.label}” has {count_of(len(column.levels), 'value')}."
        raise InputError(cause, f"Harmonise by a column of 2 to {MOST_LEVELS} batches.")
    return Input(name, replace(column, kind="category"), "batch"), positions(table[name], column)


def refuse_an_outcome(name: str, column: Column, outcome: Outcome) -> None:
    if name in (outcome.name, outcome.event) or column.role in ("outcome", "time", "event"):
        cause = f"“{column.label}” is an outcome, and harmonising by it would leak it."
        raise InputError(cause, "Harmonise by a scanner, a protocol or a site.")


def confounding(
    batch: Input, codes: np.ndarray, outcome: Outcome, target: Target, patients: np.ndarray
) -> InputError | None:
    if not (link := batch_link(codes, target, patients)).is_confounded:
        return None
    return InputError(
        f"“{batch.column.label}” is confounded with “{outcome.column.label}”: it accounts for "
        f"{link.share:.0%} of it ({format_p(link.p)}), so ComBat would take out disease along with "
        "the batch.",
        "Choose patients whose batches have like outcomes, or leave the features as they are and "
        "test the model on a held-out batch with transport.",
    )


def read_preserved(
    cohort: Cohort,
    params: TaskParams,
    outcome: Outcome,
    when: Stage | None,
    rows: np.ndarray,
    target: Target,
    context: Context,
) -> Predictors:
    """Harmonised values carry a trace of them, so they must pass as predictors would."""
    own = params.model_copy(update={"predictors": params.preserve, "imaging": None})
    try:
        return screened(read_predictors(cohort, own, outcome, when, context), rows, target)
    except InputError as error:
        remedy = "Remove it from “Preserve”, which takes only what a model could use."
        raise InputError(error.cause, remedy) from error


def with_batch(
    inputs: Sequence[Input],
    x: np.ndarray,
    preserved: Sequence[Input],
    covariates: np.ndarray,
    batch: Input,
    codes: np.ndarray,
) -> tuple[tuple[Input, ...], np.ndarray]:
    """The inputs of a pipeline that harmonises. A covariate that is no predictor becomes none."""
    kept, known = {own.name for own in preserved}, {own.name for own in inputs}
    extra = [place for place, own in enumerate(preserved) if own.name not in known]
    every = (
        *(replace(own, preserved=own.name in kept) for own in inputs),
        *(replace(preserved[place], block="batch", preserved=True) for place in extra),
        batch,
    )
    if not len(harmonised_columns(every)):
        cause = "There is nothing to harmonise: ComBat takes numbers that are not preserved."
        raise InputError(cause, "Add such a predictor, or preserve fewer columns.")
    for own, values in zip(preserved, covariates.T, strict=True):
        _, terms = covariates_of(values[:, None], np.array([0]), [own.column.kind == "number"])
        if share_explained(terms, codes).max() > _NESTED:
            raise InputError(
                f"“{own.column.label}” all but follows from “{batch.column.label}”, so their "
                "effects cannot be told apart.",
                "Remove it from “Preserve”.",
            )
    return every, np.column_stack([x, covariates[:, extra], codes])


def harmonising_note(inputs: Sequence[Input]) -> str:
    what = "imaging" if any(own.block == "imaging" for own in inputs) else "numeric"
    kept = [own.column for own in inputs if own.preserved]
    but = f", and preserved that of {some_of(kept)}" if kept else ""
    return (
        f"ComBat took the effect of “{inputs[-1].column.label}” out of the {what} predictors "
        f"inside each training fold{but}. A batch with under {LEAST_IN_A_BATCH} training rows was "
        "left as it is."
    )
