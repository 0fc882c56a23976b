"""Which of a cohort's documents a step, or a new study, takes a copy of."""

from dataclasses import replace

from kitsview.cohort import saved
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.editing import additions_of
from kitsview.cohort.store import OTHERS, VALUES, Store
from kitsview.core.context import Context, LocalContext
from kitsview.study.inputs import kept_settings


def documents_of(cohort: Cohort) -> dict[str, bytes]:
    """As the analysis saw them: the cohort's own additions, and every partition that is saved."""
    own = additions_of(cohort)
    locked = {name: kept for name, kept in saved.load(cohort.store).kept.items() if kept.locked}
    return _documents(cohort.store, replace(own, kept=own.kept | locked), (VALUES, OTHERS))


def starting_documents(cohort: Cohort) -> dict[str, bytes]:
    """For a new study: all that is saved, and the options with which the table was read."""
    reading = additions_of(cohort).reading
    documents = _documents(cohort.store, replace(saved.load(cohort.store), reading=reading), ())
    return documents | values_of(cohort, LocalContext())


def _documents(store: Store, additions: saved.Additions, but: tuple[str, ...]) -> dict[str, bytes]:
    names = (name for name in store.names() if not name.startswith(but))
    stored = {name: part for name in names if (part := store.read(name)) is not None}
    return stored | {saved.NAME: saved.packed(additions)}


def values_of(cohort: Cohort, context: Context) -> dict[str, bytes]:
    """Those that have been worked out. None is extracted for this."""
    if not kept_settings(cohort.store):
        return {}
    features = cohort.features.held_documents(cohort, cohort.measure(context))
    return features | cohort.embeddings.held_documents(cohort)
