"""Adds to a learning curve the number of patients that such a model needs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kitsview.analyses.predict._learning import Curve
from kitsview.core.columns import Column, count_of
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Bars, Figure, Panel, Rule
from kitsview.core.result import Result
from kitsview.stats.learning import sample_size
from kitsview.stats.learning.folds import strata_of

_WEAKEST_AUC, _WEAKEST_R_SQUARED = 0.6, 0.1
"""Nobody plans a study for less, and towards chance the number needed has no bound."""
_CRITERIA = {
    "shrinkage": f"Slopes overfitted by at most {1 - sample_size.SHRINKAGE:.0%}",
    "optimism": f"R² too high by at most {sample_size.OPTIMISM}",
    "share": f"Overall risk within {sample_size.SHARE_MARGIN}",
    "sd": f"Residual SD within {sample_size.RELATIVE_MARGIN:.0%}",
    "mean": f"Mean within {sample_size.RELATIVE_MARGIN:.0%}",
}


def with_sample_size(curve: Curve, expected: float | None, width: float) -> Result:
    result = replace(curve.result, artefacts={"curve": curve})
    if curve.target.classes > 2:
        note = "A sample size is worked out for two classes only. Name a “Positive class”."
        return replace(result, notes=[*result.notes, note])
    ranks = curve.target.kind != "number"
    if expected is not None and ranks and expected <= 0.5:
        score = "An AUC" if curve.target.classes else "A concordance"
        raise InputError(f"{score} of {expected:g} is no better than chance.", "Expect over 0.5.")
    source = "as you expect"
    if expected is None:
        weakest = _WEAKEST_AUC if ranks else _WEAKEST_R_SQUARED
        expected = min(curve.score, 0.99) if curve.score > weakest else weakest
        source = "as held out here" if curve.score > weakest else "which is more than was seen"

    values, names = curve.target.values, dict(_CRITERIA)
    if curve.target.classes:
        share = float(values.mean())
        r_squared = sample_size.r_squared_of_auc(expected, share)
        needed = sample_size.for_classes(curve.terms, share, r_squared)
        premise = f"{share:.1%} positive and an AUC of {expected:.2f}"
    elif ranks:
        share = float(strata_of(curve.target).mean())
        r_squared = sample_size.r_squared_of_concordance(expected, share)
        needed = sample_size.for_survival(curve.terms, share, r_squared)
        premise = f"an event in {share:.1%} and a concordance of {expected:.2f}"
    else:
        needed = sample_size.for_numbers(curve.terms, expected, values.mean(), values.std(ddof=1))
        premise = f"an R² of {expected:.2f}"
    most = max(needed.values())
    if curve.target.classes:
        needed["auc"] = sample_size.for_auc(expected, share, width)
        names["auc"] = f"Test set: AUC within ±{width / 2:.2g}"

    table = pd.DataFrame({"criterion": list(needed), "needed": list(needed.values())})
    table["met"] = table["needed"] <= curve.patients
    note = (
        f"The sample size follows Riley’s criteria for an unpenalised regression, with {premise} "
        f"({source}). Every candidate term counts, and a more flexible model needs more."
    )
    columns = {
        "criterion": Column("Criterion", kind="category", levels=names),
        "needed": Column("Patients needed"),
        "met": Column("Met here", kind="boolean"),
    }
    return replace(
        result,
        summary=f"{result.summary} A regression on {count_of(curve.terms, 'term')} needs about "
        f"{most:,} patients.",
        tables=result.tables | {"sample_size": table},
        columns={**result.columns, **columns},
        figures=[*result.figures, _figure(needed, names, curve.patients)],
        notes=[*result.notes, note],
    )


def _figure(needed: dict[str, int], names: dict[str, str], patients: int) -> Figure:
    rows = (-np.arange(len(needed), dtype=float)).tolist()
    panel = Panel(
        Axis("Patients needed", limits=(0, 1.05 * max(patients, *needed.values()))),
        Axis(ticks={row: names[key] for row, key in zip(rows, needed, strict=True)}),
        [Bars(rows, list(needed.values()), 0.6, horizontal=True), Rule(x=patients, series=None)],
        margin={row: f"{count:,}" for row, count in zip(rows, needed.values(), strict=True)},
    )
    return Figure("sample_size", f"Sample size; the line marks the {patients:,} here", [panel])
