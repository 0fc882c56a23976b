"""A model's measures in each group of patients, and each group's gap from the others."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from kitsview.analyses.audit._gap_tables import can_judge, class_names, measures_of, side_of
from kitsview.analyses.audit._subject import Sample, Subject
from kitsview.analyses.groups import Group
from kitsview.analyses.modelling.reports.subgroups import FEWEST_TO_JUDGE, read_subgroups
from kitsview.analyses.modelling.task import Outcome
from kitsview.cohort.tables.naming import words_of
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.stats.evaluation.decisions import with_threshold
from kitsview.stats.evaluation.gaps import Measure, Score, Side, decision_measures
from kitsview.stats.threads import one_blas_thread

if TYPE_CHECKING:
    from kitsview.analyses.audit.fairness import Params

_PROTECTED = {"sex", "gender", "race", "ethnicity", "age"}
_FILLERS = {"patient", "group", "years", "band", "at", "diagnosis", "surgery", "birth"}
_MOST_COLUMNS = 4

Scores = Mapping[tuple[str, str], Score]
"""By a group's level and a measure's key."""


@dataclass(frozen=True)
class Gap:
    group: Group
    against: Group
    key: str
    score: Score
    p: float
    """NaN if either side is too small."""


@dataclass(frozen=True)
class Grouped:
    """What no threshold changes."""

    title: str
    outcome: Outcome
    sample: Sample
    side: Side
    families: dict[str, list[Group]]
    """By the label of each column."""
    groups: list[Group]
    """Everyone, each family's, and their intersections."""
    pairs: list[tuple[Group, Group]]
    fixed: Scores
    notes: tuple[str, ...]

    def at(self, threshold: float | None, context: Context) -> tuple[dict[str, Measure], Scores]:
        side = replace(self.side, held_out=with_threshold(self.side.held_out, threshold))
        more = decision_measures(side.held_out.target, class_names(self.outcome))
        scores = {**self.fixed, **self.scores(side, more, context)}
        return measures_of(side, self.outcome) | more, scores

    def scores(self, side: Side, measures: Mapping[str, Measure], context: Context) -> Scores:
        def score(group: Group) -> Scores:
            own = side[group.members]
            return {(group.level, key): each.score(own) for key, each in measures.items()}

        every = {own.level: own for own in (*self.groups, *(pair[1] for pair in self.pairs))}
        with one_blas_thread():
            found = context.map(score, list(every.values()), "Scoring each group")
        return {key: own for each in found for key, own in each.items()}

    def gaps(self, measures: Mapping[str, Measure], scores: Scores) -> list[Gap]:
        found = []
        for key in measures:
            for group, against in self.pairs:
                gap = scores[group.level, key].less(scores[against.level, key])
                found.append(Gap(group, against, key, gap, gap.p() if can_judge(gap) else np.nan))
        return found


def subgroup_names(subject: Subject, params: "Params") -> list[str]:
    return list(dict.fromkeys(params.subgroups or _protected(subject)))


def grouped(subject: Subject, params: "Params", context: Context) -> Grouped:
    cohort, outcome, sample = subject.cohort, subject.model.outcome, subject.scored
    names = subgroup_names(subject, params)
    if taken := set(names) & {outcome.name, outcome.event}:
        cause = f"“{cohort.column(taken.pop()).label}” is the model’s outcome."
        raise InputError(cause, "Group by what is known of the patients, such as their sex or age.")
    every = read_subgroups(cohort, sample.cases, names, params.cut, context)
    families, pairs, notes = {}, [], list(every.notes)
    for name in names:
        label = cohort.column(name).label
        own = read_subgroups(cohort, sample.cases, [name], params.cut, context).groups[1:]
        if len(own) < 2:
            notes.append(f"“{label}” does not part these patients.")
            continue
        families[label], known = own, np.any([each.members for each in own], axis=0)
        large = [each for each in own if each.members.sum() >= FEWEST_TO_JUDGE]
        two = own if len(own) == 2 else large if len(large) == 2 else []
        pairs += [(two[1], two[0])] if two else []
        pairs += [_with_rest(each, known) for each in own if not any(each is o for o in two)]
    if not families:
        raise InputError(notes[-1], "Choose other columns as “Subgroups”, or loosen the filter.")
    plain = [own for family in families.values() for own in family]
    seen = {own.members.tobytes() for own in (every.groups[0], *plain)}
    crossed = [own for own in every.groups if own.members.tobytes() not in seen]
    pairs += [_with_rest(own, every.groups[0].members) for own in crossed]
    side, groups = (
        side_of(subject.held_out, outcome, params.seed),
        [every.groups[0], *plain, *crossed],
    )
    found = Grouped(
        subject.model.title, outcome, sample, side, families, groups, pairs, {}, tuple(notes)
    )
    return replace(found, fixed=found.scores(side, measures_of(side, outcome), context))


def _with_rest(group: Group, known: np.ndarray) -> tuple[Group, Group]:
    return group, Group(f"not {group.level}", "the others", known & ~group.members)


def _protected(subject: Subject) -> list[str]:
    cohort, outcome = subject.cohort, subject.model.outcome
    names = [
        name
        for name in map(str, cohort.record)
        if (words := set(words_of(name)) - _FILLERS) and words <= _PROTECTED
        if name not in (outcome.name, outcome.event)
    ]
    if not names:
        cause = f"{cohort.name} has no column of sex, gender, age, race or ethnicity."
        raise ChoiceNeededError(cause, "subgroups")
    return names[:_MOST_COLUMNS]
