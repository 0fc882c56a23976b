"""Turns a finished result into a step that can be run again on another machine."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from typing import Any

from kitsview.analyses import registry
from kitsview.analyses.contract import CaseChoice, Destination, Downloads, ModelChoice
from kitsview.analyses.parameters import parameters_of
from kitsview.analyses.wording import choice_title
from kitsview.cohort import saved
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.editing import additions_of
from kitsview.cohort.filters import Levels, Step
from kitsview.cohort.store import Store
from kitsview.cohort.study_file import Contents
from kitsview.core.context import Context
from kitsview.core.result import Result
from kitsview.study.inputs import Checksums
from kitsview.study.named_files import paths_in, relocated, with_places, words_in
from kitsview.study.result_file import pack_result
from kitsview.study.step import StudyStep


@dataclass(frozen=True)
class Prepared:
    """A step that has no number yet, with the parts that it names."""

    step: StudyStep
    parts: dict[str, bytes]


def prepare(
    result: Result, cohort: Cohort, given: Mapping[str, Any], seconds: float, context: Context
) -> Prepared:
    analysis, held = registry.find(result.analysis), Contents({})
    params, filters = _portable(result), filters_of(cohort)
    own = parameters_of(analysis.params)
    case = next((params.get(one.name) for one in own if one.marker(CaseChoice)), None)
    named = [*words_in(result.analysis, params)]
    inputs = Checksums(cohort, context, result.began).of_step(
        named,
        filter(_is_on_disk, paths_in(result.analysis, params)),
        masks=bool(result.provenance.get("reads_masks")),
        images=bool(result.provenance.get("reads_images")),
        case=case if analysis.reads_images else None,
        other_masks=analysis.reads_images,
    )
    inputs = replace(inputs, labels=_labels(cohort, named, result))
    taken = next((given.get(one.name) for one in own if one.marker(ModelChoice)), None)
    made = result.artefacts.get("model")
    step = StudyStep(
        analysis=result.analysis,
        title=analysis.title,
        params=params,
        filters=filters,
        subset=cohort.subset_name,
        summary=result.summary,
        when=datetime.now(UTC).isoformat(timespec="seconds"),
        seconds=round(seconds, 2),
        patients=None if result.private else len(cohort),
        private=result.private,
        figures={figure.name: figure.title for figure in result.figures},
        tables={name: choice_title(name) for name in result.tables},
        result=held.put(pack_result(result)),
        provenance=held.put(json.dumps(result.provenance, default=str).encode()),
        inputs=held.put(json.dumps(asdict(inputs)).encode()),
        documents={name: held.put(part) for name, part in documents_of(cohort).items()},
        model_taken=held.put(_packed_model(taken)) if taken else "",
        model_made=held.put(_packed_model(made)) if made else "",
    )
    return Prepared(step, held.parts)


def documents_of(cohort: Cohort) -> dict[str, bytes]:
    """As the analysis saw them: the cohort's own additions, and every partition that is saved."""
    own = additions_of(cohort)
    locked = {name: kept for name, kept in saved.load(cohort.store).kept.items() if kept.locked}
    return _documents(cohort.store, replace(own, kept=own.kept | locked))


def starting_documents(cohort: Cohort) -> dict[str, bytes]:
    """For a new study: all that is saved, and the options with which the table was read."""
    reading = additions_of(cohort).reading
    return _documents(cohort.store, replace(saved.load(cohort.store), reading=reading))


def _documents(store: Store, additions: saved.Additions) -> dict[str, bytes]:
    stored = {name: part for name in store.names() if (part := store.read(name)) is not None}
    return stored | {saved.NAME: saved.packed(additions)}


def given_again(step: StudyStep, store: Store, model: bytes | None) -> dict[str, Any]:
    """Its parameters with the model that it took, and its files where they are now.

    None of them writes a file or downloads one, since the study may be a stranger's.
    """
    given = relocated(step.analysis, step.params, store.locate)
    for own in parameters_of(registry.find(step.analysis).params):
        if own.marker(Destination):
            given.pop(own.name, None)
        elif own.marker(ModelChoice) and model:
            from kitsview.analyses.modelling.saving import unpack_model

            given[own.name] = unpack_model(BytesIO(model))
        elif own.marker(Downloads):
            given[own.name] = False
    return given


def _portable(result: Result) -> dict[str, Any]:
    """With nothing that holds only in this working folder, or with this user's presets."""
    params = with_places(result.analysis, result.params, _absolute)
    if params.get("preset"):
        from kitsview.cohort.presets import find_preset, shipped_presets

        if (preset := find_preset(params["preset"])[0]) not in shipped_presets():
            params["preset"] = json.dumps(preset.to_document())
    return params


def _absolute(path: str) -> str:
    return os.path.abspath(Path(path).expanduser()) if _is_on_disk(path) else path  # noqa: PTH100


def _is_on_disk(path: str) -> bool:
    """Such a parameter may also name one of a case's masks, or the demo."""
    return path != "demo" and os.path.exists(Path(path).expanduser())  # noqa: PTH110 - never raises


def _labels(cohort: Cohort, named: list[str], result: Result) -> dict[str, str]:
    """A note names the columns of an analysis that was repeated by default."""
    noted = re.findall(r"\w+_\w+", " ".join(result.notes))
    known = cohort.known_table().columns
    return {name: cohort.column(name).label for name in (*named, *noted) if name in known}


def filters_of(cohort: Cohort) -> tuple[Step, ...]:
    """Rows that were picked by other means than filters go by their ids."""
    if len(cohort.exclusions) == len(cohort.filters):
        return cohort.filters
    ids = tuple(dict.fromkeys(cohort.record[cohort.id_column]))
    return (Step(Levels(cohort.id_column, ids), "Not among the chosen rows"),)


def _packed_model(model: Any) -> bytes:
    from kitsview.analyses.modelling.saving import load_model, pack_model

    model = model.artefacts["model"] if isinstance(model, Result) else model
    return pack_model(load_model(Path(model)) if isinstance(model, str | Path) else model)
