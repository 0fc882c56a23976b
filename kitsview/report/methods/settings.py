"""A step's parameters in a reader's words: labels for columns, and titles for choices."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kitsview.analyses import registry
from kitsview.analyses.contract import (
    CaseChoice,
    ColumnChoice,
    Destination,
    LevelChoice,
    ModelChoice,
    Offered,
    PresetChoice,
    StepChoice,
)
from kitsview.analyses.parameters import Parameter, parameters_of
from kitsview.analyses.steps import Step
from kitsview.analyses.wording import choice_title, in_sentence, listed_in_part
from kitsview.core.columns import format_number
from kitsview.core.errors import InputError
from kitsview.report.material import Material, Printed

_MOST_NAMED = 15


@dataclass(frozen=True)
class Settings:
    """It notes which parameters have been read, so that `rest` can state all the others."""

    material: Material
    printed: Printed
    parameters: Mapping[str, Parameter]
    values: Mapping[str, Any]
    told: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, material: Material, printed: Printed) -> "Settings":
        return cls(material, printed, _parameters(printed.step.analysis), printed.step.params)

    def __getitem__(self, name: str) -> Any:
        self.told.add(name)
        return self.values.get(name)

    def say(self, name: str) -> str:
        """Its value in words, or nothing if it has none."""
        if (value := self[name]) is None or value == []:
            return ""
        return some([self._in_words(self.parameters[name], own) for own in _as_list(value)])

    def say_step(self, text: str) -> str:
        """Another analysis with its options, as the command line has them."""
        try:
            step = Step.parse(str(text))
        except InputError:  # another version may have had other analyses
            return f"“{text}”"
        inner = Settings(self.material, self.printed, _parameters(step.analysis), step.given)
        options = inner.rest()
        return f"“{title_of_analysis(step.analysis)}”" + f" ({options})" * bool(options)

    def percent(self, name: str) -> str:
        return f"{format_number(100 * self[name])}%"

    def rest(self, usual_too: bool = False) -> str:
        """Those not yet told, if they were changed or, with `usual_too`, are on the main form."""
        pairs = [
            f"{in_sentence(own.title)}, {words}"
            for name, own in self.parameters.items()
            if name not in self.told and not (own.marker(Destination) or own.marker(Offered))
            if self.values.get(name) != own.default
            or (usual_too and not own.advanced and own.default is not False)
            if (words := self.say(name))
        ]
        return "; ".join(pairs)

    def single_case(self) -> str:
        """The one case whose images it read, if it is that kind of analysis."""
        names = [name for name, own in self.parameters.items() if own.marker(CaseChoice)]
        reads_one = names and registry.find(self.printed.step.analysis).reads_images
        return self.say(names[0]) if reads_one else ""

    def columns(self) -> Iterator[str]:
        """The names of those that its parameters name, and of its model's inputs."""
        for name, own in self.parameters.items():
            if own.marker(ColumnChoice) and (value := self.values.get(name)):
                yield from (one for one in _as_list(value) if not _is_pattern(one))
        model = self.printed.result.artefacts.get("model")
        yield from (own.name for own in model.inputs) if model else ()

    def _in_words(self, parameter: Parameter, value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if parameter.choices:
            return in_sentence(choice_title(str(value)))
        if parameter.marker(StepChoice):
            return self.say_step(value)
        if parameter.marker(ModelChoice):
            return self._model()
        if parameter.value_type in (int, float) and isinstance(value, str):
            return value
        if isinstance(value, float | int) and abs(value) < 1e300:
            return f"{value:.12g}".replace("-", "−", value < 0)
        value = str(value)
        if parameter.marker(ColumnChoice):
            if _is_pattern(value):
                return f"the columns that match “{value}”"
            return f"“{self.material.column(value).label}”"
        if (level := parameter.marker(LevelChoice)) and (name := self.values.get(level.of)):
            return f"“{self.material.column(name).format(value)}”"
        if parameter.value_type is Path:
            return f"“{Path(value).name}”"
        if parameter.marker(PresetChoice) and value.startswith("{"):
            return "a preset of its own"
        return f"“{self.material.column(value).label if '_' in value else value}”"

    def _model(self) -> str:
        study, taken = self.material.study, self.printed.step.model_taken
        if (model := study.model_of(self.printed.step)) is None:
            return "a model that the study does not hold"
        maker = next((own.number for own in study.steps if own.model_made == taken), None)
        origin = f"of step {maker}" if maker else f"trained on {model.trained_on}"
        return f"the model {origin} (“{model.title}”, for “{model.outcome.column.label}”)"


def title_of_analysis(name: str) -> str:
    """One that this version lacks goes by its name."""
    return registry.find(name).title if name in registry.menus_by_name() else choice_title(name)


def some(words: Sequence[str]) -> str:
    return listed_in_part(words, _MOST_NAMED)


def _parameters(analysis: str) -> dict[str, Parameter]:
    try:
        return {own.name: own for own in parameters_of(registry.find(analysis).params)}
    except InputError:
        return {}


def _as_list(value: Any) -> list[Any]:
    return [*value] if isinstance(value, list | tuple) else [value]


def _is_pattern(name: str) -> bool:
    return "*" in name or "?" in name
