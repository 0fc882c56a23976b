"""An analysis with its options, written as on the command line: `cox --predictors age size`."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from kitsview.analyses import registry
from kitsview.analyses.contract import ModelChoice, StepChoice
from kitsview.analyses.parameters import Parameter, parameters_of
from kitsview.core.columns import level_text
from kitsview.core.errors import InputError
from kitsview.core.result import Result

_EXAMPLE = "Write it as in: cox --predictors tumor_volume_cm3 age_at_nephrectomy."


@dataclass(frozen=True)
class Step:
    analysis: str
    given: Mapping[str, Any]

    @classmethod
    def parse(cls, text: str) -> "Step":
        words = shlex.shlex(text, posix=True)
        words.whitespace_split, words.commenters, words.escape = True, "", ""  # Windows paths
        try:
            name, *rest = words
        except ValueError as error:
            raise InputError(f"“{text}” cannot be read as an analysis.", _EXAMPLE) from error
        parameters, given = _parameters(name), dict[str, list[str]]()
        for word in rest:
            if word.startswith("--"):
                option, has_value, value = word[2:].partition("=")
                values = given.setdefault(option.replace("-", "_"), [])
                values += [value] if has_value else []
            elif not given:
                raise InputError(f"“{word}” follows no option.", _EXAMPLE)
            else:
                values.append(word)
        return cls(name, dict(_typed(key, own, parameters) for key, own in given.items()))

    @classmethod
    def of(cls, result: Result) -> "Step":
        """With the options that are not at their defaults, and the model that it was given."""
        given = {}
        for name, parameter in _parameters(result.analysis).items():
            if (value := result.params.get(name)) not in (None, parameter.default):
                is_model = parameter.marker(ModelChoice) and "model" in result.artefacts
                given[name] = result.artefacts["model"] if is_model else value
        return cls(result.analysis, given).without_saving()

    @property
    def title(self) -> str:
        return registry.find(self.analysis).title

    def without_saving(self) -> "Step":
        saving = {n for n, own in _parameters(self.analysis).items() if own.saves}
        return Step(self.analysis, {n: own for n, own in self.given.items() if n not in saving})

    def __str__(self) -> str:
        return shlex.join(self.words())

    def words(self) -> list[str]:
        """A model that has no file is left out, and so stands for the latest."""
        words = [self.analysis]
        for name, value in self.given.items():
            flag, value = name.replace("_", "-"), getattr(value, "source", value)
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            elif value not in ("", []):
                values = value if isinstance(value, list | tuple) else [value]
                if any(isinstance(own, str) and own.startswith("-") for own in values):
                    words += [f"--{flag}={own}" for own in values]  # or it would read as an option
                else:
                    words += [f"--{flag}", *map(level_text, values)]
        return words


def _parameters(analysis: str) -> dict[str, Parameter]:
    return {own.name: own for own in parameters_of(registry.find(analysis).params)}


def _typed(name: str, values: list[str], parameters: Mapping[str, Parameter]) -> tuple[str, Any]:
    if not values:
        is_off = name not in parameters and name.startswith("no_")
        return (name.removeprefix("no_"), False) if is_off else (name, True)
    is_single = name in parameters and parameters[name].count == 1 and len(values) == 1
    return name, values[0] if is_single else values


def _as_step(value: Any) -> Step | None:
    if value is None or isinstance(value, Step):
        return value
    return Step.of(value) if isinstance(value, Result) else Step.parse(str(value))


StepParam = Annotated[
    str | Step | None,
    StepChoice(),
    PlainValidator(_as_step),
    PlainSerializer(lambda step: step and str(step), when_used="json"),
]
"""Takes the text, or in Python an earlier Result."""
