"""Whether clusters follow how the patients were scanned."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kitsview.analyses.contract import BaseParams
from kitsview.analyses.feature_matrix import FeatureMatrix
from kitsview.analyses.rows import chosen_rows
from kitsview.analyses.wording import listed
from kitsview.cohort.case_columns import SPACING_FIELDS
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.core.columns import Column, Dictionary, count_of, format_p
from kitsview.core.context import Context
from kitsview.stats.clustering.association import with_categories, with_numbers

_LEVEL = 0.05
_STRONG = 0.5


@dataclass(frozen=True)
class ScannerCheck:
    notes: list[str]
    alarm: str = ""
    """A sentence for the summary, if they do."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    columns: Dictionary = field(default_factory=dict)


def usual_scanner_columns(cohort: Cohort) -> list[str]:
    return [
        str(name)
        for name, values in cohort.known_table().items()
        if (column := cohort.column(str(name))).role == "acquisition"
        and kind_of(values, column) in ("number", "category", "boolean")
        and values.notna().any()
        and not (name in SPACING_FIELDS and "z_spacing" in cohort.record)
    ]


def check_scanner(
    cohort: Cohort, params: BaseParams, matrix: FeatureMatrix, labels: np.ndarray, context: Context
) -> ScannerCheck:
    names = getattr(params, "scanner", None) or usual_scanner_columns(cohort)
    rows = chosen_rows(
        cohort, params.model_copy(update={"features": None, "scanner": names}), context
    )
    if not labels.any():
        return ScannerCheck([])
    if not names:
        return ScannerCheck(["No scanner check was made: name columns under “Scanner columns”."])
    # An id with several rows has a value only where they agree.
    by_case = rows.table.groupby(level=0)
    table = by_case.first().where(by_case.nunique() == 1).reindex(matrix.cases)
    found, notes = [], []
    for name, column in rows.columns.items():
        known = table[name].notna().to_numpy()
        values = table[name][known]
        if not known.all():
            lacking = count_of((~known).sum(), "patient")
            notes.append(f"“{column.label}” is missing in {lacking}, whom its check leaves out.")
        if values.nunique() < 2 or len(set(labels[known])) < 2:
            notes.append(f"“{column.label}” cannot be checked: it needs two values and clusters.")
            continue
        if column.kind == "number":
            strength, test = with_numbers(labels[known], values.to_numpy(float))
        else:
            strength, test = with_categories(labels[known], values.to_numpy(object))
        found.append({"column": name, "patients": len(values), "strength": strength})
        found[-1] |= test.fields()
    if not found:
        return ScannerCheck(notes)

    checks = pd.DataFrame(found).sort_values("strength", ascending=False, ignore_index=True)
    labelled = {name: rows.columns[name].label for name in checks["column"]}
    alarm = ""
    if related := checks[checks["p"] * len(checks) < _LEVEL].to_dict("records"):
        top = related[0]
        measure = f"“{labelled[top['column']]}” is {top['strength']:.2f} ({format_p(top['p'])})"
        verdict = "may merely" if top["strength"] >= _STRONG else "partly"
        alarm = f"They {verdict} follow the scanner: their association with {measure}."
    else:
        checked = listed(f"“{label}”" for label in labelled.values())
        notes.append(f"There is no sign that the clusters follow {checked}.")
    columns = {
        "column": Column("Scanner column", levels=labelled),
        "strength": Column("Association, 0 to 1", decimals=2),
    }
    return ScannerCheck(notes, alarm, {"scanner": checks}, columns)
