"""The files, folders and columns that a step's parameters name, an inner analysis's included."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from kitsview.analyses import registry
from kitsview.analyses.contract import ModelChoice, StepChoice
from kitsview.analyses.parameters import Parameter, parameters_of
from kitsview.analyses.steps import Step


def with_places(
    analysis: str, params: Mapping[str, Any], place: Callable[[str], str], *, inner: bool = False
) -> dict[str, Any]:
    """With `place` of each path."""
    placed = dict(params)
    for own in parameters_of(registry.find(analysis).params):
        if not (value := params.get(own.name)):
            continue
        if _names_files(own, inner):
            places = [place(path) if isinstance(path, str) else path for path in listed(value)]
            placed[own.name] = places if isinstance(value, list) else places[0]
        elif own.marker(StepChoice) and isinstance(value, str):
            step = Step.parse(value)
            if (given := with_places(step.analysis, step.given, place, inner=True)) != step.given:
                placed[own.name] = str(Step(step.analysis, given))
    return placed


def relocated(
    analysis: str, params: Mapping[str, Any], locate: Callable[[str], Path]
) -> dict[str, Any]:
    """A file's path is stored in full. Any other text names a mask, or the demo."""
    return with_places(
        analysis, params, lambda own: str(locate(own)) if PureWindowsPath(own).root else own
    )


def paths_in(analysis: str, params: Mapping[str, Any]) -> dict[str, Parameter]:
    """Each with the parameter that names it."""
    texts = _texts_in(analysis, params, False)
    return {text: own for text, own, inner in texts if _names_files(own, inner)}


def words_in(analysis: str, params: Mapping[str, Any]) -> list[str]:
    """Every value that is text, and so may name a column."""
    return [text for text, _, _ in _texts_in(analysis, params, False)]


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _names_files(parameter: Parameter, inner: bool) -> bool:
    """A study holds a step's own model, but not an inner one's."""
    return parameter.is_input or (inner and parameter.marker(ModelChoice) is not None)


def _texts_in(
    analysis: str, params: Mapping[str, Any], inner: bool
) -> Iterator[tuple[str, Parameter, bool]]:
    for own in parameters_of(registry.find(analysis).params):
        for text in (one for one in listed(params.get(own.name)) if one and isinstance(one, str)):
            if own.marker(StepChoice):
                step = Step.parse(text)
                yield from _texts_in(step.analysis, step.given, True)
            else:
                yield text, own, inner
