"""Which values of a status column mean that the event happened. Nothing doubtful is guessed."""

import re
from collections.abc import Sequence
from typing import Any

from kitsview.core.columns import Column, level_text
from kitsview.core.errors import ChoiceNeededError, InputError

_MOST_VALUES = 20
_YES = {"1", "true", "yes", "y"}
_FLAGS = _YES | {"0", "false", "no", "n"}
_HAPPENED = {"dead", "died", "death", "deceased", "event"}
_STATES = _HAPPENED | {"alive", "living", "censored", "no event"}
_NAMES_THE_OPPOSITE = re.compile("cens|alive|living|survived|survivor|free", re.IGNORECASE)
"""In a column called “censored”, a 1 may well mean that nothing happened."""


def event_levels(levels: Sequence[Any], column: Column, chosen: str | None = None) -> list[Any]:
    """Those of a column's distinct values that mark an event. The rest mark censoring."""
    if len(levels) > _MOST_VALUES:
        raise InputError(
            f"“{column.label}” has {len(levels):,} different values, so it is not a status.",
            "Choose the column that says whether the event happened.",
        )
    words = [_word(level_text(level)) for level in levels]
    options = [level_text(level) for level in levels]
    is_flag = _FLAGS.issuperset(words)
    if chosen is not None:
        wanted = _word(chosen)
        if is_flag and wanted in _FLAGS:
            meant = _YES if wanted in _YES else _FLAGS - _YES
        else:
            meant = {wanted}
        if meant.isdisjoint(words):
            raise InputError(
                f"“{column.label}” never has the value “{chosen}”.",
                f"Name the event by one of its values: {', '.join(options)}.",
            )
    elif _STATES.issuperset(words):
        meant = _HAPPENED
    elif is_flag and not _NAMES_THE_OPPOSITE.search(column.label):
        meant = _YES
    else:
        cause = f"It is not clear which value of “{column.label}” means that the event happened."
        raise ChoiceNeededError(cause, "event_value", options)
    return [level for level, word in zip(levels, words, strict=True) if word in meant]


def _word(text: str) -> str:
    try:
        return level_text(float(text))
    except ValueError:
        return text.strip().casefold()
