"""Cox regression, with a forest plot, adjusted curves and checks of proportional hazards."""

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from kitsview.analyses.contract import Analysis
from kitsview.analyses.curves import spline_curves
from kitsview.analyses.design import Design
from kitsview.analyses.ratios import ratio_text
from kitsview.analyses.survival import _hazard_ratios as ratios
from kitsview.analyses.survival._cox_curves import (
    add_adjusted_curves,
    add_baseline,
    schoenfeld_figures,
)
from kitsview.analyses.survival._cox_model import TUNING_FOLDS, Model, Params, fit_model
from kitsview.analyses.survival._cox_validation import add_validation
from kitsview.analyses.survival._model_notes import (
    few_events,
    late_predictors,
    late_warning,
    term_labels,
    term_notes,
)
from kitsview.analyses.wording import COMMON_COLUMNS, few_clusters, listed, listed_in_part
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, count_of, format_p
from kitsview.core.context import Context
from kitsview.core.result import Result
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.fitting import wald_test
from kitsview.stats.survival.concordance import concordances
from kitsview.stats.survival.kaplan_meier import kaplan_meier
from kitsview.stats.survival.proportional_hazards import proportional_hazards

_NO_TEST = ChiSquareTest(math.nan, 0)
_MOST_NAMED = 2
_TESTS = {
    "wald": "likelihood-ratio test",
    "robust": "robust Wald test",
    "firth": "penalised likelihood-ratio test",
}


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    model = fit_model(cohort, params, context)
    follow_up, design, fit, data = model.follow_up, model.design, model.fit, model.problem.data
    labels = term_labels(follow_up.rows, design) | {"GLOBAL": "All terms together"}
    names = [term.name for term in design.terms]
    coefficients = ratios.ratio_table(
        names, fit, model.covariance, model.method, model.firth, model.reference
    )
    coefficients = coefficients[model.problem.used].reset_index(drop=True)
    harrell = concordances(data.sets, fit.risk[None, data.sets.order], data.once[None])[0, 0]
    overall = kaplan_meier(follow_up.time, follow_up.event, entry=follow_up.entry)
    groups = {**design.positions, "GLOBAL": list(range(len(design.terms)))}
    tests = proportional_hazards(fit, overall, list(groups.values()), model.clusters)
    trends = _by_term(dict(zip(groups, tests, strict=True)))
    test, events = _overall_test(model), follow_up.event.sum()
    summary = {
        "patients": follow_up.patient_count(),
        "events": events,
        "ties": params.ties,
        "concordance": harrell,
        **test.fields(),
        "events_per_term": events / model.problem.used.sum(),
        "log_likelihood": fit.optimum.log_likelihood,
    } | ({"strength": model.strength} if model.shrinkage else {})

    straight = [not term.knots for term in design.terms]
    drawn = coefficients[(fit.used & straight)[model.problem.used]]
    stepped, stepped_labels = ratios.HAZARD_RATIO.per_step(drawn, labels, design)
    result = Result(
        summary=_summary(model, harrell, test)
        + _standing_out(drawn, stepped, design)
        + late_warning(follow_up.rows, design) * (not params.entry),
        tables={
            "coefficients": coefficients,
            "model": pd.DataFrame([summary]),
            "proportional_hazards": trends,
            **_joint_tests(model),
        },
        columns={
            **COMMON_COLUMNS,
            **ratios.RATIO_COLUMNS,
            "term": Column("Term", kind="category", levels=labels),
            "predictor": Column("Predictor", levels=_predictor_labels(model)),
            "ties": Column("Ties", levels={"efron": "Efron", "breslow": "Breslow"}),
            "concordance": Column("Concordance", decimals=3),
            "events_per_term": Column("Events per term", decimals=1),
            "log_likelihood": Column("Log likelihood", decimals=2),
            "strength": Column("Penalty strength"),
            "time": follow_up.time_column,
            "survival": Column("Survival", decimals=3),
            "stratum": Column("Stratum"),
            "cumulative_hazard": Column("Cumulative hazard"),
        },
        figures=[ratios.forest(stepped, stepped_labels)] if len(drawn) else [],
        notes=[*follow_up.notes, *design.notes, *model.strata.notes, *_notes(model, trends)],
        artefacts={"steps": design.steps, "filled": {"curves_by": model.by_row.terms[0].predictor}},
    )
    _add_splines(result, model)
    add_validation(result, model, harrell, context)
    add_adjusted_curves(result, model)
    result.figures += schoenfeld_figures(model, overall)
    add_baseline(result, model)
    return result


def _overall_test(model: Model) -> ChiSquareTest:
    if model.method == "robust":
        return _wald_test(model, range(len(model.covariance)))
    if model.firth and model.method == "firth":
        return model.firth.test
    return _NO_TEST if model.shrinkage else model.fit.likelihood_ratio


def _wald_test(model: Model, terms: Iterable[int]) -> ChiSquareTest:
    return model.reference.test(wald_test(model.fit.estimate, model.covariance, terms))


def _by_term(tests: Mapping[str, ChiSquareTest], field: str = "term") -> pd.DataFrame:
    rows = [{field: name, **test.fields()} for name, test in tests.items() if test.df]
    return pd.DataFrame(rows, columns=[field, "statistic", "df", "p"])


def _predictor_labels(model: Model) -> dict[str, str]:
    return {name: model.follow_up.rows.columns[name].label for name in model.design.positions}


def _joint_tests(model: Model) -> dict[str, pd.DataFrame]:
    """Wald's, for each predictor with several terms: of no effect, and of no change in it."""
    estimate, covariance, positions = model.fit.estimate, model.covariance, model.design.positions
    if model.shrinkage:
        return {}
    effects = {
        name: _wald_test(model, own)
        for name, own in positions.items()
        if len(own) > 1 and not model.fit.separating[own].any()
    }
    changes = {
        name: model.reference.test(model.periods.change(own, estimate, covariance))
        for name, own in positions.items()
        if name in (model.params.varying or ())
    }
    tables = {"joint_tests": effects, "change_over_time": changes}
    return {name: _by_term(tests, "predictor") for name, tests in tables.items() if tests}


def _add_splines(result: Result, model: Model) -> None:
    fit, shrunk = model.fit, model.shrinkage is not None
    curves = spline_curves(
        model.design,
        model.follow_up.rows,
        np.where(fit.separating, np.nan, fit.slopes),
        np.zeros_like(model.covariance) if model.method == "lasso" else model.covariance,
        "Hazard ratio",
        test=lambda bends: _NO_TEST if shrunk else _wald_test(model, bends),
        multiplier=model.reference.multiplier,
    )
    result.tables |= {} if shrunk else curves.tables
    result.figures += curves.figures


def _summary(model: Model, harrell: float, test: ChiSquareTest) -> str:
    kind = {"ridge": "Ridge Cox", "lasso": "Lasso Cox", "firth": "Firth’s Cox"}.get(model.method)
    findings = [] if math.isnan(harrell) else [f"concordance {harrell:.2f}"]
    if model.method == "lasso":
        findings.append(
            f"it keeps {model.fit.used.sum()} of {count_of(model.problem.used.sum(), 'term')}"
        )
    if not math.isnan(test.p):
        findings.append(f"{_TESTS[model.method]} {format_p(test.p)}")
    found = "; ".join(findings)
    return (
        f"{kind or 'Cox'} model of {model.follow_up.size}. {found[:1].upper()}{found[1:]}".strip(
            ". "
        )
        + "."
    )


def _standing_out(table: pd.DataFrame, stepped: pd.DataFrame, design: Design) -> str:
    """What the model says of its terms, which is what it was fitted for."""
    tested, terms = table[table["p"].notna()], {term.name: term for term in design.terms}
    if tested.empty:
        return ""
    clear = tested[tested["p"] < 0.05].sort_values("p")
    if clear.empty:
        names = listed_in_part([f"“{terms[own].label}”" for own in tested["term"]], _MOST_NAMED)
        return f" The interval includes 1 for {names}."
    fields, words = ["hazard_ratio", "hazard_ratio_lower", "hazard_ratio_upper"], []
    for row, name in zip(clear.index, clear["term"], strict=True):
        own, per_step = (ratio_text(*each[fields].loc[row]) for each in (table, stepped))
        also = f", which is {per_step} per {terms[name].step:g}" * (terms[name].step != 1)
        words.append(f"“{terms[name].label}”, {own}{also}")
    return f" Hazard ratios with p < 0.05: {listed_in_part(words, _MOST_NAMED)}."


def _notes(model: Model, trends: pd.DataFrame) -> Iterator[str]:
    follow_up, design, fit = model.follow_up, model.design, model.fit
    yield from term_notes(design, fit.constant, fit.collinear)
    if fit.separating.any():
        yield (
            f"No finite hazard ratio fits {design.named(fit.separating)}, because the events are "
            "perfectly separated, as when one group has none. Such a term has Firth’s penalised "
            "estimate, with a profile interval, and the adjusted curves are from that fit. The "
            "other terms keep their ordinary estimates."
        )
    if model.method == "firth":
        yield "Intervals and p-values are from the profile of Firth’s penalised likelihood."
    if model.shrinkage:
        chosen = "" if model.params.strength else f", by {TUNING_FOLDS}-fold cross-validation"
        yield (
            f"The penalty’s strength is {model.strength:.3g}{chosen}. The ratios are shrunk "
            "towards 1 on purpose, so they have no p-values."
        )
    else:
        yield from few_events(follow_up.event.sum(), fit.used.sum())
    if model.method == "robust":
        few = few_clusters(follow_up.patients)
        yield f"Standard errors are robust, with each patient’s rows as one cluster.{few}"
    if model.clusters is not None:
        yield "The test of proportional hazards is robust, with each patient as one cluster."
        if model.firth or model.method == "ridge":
            yield "Penalised intervals are widened by the design effect of a patient’s rows."
    elif follow_up.is_clustered:
        yield "A patient’s rows count as independent, which makes intervals too narrow."
    if follow_up.overlaps and follow_up.entry is None:
        yield "Some patients have several rows at once. For start–stop rows, choose “Entry”."
    if follow_up.entry is None:
        yield from late_predictors(follow_up.rows, design)
    names = {name: f"“{label}”" for name, label in _predictor_labels(model).items()}
    names["GLOBAL"] = "the model as a whole"
    if changing := [names[name] for name in trends.loc[trends["p"] < 0.05, "term"]]:
        yield (
            f"Hazards may not be proportional for {listed(changing)} (p < 0.05). Such a hazard "
            "ratio is an average over the follow-up; “Strata” or “Effects that vary” allow for it."
        )
    yield f"Tied times are handled by {model.params.ties.capitalize()}’s method."


ANALYSIS = Analysis(
    title="Cox regression",
    summary="Hazard ratios for several predictors at once, with adjusted curves and checks",
    params=Params,
    run=run,
    knows_patients=True,
)
