"""Work on one case, kept in the cache, so that a run which was stopped goes on where it was."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from kitsview.cohort.case import Case
from kitsview.cohort.identity import case_identity, digest
from kitsview.core.atomic import atomic_path
from kitsview.core.errors import InputError
from kitsview.core.portable import Errand

Entry = tuple[Path, object, str]
"""What `recall` and `keep` take."""
Outcome = TypeVar("Outcome")


def entry_for(kind: str, cases: Sequence[Case | None], *settings: object) -> Entry | None:
    """For work on these cases' masks. None unless all are stored."""
    present = [case for case in cases if case]
    places = tuple(case.mask_place for case in present)
    if len(present) < len(cases) or not all(places):
        return None
    try:
        identity = digest((*map(case_identity, present), *settings))
    except InputError:  # reading them will say what is wrong
        return None
    return present[0].shelf(kind), places, identity


def recalled_or_due(
    entry: Entry | None,
    order: object,
    from_plain: Callable[[Any], Outcome],
    to_plain: Callable[[Outcome], Any],
) -> Outcome | Errand[Outcome]:
    """A Portable's plan. An outcome for which `to_plain` gives None is not kept."""
    if entry and (known := recall(*entry)) is not None:
        with suppress(TypeError):  # it has other fields
            return from_plain(known)

    def finish(outcome: Outcome) -> Outcome:
        if entry and (plain := to_plain(outcome)) is not None:
            keep(*entry, plain)
        return outcome

    return Errand(order, finish)


def recall(shelf: Path, name: object, identity: str) -> Any:
    """What `keep` stored under the name, or None if its inputs have another identity now."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads((shelf / f"{digest(name)}.json").read_bytes())
        if stored["identity"] == identity:
            return stored["value"]
    return None


def keep(shelf: Path, name: object, identity: str, value: Any) -> None:
    """`value` is what JSON can hold. A cache that cannot be written to is no fault."""
    entry = shelf / f"{digest(name)}.json"
    with suppress(InputError), atomic_path(entry, durable=False) as scratch:
        scratch.write_text(json.dumps({"identity": identity, "value": value}))
