"""Runs one analysis again and again, with other values in the columns that the masks give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kitsview.analyses import registry
from kitsview.analyses.contract import ModelChoice
from kitsview.analyses.findings import (
    CALL_NOUNS,
    CALLS_KEPT,
    Finding,
    calls_of,
    findings_of,
    keyed_like,
    renamed_like,
)
from kitsview.analyses.parameters import parameters_of, resolve
from kitsview.analyses.steps import Step
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.perturbed import columns_of, preset_for, radiomic_columns, shape_columns
from kitsview.cohort.redrawn import measured_among
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result

if TYPE_CHECKING:
    from kitsview.imaging.radiomics.preset import Preset

Found = tuple[Mapping[str, Finding], pd.Series | None]


@dataclass(frozen=True)
class Uses:
    """Which kinds of column an analysis reads."""

    columns: set[str]
    neighbours: bool
    preset: "Preset | None"
    """With only those families of radiomic features that it needs."""


class Repeater:
    def __init__(self, step: Step, cohort: Cohort, model: object, context: Context) -> None:
        self._analysis, self._cohort, self._step = registry.find(step.analysis), cohort, step
        if self._analysis.reads_images:
            cause = f"{step.analysis} reads the masks itself, and not the cohort’s columns."
            raise InputError(cause, "Name an analysis of the table, such as cox or classify.")
        takes = [
            own.name for own in parameters_of(self._analysis.params) if own.marker(ModelChoice)
        ]
        given = {**dict.fromkeys(takes, model), **step.without_saving().given}
        self.result = registry.run_analysis(step.analysis, cohort, given, context)
        self.refits = "model" in self.result.artefacts and not takes
        self._params = resolve(self._analysis.params, cohort, given)
        self.call_field, calls = calls_of(self.result) or ("", None)
        self._findings, self._calls = findings_of(self.result), calls
        self.as_drawn = self._with_calls(self._findings, calls)

    def repeat(self, substitutes: pd.DataFrame, context: Context) -> Found:
        result = self._run(substitutes, context)
        _, calls = calls_of(result) or ("", None)
        if calls is not None and self.call_field == "cluster" and self._calls is not None:
            calls = renamed_like(calls, self._calls)
        return self._with_calls(keyed_like(findings_of(result), self._findings), calls)

    def uses(self, key: str, context: Context) -> Uses:
        """Found by shuffling each kind of column in turn, so that no analysis has to say."""
        shapes = shape_columns(self._cohort, context)
        if self._reads([*self._cohort.embeddings.dictionary], context):
            cause = (
                f"“{self._step.title}” uses embeddings, which do not follow a perturbed contour."
            )
            raise InputError(cause, "Leave them out of its columns.")
        own = [name for name in columns_of(self._cohort, key, shapes) if "_ratio" not in name]
        others = [name for name in shapes if name not in own]
        neighbours, radiomic = self._reads(others, context), self._radiomics_read(context)
        if not (neighbours or radiomic or self._reads(own, context)):
            raise InputError(
                f"“{self._step.title}” uses nothing that is measured from the masks.",
                "Give it such a column, for example a volume or a sphericity.",
            )
        preset = preset_for(self._cohort, radiomic)
        return Uses({*own, *others * neighbours, *radiomic}, neighbours or bool(radiomic), preset)

    def _radiomics_read(self, context: Context) -> list[str]:
        """Those that its options or its model name, once the rest prove to make no difference."""
        every, model = radiomic_columns(self._cohort), self.result.artefacts.get("model")
        words = [own.name for own in model.inputs] if model else []
        for value in self.result.params.values():
            words += map(str, value) if isinstance(value, list | tuple) else [str(value)]
        wanted = measured_among(self._cohort, words)
        named = [name for name in every if name.removesuffix("_measured") in wanted]
        return every if self._reads([n for n in every if n not in named], context) else named

    def _with_calls(self, findings: Mapping[str, Finding], calls: pd.Series | None) -> Found:
        if calls is None or self._calls is None:
            return findings, calls
        same = 100 * (calls == self._calls.reindex(calls.index)).mean()
        title = f"Patients who keep their {CALL_NOUNS[self.call_field]} (%)"
        return {**findings, CALLS_KEPT: Finding(title, title, same)}, calls

    def _reads(self, names: Sequence[str], context: Context) -> bool:
        table = self._cohort.known_table().set_index(self._cohort.id_column)
        if not (names := [name for name in names if name in table]):
            return False
        table = table.loc[~table.index.duplicated(), names]
        # Doubled too, or a mean, or a correlation of two of them, would not notice.
        shuffled = 2 * table.iloc[np.roll(np.arange(len(table)), 1)].set_axis(table.index)
        try:
            tables = self._run(shuffled, context).tables
        except InputError:
            return True
        return not all(
            name in tables and _alike(own, tables[name]) for name, own in self.result.tables.items()
        )

    def _run(self, substitutes: pd.DataFrame, context: Context) -> Result:
        """Past the registry, so that a test set's log counts all these runs as one use."""
        return self._analysis.run(
            replace(self._cohort, substitutes=substitutes), self._params, context
        )


def _alike(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    return first.shape == second.shape and first.astype(str).equals(second.astype(str))
