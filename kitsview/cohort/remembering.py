"""Work on one case, kept in the cache, so that a run which was stopped goes on where it was."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kitsview.cohort.case import Case
from kitsview.cohort.identity import case_identity, digest
from kitsview.core.atomic import atomic_path
from kitsview.core.errors import InputError


def entry_for(
    kind: str, cases: Sequence[Case | None], *settings: object
) -> tuple[Path, object, str] | None:
    """What `recall` and `keep` take, for work on these cases' masks. None unless all are stored."""
    stored = [case for case in cases if case and case.mask_place]
    if len(stored) < len(cases):
        return None
    try:
        identity = digest((*map(case_identity, stored), *settings))
    except InputError:  # reading them will say what is wrong
        return None
    return stored[0].shelf(kind), tuple(case.mask_place for case in stored), identity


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
