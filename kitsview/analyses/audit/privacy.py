"""Who could be picked out of a table, and counts and means that can be shared instead."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.audit._cells import cells_result, outward_columns
from kitsview.analyses.audit._findings import Check, Finding
from kitsview.analyses.audit._release import ReleaseParams, error_figure, plan_release, release
from kitsview.analyses.contract import Advanced, Analysis, BaseParams, ColumnChoice
from kitsview.analyses.rows import chosen_rows, patient_ids
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError
from kitsview.core.result import Result

if TYPE_CHECKING:
    from kitsview.analyses.audit._subject import Subject

_ANY = ColumnChoice(("number", "category", "boolean", "date", "text"))


class CellParams(BaseParams):
    known: Annotated[list[str] | None, _ANY] = Field(
        None,
        title="Known to outsiders",
        description="The quasi-identifiers. By default, columns named like age, sex or postcode.",
    )
    smallest: int = Field(
        5, ge=2, le=1000, title="Smallest safe cell", description="The k that is wanted."
    )
    sensitive: Annotated[str | None, ColumnChoice(), Advanced()] = Field(
        None,
        title="Sensitive column",
        description="A cell of any size gives it away, if all its patients share one value.",
    )


class Params(ReleaseParams, CellParams):
    """With `release`, the result is the release and nothing else."""


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    from kitsview.analyses.audit._budget import read_ledger

    plan = plan_release(cohort, params, context)
    context.report(0.5)
    if params.release:
        return release(cohort, plan, params.release, params.budget)
    if not (names := list(dict.fromkeys(params.known or outward_columns(cohort)))):
        raise ChoiceNeededError("No column is named like an age, a sex or a place.", "known")
    rows = chosen_rows(cohort, CellParams(known=names, sensitive=params.sensitive), context)
    ids = pd.factorize(patient_ids(cohort, rows.cases, params.patient or ""))[0]
    result = cells_result(cohort, rows, names, params.sensitive, params.smallest, ids)
    result.artefacts["filled"] = {"known": names}
    ledger = read_ledger(cohort.origin, params.budget)
    result.figures.append(error_figure(plan, np.array([len(own) for own in plan.groups])))
    result.notes.append(
        f"Nothing was released. Of a budget of {ledger.budget:g}, ε = {ledger.spent:g} is spent. "
        f"Naming a file under “Release to” (--release) spends {params.epsilon:g} on: {plan.words}."
    )
    if ledger.releases:
        spent = [(own.when, own.query, own.epsilon) for own in ledger.releases]
        result.tables["budget"] = pd.DataFrame(spent, columns=["when", "query", "epsilon"])
        labels = {"when": "Released (UTC)", "query": "What", "epsilon": "Privacy loss (ε)"}
        result.columns = {**result.columns, **{n: Column(own) for n, own in labels.items()}}
    return result


def examine(subject: "Subject", params: Params, context: Context) -> Result:
    """What handing the model's file to someone would give away."""
    model, check = subject.model, "Patients in the model"
    if model.holds_rows:
        sentence = (
            f"This kind of model consists of its training rows, so its file holds the predictors "
            f"of up to {count_of(model.patients, 'patient')}. Guard it as you would their record."
        )
    else:
        sentence = (
            "The model’s file holds no patient’s row or id. Someone who has a patient’s id or "
            "detailed values can still tell that they were in training."
        )
    finding = Finding("warning" if model.holds_rows else "passed", check, sentence)
    return Result(sentence, {}, artefacts={"findings": [finding]})


CHECK = Check(examine, title="Privacy")

ANALYSIS = Analysis(
    title="Privacy before an export",
    summary="Find small cells before an export, or release counts and means with private noise",
    params=Params,
    run=run,
    uses_test_sets=False,
    knows_patients=True,
    preset=lambda demo: {"known": ["age_at_nephrectomy", "gender"]},
)
