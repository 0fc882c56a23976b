"""Cox regression, with a forest plot and a test of proportional hazards."""

import math
from collections.abc import Iterator
from itertools import compress
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Analysis, ColumnChoice
from kitsview.analyses.design import Design, build_design
from kitsview.analyses.ratios import Ratio
from kitsview.analyses.survival._follow_up import FollowUp, FollowUpParams, read_follow_up
from kitsview.analyses.wording import COMMON_COLUMNS, listed
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, count_of, format_p
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.stats.survival.concordance import concordance
from kitsview.stats.survival.cox import CoxFit, fit_cox
from kitsview.stats.survival.kaplan_meier import kaplan_meier
from kitsview.stats.survival.proportional_hazards import proportional_hazards

_EVENTS_PER_TERM = 10
_HAZARD_RATIO = Ratio("hazard_ratio", "Hazard ratio")


class Params(FollowUpParams):
    predictors: Annotated[list[str], ColumnChoice(default="predictors")] = Field(
        title="Predictors", description="The columns whose effects are estimated.", min_length=1
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    _refuse_outcomes(cohort, params)
    follow_up = read_follow_up(cohort, params, context)
    time, event = follow_up.time, follow_up.event
    if not event.any():
        raise InputError(
            f"There are no events among {count_of(len(time), 'patient')} for a model to fit.",
            "Check the event column, or select more patients.",
        )
    design = build_design(follow_up.rows, params.predictors, event)
    fit = fit_cox(time, event, design.matrix, context.report)
    if fit.constant.all():
        raise InputError(
            f"There is no variation in {_terms(design, fit.constant)} among the patients at risk.",
            "Choose other predictors, or select more patients.",
        )

    labels = {name: follow_up.rows.columns[name].label for name in design.positions}
    labels |= {term.name: term.label for term in design.terms} | {"GLOBAL": "All terms together"}
    names = [term.name for term in design.terms]
    coefficients = _HAZARD_RATIO.table(names, fit.estimate, fit.std_error)
    coefficients = coefficients[~(fit.constant | fit.collinear)].reset_index(drop=True)
    harrell = concordance(time, event, fit.risk)
    model = {"patients": len(time), "events": event.sum(), "ties": "efron", "concordance": harrell}
    trends = _trends(follow_up, design, fit)
    ranking = "" if math.isnan(harrell) else f"Concordance {harrell:.2f}; "
    return Result(
        summary=f"Cox model of {follow_up.size}. "
        f"{ranking}likelihood-ratio test {format_p(fit.likelihood_ratio.p)}.",
        tables={
            "coefficients": coefficients,
            "model": pd.DataFrame([model | fit.likelihood_ratio.fields()]),
            "proportional_hazards": trends,
        },
        columns={
            **COMMON_COLUMNS,
            **_HAZARD_RATIO.columns,
            "term": Column("Term", kind="category", levels=labels),
            "ties": Column("Ties", levels={"efron": "Efron"}),
            "concordance": Column("Concordance", decimals=3),
        },
        figures=[_HAZARD_RATIO.forest(coefficients, labels)],
        notes=[
            *follow_up.notes,
            *design.notes,
            *_cautions(follow_up, design, fit, trends),
            "Tied times are handled by Efron’s method. Concordance is measured on the patients "
            "that the model was fitted to, so it overstates how well new ones would be ranked.",
        ],
    )


def _refuse_outcomes(cohort: Cohort, params: Params) -> None:
    roles = {cohort.id_column: "patients’ id", params.time: "time", params.event: "event"}
    for name in params.predictors:
        if name in roles:
            cause = (
                f"“{cohort.column(name).label}” is the {roles[name]}, so it cannot be a predictor."
            )
            raise InputError(cause, "Remove it from the predictors.")


def _trends(follow_up: FollowUp, design: Design, fit: CoxFit) -> pd.DataFrame:
    """The test of proportional hazards for each predictor that has an estimate, and for all."""
    groups = [*design.positions.items(), ("GLOBAL", list(range(len(design.terms))))]
    tests = proportional_hazards(
        fit, kaplan_meier(follow_up.time, follow_up.event), [own for _, own in groups]
    )
    return pd.DataFrame(
        [{"term": name, **t.fields()} for (name, _), t in zip(groups, tests, strict=True) if t.df],
        columns=["term", "statistic", "df", "p"],
    )


def _cautions(
    follow_up: FollowUp, design: Design, fit: CoxFit, trends: pd.DataFrame
) -> Iterator[str]:
    if fit.constant.any():
        yield f"Dropped as constant among the patients at risk: {_terms(design, fit.constant)}."
    if fit.collinear.any():
        yield f"Dropped as collinear with earlier terms: {_terms(design, fit.collinear)}."
    if fit.separating.any():
        yield (
            f"Not estimated: {_terms(design, fit.separating)}. No finite hazard ratio fits, "
            "because the events are perfectly separated, as when one group has none. "
            "The other estimates and the likelihood-ratio test allow for this."
        )
    events, terms = follow_up.event.sum(), fit.likelihood_ratio.df
    if events < _EVENTS_PER_TERM * terms:
        yield (
            f"With {count_of(events, 'event')} for {count_of(terms, 'term')}, the estimates may be "
            f"unstable. About {_EVENTS_PER_TERM} events per term are usually advised."
        )
    names = {name: f"“{column.label}”" for name, column in follow_up.rows.columns.items()}
    names["GLOBAL"] = "the model as a whole"
    if changing := [names[name] for name in trends.loc[trends["p"] < 0.05, "term"]]:
        yield (
            f"Hazards may not be proportional for {listed(changing)} (p < 0.05). "
            "Such a hazard ratio is an average over the follow-up."
        )


def _terms(design: Design, chosen: np.ndarray) -> str:
    return listed(f"“{term.label}”" for term in compress(design.terms, chosen))


ANALYSIS = Analysis(
    title="Cox regression",
    summary="Hazard ratios for several predictors at once, with a forest plot.",
    params=Params,
    run=run,
)
