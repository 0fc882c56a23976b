"""What any result concludes, read from the names of its tables' fields.

A finding is a row with `estimate`, `lower` and `upper`, or with `p`; or its `X_difference`, with
`X_lower`, `X_upper` and `X_p`. A call is a patient's `predicted` class, `risk_group` or `cluster`.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from statistics import NormalDist

import numpy as np
import pandas as pd

from kitsview.analyses.ratios import label_per_step
from kitsview.analyses.wording import choice_title
from kitsview.core.columns import describe
from kitsview.core.result import Result
from kitsview.stats.distributions import Z_95

CALL_NOUNS = {"predicted": "predicted class", "risk_group": "risk group", "cluster": "cluster"}
CALLS_KEPT = "calls"
"""The key of the share of patients whose call stays."""
_CUT = re.compile(r"(?<!\w)\d[\d.,]*")
_CHANCE = {"auc": 0.5, "concordance": 0.5, "harrell": 0.5, "uno": 0.5, "r_squared": 0.0}
_MOST_ROWS = 200
_LEAST_P = 1e-300


@dataclass(frozen=True)
class Finding:
    title: str
    measure: str
    """What the estimate is, with its unit."""
    estimate: float
    lower: float = np.nan
    upper: float = np.nan
    null: float = np.nan
    """The estimate that would mean nothing is there."""
    z: float = np.nan
    """The evidence against the null, signed. Beyond Z_95, the result calls it significant."""
    is_ratio: bool = False
    step: float = 1.0
    """How many units of its term a ratio is best read for. The numbers are per unit."""

    def per(self, step: float) -> "Finding":
        if step == 1:
            return self
        estimate, lower, upper = (own**step for own in (self.estimate, self.lower, self.upper))
        title = label_per_step(self.title, step)
        return replace(self, title=title, estimate=estimate, lower=lower, upper=upper, step=1.0)


def findings_of(result: Result) -> dict[str, Finding]:
    """By a key that is the same in another run. With no interval or test, the first table's."""
    tables = {
        n: t for n, t in result.tables.items() if "case" not in t and 0 < len(t) <= _MOST_ROWS
    }
    found = {
        key + suffix: finding
        for name, table in tables.items()
        if "p" in table or {"estimate", "lower", "upper"} <= set(table)
        for key, title, row in _rows(result, name, table)
        for suffix, finding in [
            ("", _finding(result, name, title, row)),
            *_gaps(result, title, row),
        ]
        if finding
    }
    for name, table in [] if found else list(tables.items())[:1]:
        for key, title, row in _rows(result, name, table):
            for field in table.select_dtypes("float"):
                measure = describe(result.columns, str(field)).title
                found[f"{key} {field}"] = Finding(f"{title}: {measure}", measure, row[field])
    return found


def calls_of(result: Result) -> tuple[str, pd.Series] | None:
    """The field, and each patient's commonest value of it under the first model."""
    for table in result.tables.values():
        fields = [name for name in CALL_NOUNS if name in table and table[name].dtype.kind != "f"]
        if "case" in table and fields and len(table):
            own = table[table["model"] == table["model"].iloc[0]] if "model" in table else table
            counts = own[["case", fields[0]]].astype(object).value_counts(sort=False)
            commonest = counts.sort_values(ascending=False, kind="stable").reset_index()
            calls = commonest.drop_duplicates("case").set_index("case")[fields[0]]
            return fields[0], calls.reindex(own["case"].unique())
    return None


def keyed_like(findings: Mapping[str, Finding], own: Mapping[str, Finding]) -> dict[str, Finding]:
    """Groups that are named by a median keep their keys as it moves. Nothing else is renamed."""
    lost: dict[str, list[str]] = {}
    for key in own:
        if key not in findings:
            lost.setdefault(_CUT.sub("", key), []).append(key)
    keyed = {}
    for key, finding in findings.items():
        alike = [] if key in own else lost.get(_CUT.sub("", key))
        keyed[alike.pop(0) if alike else key] = finding
    return keyed


def renamed_like(clusters: pd.Series, reference: pd.Series) -> pd.Series:
    """Clusters have no names of their own, so each takes that of the one it shares most with."""
    from scipy.optimize import linear_sum_assignment

    shared = pd.crosstab(clusters, reference)
    own, theirs = linear_sum_assignment(shared.to_numpy(), maximize=True)
    names = dict(zip(shared.index[own], shared.columns[theirs], strict=True))
    return clusters.map(lambda cluster: names.get(cluster, "new"))


def _rows(result: Result, name: str, table: pd.DataFrame) -> Iterator[tuple[str, str, dict]]:
    leading = list(takewhile(lambda field: table[field].dtype.kind != "f", table.columns))
    keys = [field for field in leading if table[field].dtype.kind == "O"] or leading[:1]
    keys = keys if len(table) > 1 or keys == leading else []
    if len(table) > 1 and (not keys or table.duplicated(keys).any()):
        return
    heading = "" if name == next(iter(result.tables)) and keys else choice_title(name)
    for row in table.to_dict("records"):
        entries = [(describe(result.columns, field), row[field]) for field in keys]
        words = ", ".join(
            entry.format(value) if isinstance(value, str) else f"{entry.label} {value}"
            for entry, value in entries
        )
        title = ": ".join(filter(None, [heading, words]))
        yield " ".join([name, *(str(row[field]) for field in keys)]), title, row


def _gaps(result: Result, title: str, row: dict) -> Iterator[tuple[str, Finding]]:
    for stem in (name.removesuffix("_difference") for name in row if name.endswith("_difference")):
        fields = [f"{stem}_{end}" for end in ("difference", "lower", "upper", "p")]
        if set(fields) <= row.keys():
            gap, lower, upper, p = (row[field] for field in fields)
            entry, z = describe(result.columns, fields[0]), np.copysign(_size(p), gap)
            yield (
                f" {fields[0]}",
                Finding(f"{title}: {entry.label}", entry.title, gap, lower, upper, 0.0, z),
            )


def _size(p: float) -> float:
    return np.nan if pd.isna(p) else -NormalDist().inv_cdf(max(p / 2, _LEAST_P))


def _finding(result: Result, table: str, title: str, row: dict) -> Finding | None:
    p, bounds = row.get("p", np.nan), ("", "_lower", "_upper")
    size = _size(p)
    if not {"estimate", "lower", "upper"} <= row.keys():
        return Finding(title, "p", p, null=0.05, z=size, is_ratio=True) if pd.notna(p) else None
    estimate, lower, upper = row["estimate"], row["lower"], row["upper"]
    null = 0.0 if pd.notna(p) else _chance(str(row.get("metric")))
    reach = estimate - lower if estimate > null else upper - estimate
    z = np.copysign(size, estimate) if pd.notna(p) else Z_95 * (estimate - null) / (reach or np.nan)
    for ratio in (name for name in row if name.endswith("_ratio") and f"{name}_lower" in row):
        value, low, high = (row[ratio + end] for end in bounds)
        measure = describe(result.columns, ratio).title
        step = result.artefacts.get("steps", {}).get(row.get("term"), 1.0)
        return Finding(title, measure, value, low, high, 1.0, z, True, step)
    named = "metric" in row and table != "differences"
    entry = describe(result.columns, "metric" if named else "estimate")
    measure = entry.format(row["metric"]) if named else entry.title
    return Finding(title, measure, estimate, lower, upper, null, z)


def _chance(metric: str) -> float:
    return next((value for word, value in _CHANCE.items() if word in metric), np.nan)
