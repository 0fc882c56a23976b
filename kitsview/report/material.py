"""What a report is made from: the stored results of the chosen steps, and the cohort if found."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, shipped_dictionary
from kitsview.core.context import Context, Stretch
from kitsview.core.errors import InputError
from kitsview.core.properties import cached_property
from kitsview.core.result import Result
from kitsview.report.choice import chosen_items, default_items
from kitsview.study.step import StudyStep
from kitsview.study.study import Study


@dataclass(frozen=True, eq=False)
class Printed:
    """A step that the report covers."""

    step: StudyStep
    result: Result

    @cached_property
    def items(self) -> list[str]:
        if self.step.reported is None:
            return default_items(self.result)
        return chosen_items(self.result, self.step.reported)

    @property
    def anchor(self) -> str:
        return f"step-{self.step.number}"

    @property
    def data(self) -> dict[str, Any]:
        """`Cohort.identity` of the rows that it was given."""
        return self.result.provenance.get("data", {})

    @property
    def left_out(self) -> list[tuple[str, int]]:
        """Each reason why rows of the whole cohort were not among those, with their number."""
        return [(why, count) for why, count in self.data.get("left_out", ())]


@dataclass(frozen=True, eq=False)
class Material:
    study: Study
    printed: Sequence[Printed]
    omitted: dict[int, str]
    """Why each other step is not printed, by its number."""
    cohort: Cohort | None
    """As it is now."""
    unreadable: InputError | None
    """Why there is no cohort."""
    changes: dict[int, list[str]]
    context: Context

    @classmethod
    def of(cls, study: Study, context: Context) -> "Material":
        omitted = _omitted(study.steps)
        printed = [
            Printed(own, study.result(own)) for own in study.steps if own.number not in omitted
        ]
        try:
            cohort = study.cohort(Stretch(context, 0, 0.2))
        except InputError as error:
            return cls(study, printed, omitted, None, error, {}, context)
        changes = study.changes(cohort, Stretch(context, 0.2, 0.4))
        return cls(study, printed, omitted, cohort, None, changes, Stretch(context, 0.4, 1))

    @cached_property
    def data(self) -> dict[str, Any]:
        """The cohort's name, release and the like, as the results record them."""
        stored = (own.data for own in reversed(self.printed))
        return next(stored, self.cohort.identity() if self.cohort else {})

    @property
    def name(self) -> str:
        return self.data.get("release") or self.data.get("name", "")

    def of_analysis(self, name: str) -> list[Printed]:
        return [own for own in self.printed if own.step.analysis == name]

    def column(self, name: str) -> Column:
        """Without the cohort, the shipped dictionary, the steps and their models know most."""
        if self.cohort is None:
            return self._remembered.get(name) or Column(name)
        if name not in self.cohort.record and self.cohort.has_masks:
            self.cohort.measure(self.context)
        return self.cohort.column(name)

    def title_of(self, printed: Printed) -> str:
        """The user's heading, or else the analysis with what tells it from others of its kind."""
        step = printed.step
        if heading := printed.step.words[0]:
            return heading
        title = step.title
        if isinstance(outcome := step.params.get("outcome"), str):
            title += f": {self.column(outcome).label}"
        alike = [own for own in self.of_analysis(step.analysis) if not own.step.words[0]]
        is_ambiguous = sum(own.step.params.get("outcome") == outcome for own in alike) > 1
        return title + f" (step {step.number})" * is_ambiguous

    def lead_of(self, printed: Printed) -> str:
        """Its title, to open a paragraph."""
        title = self.title_of(printed)
        return title + "." * (title[-1] not in ".?!:")

    @cached_property
    def _remembered(self) -> dict[str, Column]:
        is_kits = self.data.get("release") or self.data.get("synthetic")
        models = filter(None, (own.result.artefacts.get("model") for own in self.printed))
        inputs = {own.name: own.column for model in models for own in model.inputs}
        labels = (self.study.inputs(own.step).labels for own in self.printed)
        named = {name: Column(label) for own in labels for name, label in own.items()}
        return {**named, **(shipped_dictionary("kits") if is_kits else {}), **inputs}


def _omitted(steps: Sequence[StudyStep]) -> dict[int, str]:
    def recipe(step: StudyStep) -> tuple[object, ...]:
        params = json.dumps(step.params, sort_keys=True)
        return step.analysis, params, step.filters, step.model_taken

    omitted = {own.number: "left out by choice" for own in steps if own.reported == ()}
    omitted |= {own.number: "a private release" for own in steps if own.private}
    latest = {recipe(own): own.number for own in steps if own.number not in omitted}
    for own in (own for own in steps if own.number not in omitted):
        if (last := latest[recipe(own)]) != own.number and not (own.reported or own.caption):
            omitted[own.number] = f"run again as step {last}"
    return omitted
