"""Turns a finished result into a step that can be run again on another machine."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from typing import Any

from kitsview.analyses import registry
from kitsview.analyses.contract import (
    CaseChoice,
    CohortChoice,
    Destination,
    Downloads,
    ModelChoice,
    PresetChoice,
    StepChoice,
)
from kitsview.analyses.parameters import Parameter, parameters_of
from kitsview.analyses.wording import choice_title
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.filters import Levels, Step
from kitsview.cohort.opening import DEMO
from kitsview.cohort.others import copy_document, open_other
from kitsview.cohort.store import LOG, OTHERS, Store
from kitsview.cohort.study_file import Contents, is_study
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.study.documents import documents_of, values_of
from kitsview.study.inputs import Checksums
from kitsview.study.named_files import listed, paths_in, relocated, with_places, words_in
from kitsview.study.result_file import pack_result
from kitsview.study.step import StudyStep


@dataclass(frozen=True)
class Prepared:
    """A step that has no number yet, with the parts that it names."""

    step: StudyStep
    parts: dict[str, bytes]
    values: dict[str, bytes] = field(default_factory=dict)
    """Documents for the study as a whole: the values of radiomic and embedding columns."""


def prepare(
    result: Result, cohort: Cohort, given: Mapping[str, Any], seconds: float, context: Context
) -> Prepared:
    analysis, held = registry.find(result.analysis), Contents({})
    params, filters = _portable(result), filters_of(cohort)
    own = parameters_of(analysis.params)
    case = next((params.get(one.name) for one in own if one.marker(CaseChoice)), None)
    repeated = result.provenance.get("repeated")
    defaulted = {one.name: repeated for one in own if one.marker(StepChoice) and repeated}
    named = words_in(result.analysis, params | defaulted)
    sources = paths_in(result.analysis, params)
    paths = [path for path in sources if _is_on_disk(path)]
    others = _others(
        cohort, {p: sources[p] for p in sources if p in (DEMO, *paths)}, given, context
    )
    inputs = Checksums(cohort, context, result.began).of_step(
        named,
        [path for path in paths if not is_study(Path(path))],  # it changes with every step
        masks=bool(result.provenance.get("reads_masks")),
        images=bool(result.provenance.get("reads_images")),
        case=case if analysis.reads_images else None,
        other_masks=analysis.reads_images,
    )
    known = cohort.known_table().columns
    inputs = replace(
        inputs,
        labels={name: cohort.column(name).label for name in named if name in known},
        others={
            path: Checksums(other, context, result.began).of_other(masks, filters_of(other))
            for path, (other, masks) in others.items()
        },
    )
    documents = documents_of(cohort) | {
        OTHERS + path: copy_document(
            {n: o for n, o in documents_of(other).items() if n != LOG}, filters_of(other)
        )
        for path, (other, _) in others.items()
    }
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
        documents={name: held.put(part) for name, part in documents.items()},
        model_taken=held.put(_packed_model(taken)) if taken else "",
        model_made=held.put(_packed_model(made)) if made else "",
    )
    is_worth_holding = cohort.study and result.provenance.get("reads_masks")
    return Prepared(step, held.parts, values_of(cohort, context) if is_worth_holding else {})


def _others(
    cohort: Cohort, paths: Mapping[str, Parameter], given: Mapping[str, Any], context: Context
) -> dict[str, tuple[Cohort, bool]]:
    """By path, each second cohort, and whether it was taken for masks."""
    opened = (one for own in given.values() for one in listed(own) if isinstance(one, Cohort))
    by_path: dict[str, Cohort] = {}
    for own in opened:
        if (path := str(own.source or own.origin)) in paths and (
            filters_of(by_path.setdefault(path, own)) != filters_of(own)
        ):
            cause = "A step cannot keep two selections of rows from one second cohort."
            raise InputError(cause, "Run it once for each.", Path(path))
    found = {}
    for path, parameter in paths.items():
        if choice := parameter.marker(CohortChoice):
            with suppress(InputError):  # it has been damaged since, which its checksum shows
                source = by_path.get(path, Path(path))
                found[path] = open_other(cohort, source, context, masks=choice.masks), choice.masks
    return found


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
    for own in parameters_of(registry.find(result.analysis).params):
        if own.marker(PresetChoice) and params.get(own.name):
            from kitsview.cohort.presets import find_preset, shipped_presets

            if (preset := find_preset(params[own.name])[0]) not in shipped_presets():
                params[own.name] = json.dumps(preset.to_document())
    return params


def _absolute(path: str) -> str:
    return os.path.abspath(Path(path).expanduser()) if _is_on_disk(path) else path  # noqa: PTH100


def _is_on_disk(path: str) -> bool:
    """Such a parameter may also name one of a case's masks, or the demo."""
    return path != DEMO and os.path.exists(Path(path).expanduser())  # noqa: PTH110 - never raises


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
