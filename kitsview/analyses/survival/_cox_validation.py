"""How well a Cox model would rank new patients, by the bootstrap or by cross-validation."""

import numpy as np
import pandas as pd

from kitsview.analyses.survival._cox_model import Model
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.result import Result
from kitsview.stats.survival.validation import bootstrap, cross_validate, patient_folds

_LEAST_FOR_INTERVALS = 100
_TAIL = 0.025


def add_validation(result: Result, model: Model, apparent: float, context: Context) -> None:
    params = model.params
    if not (params.bootstrap or params.folds):
        result.notes.append(
            "Concordance is measured on the patients that the model was fitted to, so it "
            "overstates how well new ones would be ranked. “Bootstrap resamples” corrects that."
        )
        return
    refit, rows = model.refit(), [("apparent", apparent, 1)]
    slow = params.penalty != "none"
    if params.bootstrap:
        drawn = bootstrap(
            model.problem, refit, model.patients, params.bootstrap, params.seed, context, slow
        )
        optimism, count = _mean(drawn.optimism)
        rows.append(("bootstrap", apparent - optimism, count))
        result.tables["bootstrap"] = _intervals(model, drawn.estimates)
        result.notes.append(
            f"The bootstrap drew whole patients {count_of(params.bootstrap, 'time')} and repeated "
            "the whole fit. Its percentile intervals are blank with fewer than "
            f"{_LEAST_FOR_INTERVALS} resamples, or if over {_TAIL:.1%} have no finite estimate."
        )
    if params.folds:
        folds = patient_folds(model.periods.event, model.patients, params.folds, params.seed)
        found = cross_validate(model.problem, refit, folds, context, slow)
        rows.append(("cross-validation", *_mean(found)))
    result.tables["validation"] = pd.DataFrame(rows, columns=["estimator", "concordance", "fits"])
    names = {
        "apparent": "On the fitted patients",
        "bootstrap": "Corrected for optimism",
        "cross-validation": "Cross-validated",
    }
    result.columns = {
        **result.columns,
        "estimator": Column("Estimate", levels=names),
        "fits": Column("Usable fits"),
        "non_zero": Column("Share not zero", decimals=2),
    }
    if known := [f"{names[name].lower()}, {c:.2f}" for name, c, _ in rows[1:] if not np.isnan(c)]:
        result.summary += f" Concordance {'; '.join(known)}."


def _mean(values: np.ndarray) -> tuple[float, int]:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan, len(known)


def _intervals(model: Model, estimates: np.ndarray) -> pd.DataFrame:
    draws = pd.DataFrame(estimates)
    sound = (draws.isna().mean() <= _TAIL) & (len(draws) >= _LEAST_FOR_INTERVALS)
    lower, upper = (draws.quantile(share).where(sound) for share in (_TAIL, 1 - _TAIL))
    table = pd.DataFrame(
        {
            "term": np.array([term.name for term in model.design.terms])[model.problem.used],
            "hazard_ratio_lower": np.exp(lower.clip(upper=700)),
            "hazard_ratio_upper": np.exp(upper.clip(upper=700)),
            "std_error": draws.std().where(sound),
            "lower": lower,
            "upper": upper,
            "fits": draws.count(),
        }
    )
    return table.assign(non_zero=(draws != 0).mean()) if model.method == "lasso" else table
