"""A model's method with a leak put in on purpose. Nothing that is fitted here is kept."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kitsview.analyses.audit._refitting import Trial
from kitsview.analyses.audit._subject import Subject
from kitsview.analyses.feature_choice import MOST_LEVELS
from kitsview.analyses.modelling.guards import is_later, sounds_like_a_result
from kitsview.analyses.modelling.task import Input
from kitsview.cohort.cohort import kind_of
from kitsview.cohort.tables.special_values import NOTE_SUFFIX
from kitsview.core.columns import Column
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.stats.learning.preparation import prepare
from kitsview.stats.learning.selection import select_terms

_MOST_CELLS = 5_000_000
_NUMBER = Column("", kind="number")


def with_noise(trial: Trial, count: int, keep: int, seed: int) -> Trial:
    """Honest: each fold selects for itself."""
    if count * len(trial.x) > _MOST_CELLS:
        remedy = f"Ask for at most {most_noise(trial):,} under “Random features”."
        raise InputError(f"{count:,} random features are too many for these rows.", remedy)
    noise = np.random.default_rng(seed).normal(size=(len(trial.x), count))
    trial = _beside(trial, [Input("", _NUMBER)] * count, noise)
    return replace(trial, method=replace(trial.method, keep=keep))


def most_noise(trial: Trial) -> int:
    return _MOST_CELLS // len(trial.x)


def prepared_first(trial: Trial, select: bool) -> Trial:
    """Leaky: all rows are filled, harmonised, scaled and perhaps selected before they are split."""
    method, inputs, blocks = trial.method, [], []
    for layout, block in zip(trial.recipes()[0].layouts, ("clinical", "imaging"), strict=False):
        terms = prepare(trial.x, trial.target, layout)[1]
        if select and method.keep:
            terms = terms[:, select_terms(terms, trial.target, method.keep, method.select_by)]
        blocks.append(terms)
        inputs += [Input("", _NUMBER, block)] * terms.shape[1]
    return trial.with_inputs(inputs, np.hstack(blocks))


def rows_apart(trial: Trial) -> Trial:
    """Leaky: a patient's rows are dealt as if they were strangers."""
    return replace(trial, patients=np.arange(len(trial.x))).with_target(trial.target)


def with_late(
    subject: Subject, trial: Trial, named: Sequence[str] | None, context: Context
) -> tuple[Trial, list[Input]] | None:
    """Leaky: with the named columns, or the one late column that best follows the outcome."""
    outcome, used = subject.model.outcome, {own.name for own in subject.model.inputs}
    itself = {outcome.name, outcome.event, outcome.name + NOTE_SUFFIX}
    if clash := itself.intersection(named or ()):
        label = subject.cohort.column(min(clash)).label
        raise InputError(f"“{label}” is the outcome itself.", "Choose another late variable.")
    names = [name for name in named or _late_names(subject) if name not in used | itself]
    if not names:
        return None
    found, x = subject.columns(list(dict.fromkeys(names)), context)
    inputs, x = list(found), x[subject.scored.places]
    if not named:
        alone = trial.with_inputs(inputs, x).plain()
        preparation, terms = prepare(x, trial.target, alone.recipes()[0].layouts[0])
        best = preparation.sources[select_terms(terms, trial.target, 1, "univariate")]
        inputs, x = [inputs[best[0]]], x[:, best]
    return _beside(trial, inputs, x), inputs


def _late_names(subject: Subject) -> list[str]:
    cohort, when = subject.cohort, subject.model.decision_time
    return [
        name
        for name, values in ((str(key), own) for key, own in cohort.record.items())
        if (column := cohort.column(name)).role in (None, "predictor", "outcome")
        if is_later(column.known, when) or sounds_like_a_result(name, column)
        if (kind := kind_of(values, column)) in ("number", "category", "boolean")
        if 1 < values.nunique() <= (len(values) if kind == "number" else MOST_LEVELS)
    ]


def _beside(trial: Trial, inputs: Sequence[Input], x: np.ndarray) -> Trial:
    """In front, since a batch comes last."""
    return trial.with_inputs([*inputs, *trial.inputs], np.hstack([x, trial.x]))
