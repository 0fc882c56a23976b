"""An analysis as it was specified, which columns it reads, and a way to run it otherwise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from kitsview.analyses import registry
from kitsview.analyses.contract import BaseParams, ColumnChoice, ModelChoice
from kitsview.analyses.findings import Finding, findings_of, keyed_like
from kitsview.analyses.modelling.model_choice import chosen_model
from kitsview.analyses.parameters import parameters_of, resolve
from kitsview.analyses.row_order import first_rows
from kitsview.analyses.steps import Step
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError

_ADJUSTING = ("predictors", "confounders")
_HELD = ("exposure", "confounders")
"""Kept as the first run filled them in. Others, such as Cox's curves, must follow each variant."""


@dataclass(frozen=True)
class Variant:
    cohort: Cohort
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Alternative:
    name: str
    variants: Callable[[Context], Sequence[Variant]] | None = None
    """Several are imputations, to be pooled. It raises an InputError if it does not apply."""
    reason: str = ""
    """Why it does not apply, where there are no variants."""

    @classmethod
    def of(cls, name: str, cohort: Cohort, **options: Any) -> "Alternative":
        return cls(name, lambda _: [Variant(cohort, options)])


class Baseline:
    def __init__(self, step: Step, cohort: Cohort, model: object, context: Context) -> None:
        self.analysis = analysis = registry.find(step.analysis)
        if analysis.reads_images or analysis.lengthy or step.analysis == "sensitivity":
            cause = f"{step.analysis} does not simply analyse the cohort’s table."
            raise InputError(cause, "Name an analysis such as cox, classify or confounding.")
        parameters = parameters_of(analysis.params)
        takes = [own.name for own in parameters if own.marker(ModelChoice)]
        given = {**dict.fromkeys(takes, model), **step.without_saving().given}
        self.result = registry.run_analysis(step.analysis, cohort, given, context)
        self.cohort = first_rows(cohort) if analysis.one_row_each else cohort
        self.findings = findings_of(self.result)
        self.model = self.result.artefacts.get("model")
        params: BaseParams = resolve(analysis.params, self.cohort, given)
        filled = self.result.artefacts.get("filled", {})
        self.params = params.model_copy(update={n: filled[n] for n in _HELD if n in filled})
        if not self.model and any(self.option(name) for name in takes):
            self.model = chosen_model(self.cohort, params, context)
        self.adjusting = next((own for own in _ADJUSTING if self.has(own)), None)
        """The option that lists what the estimate allows for."""
        named = [
            name
            for own in parameters
            if own.marker(ColumnChoice) and (value := self.option(own.name))
            for name in ([value] if isinstance(value, str) else value)
        ]
        listed = [*(self.option(self.adjusting or "") or ()), *(self.option("splines") or ())]
        inputs = (
            [own.name for own in self.model.inputs if own.block != "batch"] if self.model else []
        )
        known = self.cohort.known_table().columns
        self.predictors = [name for name in dict.fromkeys(inputs or listed) if name in known]
        self.columns = [name for name in dict.fromkeys([*self.predictors, *named]) if name in known]
        self.table: pd.DataFrame = self.cohort.known_table()[self.columns]

    def has(self, option: str) -> bool:
        return option in self.analysis.params.model_fields

    def option(self, name: str) -> Any:
        return getattr(self.params, name, None)

    def is_number(self, name: str) -> bool:
        return kind_of(self.table[name], self.cohort.column(name)) == "number"

    def with_values(self, values: pd.DataFrame) -> Cohort:
        """The cohort with other values, row for row, in columns of the record or of the masks."""
        cohort = self.cohort
        recorded = {str(name): own for name, own in values.items() if name in cohort.record}
        measured = values.drop(columns=list(recorded)).set_axis(cohort.record[cohort.id_column])
        changed = replace(cohort, record=cohort.record.assign(**recorded))
        return replace(changed, substitutes=measured) if measured.shape[1] else changed

    def repeat(self, variant: Variant, context: Context) -> dict[str, Finding]:
        """Past the registry, so that a test set's log counts all these runs as one use."""
        params = self.params.model_copy(update=variant.options)
        result = self.analysis.run(variant.cohort, params, context)
        return keyed_like(findings_of(result), self.findings)
