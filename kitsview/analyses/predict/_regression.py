"""What `logistic` and `linear` share: fair predictors, complete rows, and the words for them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Advanced, BaseParams, ColumnChoice
from kitsview.analyses.design import KNOTS, Design, Knots, Splines, build_design
from kitsview.analyses.feature_choice import FeatureChoice, some_of
from kitsview.analyses.modelling.guards import usual_decision_time
from kitsview.analyses.modelling.hidden_patients import hidden_patients
from kitsview.analyses.modelling.outcomes import outcome_values, target_of
from kitsview.analyses.modelling.params import TaskParams
from kitsview.analyses.modelling.predictors import Predictors, read_predictors, screened
from kitsview.analyses.modelling.task import Outcome
from kitsview.analyses.modelling.withheld import with_withheld_at_cap, withheld_cap, withheld_notes
from kitsview.analyses.row_order import are_first
from kitsview.analyses.rows import Rows, chosen_rows, patient_numbers
from kitsview.analyses.wording import COMMON_COLUMNS, few_clusters
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.layouts.kits_record import NOT_RELEASED
from kitsview.cohort.tables.special_values import NOTE_SUFFIX, note_columns
from kitsview.core.columns import Column, Dictionary, Stage, count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.stats.collinearity import is_constant
from kitsview.stats.correlation import ranks
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.fitting import Fit
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.leakage import giveaways

INTERCEPT = "(Intercept)"
_TASK = TaskParams.model_fields


class RegressionParams(BaseParams):
    """List it before the base that names the outcome."""

    predictors: Annotated[list[str] | None, FeatureChoice()] = _TASK["predictors"]  # type: ignore[assignment]
    splines: Splines = None
    decision_time: Stage | None = _TASK["decision_time"]  # type: ignore[assignment]
    known_in_time: list[str] | None = _TASK["known_in_time"]  # type: ignore[assignment]
    knots: Knots = KNOTS
    patient: Annotated[str | None, ColumnChoice(("number", "category", "text")), Advanced()] = (
        Field(
            default=None,
            title="Patient",
            description="The column that names the patient of each row, if that is not the id.",
        )
    )


class _OneColumn(BaseParams):
    name: Annotated[str, ColumnChoice(("number", "category", "boolean", "text"))] = Field(
        title="Outcome"
    )


def outcome_rows(cohort: Cohort, name: str, context: Context) -> Rows:
    return chosen_rows(cohort, _OneColumn(name=name), context)


@dataclass(frozen=True)
class Regression:
    rows: Rows
    """Those that are complete."""
    places: np.ndarray
    """Of the rows, in the cohort's record."""
    values: np.ndarray
    """The class's position, or the number as recorded."""
    design: Design
    patients: np.ndarray
    """A number for each row, from 0."""
    notes: tuple[str, ...]
    suspects: tuple[Column, ...]
    """Predictors that tell the outcome almost perfectly."""

    @property
    def clusters(self) -> np.ndarray | None:
        """The patients, if any has several rows."""
        return self.patients if self.patients.max() + 1 < len(self.patients) else None

    @property
    def size(self) -> str:
        patients = count_of(self.patients.max() + 1, "patient")
        return patients if self.clusters is None else f"{len(self.rows):,} rows of {patients}"

    @property
    def names(self) -> list[str]:
        return [INTERCEPT, *(term.name for term in self.design.terms)]

    @property
    def labels(self) -> dict[str, str]:
        """Of the terms, and of the predictors that are not one."""
        labels = {name: self.rows.columns[name].label for name in self.design.positions}
        return labels | {t.name: t.label for t in self.design.terms} | {INTERCEPT: "Intercept"}

    @property
    def columns(self) -> Dictionary:
        predictors = {name: self.rows.columns[name].label for name in self.design.positions}
        return {
            **COMMON_COLUMNS,
            "rows": Column("Rows"),
            "term": Column("Term", kind="category", levels=self.labels),
            "predictor": Column("Predictor", kind="category", levels=predictors),
        }

    @property
    def doubt(self) -> str:
        """To end a summary."""
        if not self.suspects:
            return ""
        return f" Check that {some_of(self.suspects)} did not follow from the outcome."

    def plotted(self, coefficients: pd.DataFrame) -> pd.DataFrame:
        """The rows whose estimate has a meaning of its own, unlike a spline's terms."""
        plain = [term.name for term in self.design.terms if not term.knots]
        return coefficients[coefficients["term"].isin(plain)]

    def joint_tests(self, test: Callable[[list[int]], ChiSquareTest]) -> dict[str, pd.DataFrame]:
        """Of each predictor's terms together, if any has several. `test` takes their positions."""
        positions = self.design.positions
        if len(positions) == len(self.design.terms):
            return {}
        tests = {name: test(own) for name, own in positions.items()}
        rows = [{"predictor": name, **own.fields()} for name, own in tests.items() if own.df]
        return {"predictors": pd.DataFrame(rows, columns=["predictor", "statistic", "df", "p"])}

    def cautions(self, fit: Fit) -> Iterator[str]:
        if fit.constant.any():
            yield f"Dropped as constant in these rows: {self.design.named(fit.constant)}."
        if fit.collinear.any():
            yield f"Dropped as collinear with earlier terms: {self.design.named(fit.collinear)}."
        if self.clusters is not None:
            yield (
                "Standard errors and tests are cluster-robust, as a patient’s rows are alike."
                + few_clusters(self.clusters)
            )
        yield (
            "These are associations in these patients, adjusted for the other terms, and not "
            "effects of changing a predictor."
        )


def read_regression(
    cohort: Cohort,
    params: RegressionParams,
    outcome: Outcome,
    context: Context,
    first_rows: bool = False,
) -> Regression:
    """With `first_rows`, of each patient's first complete row."""
    cohort = with_withheld_at_cap(cohort)
    own = outcome_rows(cohort, outcome.name, context)
    values = outcome_values(own.table[outcome.name], outcome)
    known = np.flatnonzero(~np.isnan(values))
    target, columns, notes, suspects = target_of(values[known], outcome), dict(own.columns), [], []
    when = params.decision_time or usual_decision_time(cohort, outcome)
    straight = params.predictors and [name for name in params.predictors if name != params.patient]
    everyone = patient_numbers(cohort, cohort.record[cohort.id_column].to_numpy(object))
    named = [outcome.name, *(params.predictors or ()), *(params.splines or ())]
    whose = params.patient
    if (
        not whose
        and len(np.unique(everyone)) == len(everyone)
        and (hidden := hidden_patients(cohort, known, values[known], named, or_alike=True))
    ):
        everyone[known], note, whose = hidden
        notes.append(note)
    for names in [straight, *([params.splines] if params.splines else [])]:
        task = TaskParams(predictors=names, known_in_time=params.known_in_time)
        found = read_predictors(cohort, task, outcome, when, context)
        found = found.without(_is_named(found, whose), "naming the patient")
        strong = _merely_strong(found, known, target)
        suspects += [each.column for each in found.inputs if each.name in strong]
        found = screened(replace(found, declared=found.declared | strong), known, target)
        columns |= {each.name: each.column for each in found.inputs}
        notes += [note.replace("The scores hold", "The fit holds") for note in found.notes]
    predictors = [name for name in columns if name != outcome.name]
    if params.patient:
        columns = dict(outcome_rows(cohort, params.patient, context).columns) | columns

    table = cohort.rows(list(columns), context)
    rows = Rows(table.reset_index(drop=True), columns, (*own.notes, *notes)).complete()
    ids = rows.table[params.patient] if params.patient else everyone[rows.table.index]
    patients = pd.factorize(ids)[0]
    if first_rows:
        later = ~are_first(cohort, table.index.to_numpy()[rows.table.index], patients)
        rows, patients = rows.without([("the patient has an earlier row", later)]), patients[~later]
    places = rows.table.index.to_numpy()
    rows = replace(rows, table=table.iloc[places])
    if len(np.unique(values[places])) < 2:
        raise InputError(
            f"“{outcome.column.label}” does not vary in the {count_of(len(rows), 'complete row')}.",
            "Remove a predictor with many gaps, or loosen the filter.",
        )
    splines = [name for name in params.splines or () if name in predictors]
    for name in splines:
        if columns[name].kind != "number":
            cause = f"“{columns[name].label}” does not hold numbers, so it has no curve."
            raise InputError(cause, "Remove it from the curved predictors.")
    design = build_design(rows, predictors, splines=splines, knots=params.knots)
    if (constant := is_constant(design.matrix)).all():
        cause = f"There is no variation in {design.named(constant)} in the complete rows."
        raise InputError(cause, "Choose other predictors, or loosen the filter.")
    if len(design.terms) + 2 > patients.max() + 1:
        raise InputError(
            f"There are {count_of(len(design.terms), 'term')} to estimate from only "
            f"{count_of(patients.max() + 1, 'patient')} with complete rows.",
            "Name fewer predictors. Classify and regress can shrink many.",
        )
    notes = [
        *rows.notes,
        *withheld_notes(cohort, columns),
        *design.notes,
        *_bound_notes(cohort, rows, places, predictors),
    ]
    return Regression(rows, places, values[places], design, patients, tuple(notes), (*suspects,))


def bounds(cohort: Cohort, name: str) -> np.ndarray:
    """For each row of the record: 1 for a value such as “>=90”, −1 for “<15”, and otherwise 0."""
    pair = cohort.record.filter([name, name + NOTE_SUFFIX])
    if name not in note_columns(pair) and not withheld_cap(cohort, name):
        return np.zeros(len(cohort), dtype=int)
    remarks = cohort.record[name + NOTE_SUFFIX]
    signs = remarks.astype(str).str[:1]
    above = signs.isin([">", "≥"]) | remarks.isin([NOT_RELEASED])
    return above.to_numpy(int) - signs.isin(["<", "≤"]).to_numpy(int)


def _bound_notes(
    cohort: Cohort, rows: Rows, places: np.ndarray, predictors: list[str]
) -> Iterator[str]:
    for name in predictors:
        if len(bounded := places[bounds(cohort, name)[places] != 0]):
            yield (
                f"In {count_of(len(bounded), 'row')}, “{rows.columns[name].label}” is only "
                "a bound. It enters as that number, which distorts its slope."
            )


def _is_named(found: Predictors, name: str | None) -> np.ndarray:
    return np.array([own.name == name for own in found.inputs])


def _merely_strong(found: Predictors, rows: np.ndarray, target: Target) -> frozenset[str]:
    """Named columns that follow the outcome closely without being a recoding of it.

    To describe such a link is a fair use of a regression, which claims no score on new patients.
    """
    x, strong = found.x[rows], []
    is_number = np.array([own.column.kind == "number" for own in found.inputs])
    for place, sign in giveaways(x, is_number, target).items():
        if sign == "copy" and target.kind == "number":
            pair = np.column_stack([x[:, place], target.values])
            pair = pair[~np.isnan(pair[:, 0])]
            closest = max(abs(np.corrcoef(each.T)[0, 1]) for each in (pair, ranks(pair)))
            sign = "separates" if closest < 1 - 1e-9 else sign
        if sign == "separates":
            strong.append(found.inputs[place].name)
    return frozenset(strong) & found.named - found.declared
