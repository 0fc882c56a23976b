"""A second cohort that an analysis names. A study keeps a copy of what had been added to it."""

import base64
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.filters import Step, apply_steps
from kitsview.cohort.opening import DEMO, open_cohort, open_masks, open_with
from kitsview.cohort.snapshots import Copy, Snapshot
from kitsview.cohort.store import LOG, OTHERS, Store, damaged, json_bytes, json_of
from kitsview.cohort.study_file import StudyFile, is_study, study_file
from kitsview.core.context import Context, LocalContext

_VERSION = 1
_REMEDY = "It holds what was added to a second cohort. Restore the study from a backup."


def open_other(
    cohort: Cohort, source: Path | Cohort, context: Context | None = None, *, masks: bool = False
) -> Cohort:
    """As of a step, it has the additions that it had then, and passes the same filters.

    Otherwise it is whole, with today's additions or, where it has none, as after a move, those of
    the latest step.
    """
    if isinstance(source, Cohort):
        return source
    context, store = context or LocalContext(), cohort.study
    data = DEMO if source == Path(DEMO) and not source.exists() else source
    copy, steps = _copy_of(store, data) if isinstance(store, StudyFile | Snapshot) else (None, ())
    if not (copy and isinstance(store, Snapshot)):
        now = open_masks(data, context) if masks else open_cohort(data, context=context)
        if not copy or now.study or set(now.store.names()) - {LOG}:
            return now
    data = copy.file.source() if is_study(source) else data
    whole = open_with(data, copy, context, masks=masks)
    return apply_steps(whole, steps, context=context) if isinstance(store, Snapshot) else whole


def copy_document(documents: dict[str, bytes], filters: Sequence[Step]) -> bytes:
    """What a study keeps under OTHERS and the cohort's path."""
    encoded = {name: base64.b64encode(own).decode() for name, own in documents.items()}
    return json_bytes(
        {"version": _VERSION, "documents": encoded, "filters": [*map(asdict, filters)]}
    )


def place_of(store: Store, stored: str) -> Path:
    """Where the second cohort or the file that a step names is now."""
    return Path(DEMO) if stored == DEMO else store.locate(stored)


def _copy_of(store: StudyFile | Snapshot, data: Path | str) -> tuple[Copy | None, Sequence[Step]]:
    place = Path(data if data == DEMO else os.path.abspath(Path(data).expanduser()))  # noqa: PTH100
    names = [name for name in store.names() if name.startswith(OTHERS)]
    found = [name for name in names if place_of(store, name.removeprefix(OTHERS)) == place]
    if not found:
        return None, ()
    name = max(found, key=lambda own: own == f"{OTHERS}{place}")  # a step since the move
    file, cache = (store.file, store.cache) if isinstance(store, Snapshot) else (store, None)
    file = study_file(place) if is_study(place) else file
    documents, filters = _unpacked(store, name)
    return Copy(documents, file=file, cache=cache), filters


def _unpacked(store: Store, name: str) -> tuple[dict[str, bytes], list[Step]]:
    from pydantic import TypeAdapter

    document = json_of(store, name, store.read(name) or b"", _REMEDY, _VERSION)
    try:
        filters = TypeAdapter(list[Step]).validate_python(document.get("filters", []))
        return {key: base64.b64decode(own) for key, own in document["documents"].items()}, filters
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        raise damaged(store, name, _REMEDY) from error
