"""Which event came first, from any of the layouts in which tables record competing events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from kitsview.analyses.contract import Advanced, ColumnChoice, LevelChoice
from kitsview.analyses.rows import Rows, chosen_rows
from kitsview.analyses.time_to_event.follow_up import (
    FollowUp,
    FollowUpParams,
    read_follow_up,
    times_in,
)
from kitsview.analyses.wording import listed
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.events import event_levels
from kitsview.cohort.measuring import name_cases
from kitsview.core.columns import Column, count_of, level_text
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.few_clusters import Reference
from kitsview.stats.survival.incidence import Incidence, aalen_johansen, gray_test
from kitsview.stats.survival.robust_incidence import incidence_error, robust_gray_test

CENSORED = ""
_UNKNOWN = "unknown"
_MOST_CAUSES = 12
_SURELY_CENSORED = {"alive", "living", "censored", "censor", "no event"}
_CENSORED_WORDS = _SURELY_CENSORED | {"0", "none", "no", "n", "false"}


class CauseParams(FollowUpParams):
    event: Annotated[str | None, ColumnChoice()] = Field(  # type: ignore[assignment]
        default=None,
        title="Event",
        description="The column that says whether an event happened, if “Cause” does not.",
    )
    cause: Annotated[str | None, ColumnChoice(default="cause")] = Field(
        default=None, title="Cause", description="The column that says which event happened."
    )
    of: Annotated[str | None, LevelChoice(of="cause")] = Field(
        default=None,
        title="Cause of interest",
        description="It leads the summary and the figures; by default, the first does.",
    )
    censored: Annotated[str | None, LevelChoice(of="cause"), Advanced()] = Field(
        default=None,
        title="Censored value",
        description="The value of “Cause” that means no event, if that is unclear, or none.",
    )
    competing_event: Annotated[str | None, ColumnChoice()] = Field(
        default=None,
        title="Competing event",
        description="In place of “Cause”: the status of the event that competes with “Event”.",
    )
    competing_time: Annotated[str | None, ColumnChoice(("number", "date"))] = Field(
        default=None,
        title="Competing time",
        description="The competing event’s own time, if it has one. The earlier event counts.",
    )
    competing_value: Annotated[str | None, LevelChoice(of="competing_event"), Advanced()] = Field(
        default=None,
        title="Competing value",
        description="The value that marks the competing event, if that is unclear.",
    )


@dataclass(frozen=True)
class Causes:
    follow_up: FollowUp
    """Up to the first event of any kind."""
    first: np.ndarray
    """Each row's cause, or CENSORED."""
    names: Mapping[str, str]
    """Each cause, and what people call it. The one of interest is first."""

    def split(self, cause: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows with that cause, and those with another."""
        return self.first == cause, (self.first != cause) & (self.first != CENSORED)

    @property
    def is_from_the_start(self) -> bool:
        return not np.isfinite(self.follow_up.beginning).any()

    def curve(self, cause: str, members: np.ndarray | slice = slice(None)) -> Incidence:
        arrays = self.follow_up.time, *self.split(cause), self.follow_up.beginning
        time, event, competing, entry = (own[members] for own in arrays)
        curve = aalen_johansen(time, event, competing, entry)
        if self.is_from_the_start and not self.follow_up.is_clustered:
            return curve
        errors = incidence_error(time, event, competing, entry, self.follow_up.patients[members])
        reference = Reference.of(self.follow_up.clusters_of(members))
        return replace(curve, std_error=errors, reference=reference)

    def test(self, cause: str, group: np.ndarray) -> ChiSquareTest:
        """Gray's, of rows that are followed from the start."""
        arrays = self.follow_up.time, *self.split(cause), group
        clusters = self.follow_up.clusters_of()
        return gray_test(*arrays) if clusters is None else robust_gray_test(*arrays, clusters)


def read_causes(
    cohort: Cohort, params: CauseParams, context: Context, optional: Sequence[str]
) -> Causes:
    """The columns named in `optional` may keep their missing values."""
    everyone = chosen_rows(cohort, params, context)
    reader = _Reader(cohort, params, context, everyone, optional)
    event, cause, wanted = params.event, params.cause, params.of
    if params.competing_event:
        causes = reader.two_events()
    elif params.competing_time:
        raise ChoiceNeededError("“Competing time” needs its status column.", "competing_event")
    elif cause and event and event != cause:
        causes = reader.event_and_cause(event, cause)
    elif cause and reader.leaves_censored_blank(cause):
        causes = reader.event_and_cause(reader.usual_event(cause), cause)
    elif cause or (event and len(everyone.levels(event)) > 2):
        causes, wanted = reader.one_column(cause or event or ""), wanted or params.event_value
    elif event or cohort.release:
        causes = reader.one_event(event or reader.usual_event(None))
    else:
        raise ChoiceNeededError("No column is known to say which event happened.", "cause")
    if wanted is None:
        return causes
    leading = _named(wanted, causes.names)
    return replace(causes, names={leading: causes.names[leading], **causes.names})


@dataclass(frozen=True)
class _Reader:
    cohort: Cohort
    params: CauseParams
    context: Context
    everyone: Rows
    optional: Sequence[str]

    def _read(self, *optional: str, **changes: str | None) -> FollowUp:
        params = self.params.model_copy(update={"cause": None, **changes})
        return read_follow_up(self.cohort, params, self.context, [*self.optional, *optional])

    def _names(self, name: str, levels: Sequence[Any]) -> dict[str, str]:
        column = self.everyone.columns[name]
        if len(levels) > _MOST_CAUSES:
            cause = f"“{column.label}” has {len(levels):,} different values, too many for causes."
            raise InputError(cause, f"Merge them into at most {_MOST_CAUSES}, or choose another.")
        return {level_text(level): _cause_name(column, level) for level in levels}

    def _censored_values(self, name: str) -> list[str]:
        names = self._names(name, self.everyone.levels(name))
        if (given := self.params.censored) is None:
            return [level for level in names if _word(level) in _CENSORED_WORDS]
        nobody = _word(given) == "none" and "none" not in map(_word, names)
        return [] if nobody else [_named(given, names)]

    def leaves_censored_blank(self, cause: str) -> bool:
        has_gaps = self.everyone.table[cause].isna().any()
        return bool(has_gaps) and not self._censored_values(cause)

    def usual_event(self, cause: str | None) -> str:
        if (event := self.cohort.defaults.get("event")) in (None, cause):
            raise ChoiceNeededError(
                "A blank cause may mean no event or an unknown one, so a status column is needed.",
                "event",
            )
        return str(event)

    def one_event(self, event: str) -> Causes:
        follow_up = self._read(event=event)
        first = np.where(follow_up.event, "any", CENSORED)
        return Causes(follow_up, first, {"any": "Any cause"})

    def one_column(self, name: str) -> Causes:
        column, censored = self.everyone.columns[name], self._censored_values(name)
        names = self._names(name, self.everyone.levels(name))
        if not censored and self.params.censored is None:
            cause = f"It is not clear which value of “{column.label}” means that nothing happened."
            raise ChoiceNeededError(cause, "censored", [*names, "none"])
        follow_up = self._read(event=name, event_value=next(iter(names)))
        first = _texts(follow_up.rows, name)
        first[np.isin(first, censored)] = CENSORED
        meaning = listed(f"“{column.levels.get(own, own)}”" for own in censored or ["no value"])
        notes = *follow_up.rows.notes, f"“{column.label}” was read with {meaning} as censored."
        kept = {level: title for level, title in names.items() if level not in censored}
        return Causes(replace(follow_up, event=first != CENSORED, notes=notes), first, kept)

    def event_and_cause(self, event: str, name: str) -> Causes:
        follow_up = self._read(name, event=event, cause=name)
        rows, happened, notes = follow_up.rows, follow_up.event, list(follow_up.notes)
        label, status = (f"“{rows.columns[own].label}”" for own in (name, event))
        blank, texts = rows.table[name].isna().to_numpy(), _texts(rows, name)
        words = np.array([_word(text) for text in texts])
        if (clash := happened & np.isin(words, list(_SURELY_CENSORED))).any():
            cases = name_cases([str(case) for case in rows.cases[clash]])
            cause = f"{status} records an event for {cases}, but {label} records none."
            raise InputError(cause, "Correct those rows, or give only one of the two columns.")
        if unused := (~happened & ~blank & ~np.isin(words, list(_CENSORED_WORDS))).sum():
            notes.append(
                f"{label} has a value in {count_of(unused, 'row')} with no event in {status}. "
                "Such a row is censored."
            )
        first = np.where(happened, np.where(blank, _UNKNOWN, texts), CENSORED)
        seen = set(first)
        names = self._names(name, [own for own in rows.levels(name) if level_text(own) in seen])
        if unknown := (happened & blank).sum():
            names[_UNKNOWN] = "Unknown cause"
            notes.append(
                f"{label} is missing for {count_of(unknown, 'event')}. They compete as an unknown "
                "cause, so the incidence of each known one may be understated."
            )
        return Causes(replace(follow_up, notes=tuple(notes)), first, names)

    def two_events(self) -> Causes:
        params, other = self.params, self.params.competing_event or ""
        event = params.event or self.cohort.defaults.get("event")
        if event in (None, other):
            raise ChoiceNeededError("The event of interest needs its own status column.", "event")
        _require_coding(self.everyone, other, params.competing_value)
        clocks = params.time, params.competing_time or params.time
        if clocks[0] != clocks[1] and getattr(params, "entry", None):
            raise InputError(
                "“Entry” needs one time for both events.",
                "Derive the time to the first event, and choose that as “Time”.",
            )
        own = self._read(*clocks, event=event)
        rival = self._read(
            *clocks,
            time=clocks[1],
            event=other,
            event_value=params.competing_value,
            competing_event=event,
        )
        # An event that never happened often has a blank time, and then the other's time serves.
        times = np.array([times_in(own.rows, name, params) for name in clocks])
        happened, time = np.array([own.event, rival.event]), np.fmin(*times)
        first = np.select(list(happened & (times == time)), [event, other], CENSORED)
        labels = {name: own.rows.columns[name].label for name in (event, other)}
        undated = ~np.isfinite(time) | (happened & ~np.isfinite(times)).any(axis=0)
        notes = [*own.notes, rival.notes[-1], *_order_notes(happened, times, *labels.values())]
        clock = own.time_column if clocks[0] == clocks[1] else _to_first_event(own.time_column)
        axis = replace(own.axis, column=replace(own.axis.column, label=clock.label))
        joined = replace(
            own,
            time=time,
            event=first != CENSORED,
            notes=tuple(notes),
            time_column=clock,
            axis=axis,
        )
        fault = " or ".join(f"“{own.rows.columns[name].label}”" for name in dict.fromkeys(clocks))
        return Causes(joined.without([(f"{fault} is missing", undated)]), first[~undated], labels)


def _require_coding(rows: Rows, name: str, chosen: str | None) -> None:
    try:
        event_levels(rows.levels(name), rows.columns[name], chosen)
    except ChoiceNeededError as error:
        raise ChoiceNeededError(error.cause, "competing_value", error.options) from None


def _order_notes(happened: np.ndarray, times: np.ndarray, own: str, rival: str) -> list[str]:
    notes = []
    if tied := (happened.all(axis=0) & (times[0] == times[1])).sum():
        notes.append(f"In {count_of(tied, 'row')} both events have one time, and “{own}” counts.")
    unwatched = (happened & ~happened[::-1] & (times > times[::-1])).any(axis=0)
    if count := unwatched.sum():
        notes.append(
            f"In {count_of(count, 'row')}, follow-up for one of “{own}” and “{rival}” ended before "
            "the other happened. Which came first is unknown, so the row is censored at that end."
        )
    return notes


def _to_first_event(column: Column) -> Column:
    return replace(column, label="Time to the first event")


def _cause_name(column: Column, level: Any) -> str:
    """A bare code, or a yes or no, means nothing without its column's name."""
    name = column.format(level)
    is_bare = level_text(level) not in column.levels and column.kind != "category"
    return f"{column.label}: {name}" if is_bare else name


def _texts(rows: Rows, name: str) -> np.ndarray:
    return np.array([level_text(value) for value in rows.table[name]], dtype=object)


def _word(text: str) -> str:
    return text.strip().casefold()


def _named(given: str, names: Mapping[str, str]) -> str:
    for level, name in names.items():
        if _word(given).removesuffix(".0") in (_word(level), _word(name)):
            return level
    raise InputError(f"No cause is called “{given}”.", f"Name one of: {', '.join(names)}.")
