"""Duplicates, impossible values and contradictions, each with its case."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from kitsview.analyses.cohort import _checks
from kitsview.analyses.cohort._checks import Check, Kind
from kitsview.analyses.contract import Analysis, BaseParams
from kitsview.analyses.usual_columns import is_kits
from kitsview.analyses.wording import COMMON_COLUMNS, listed, with_unit
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.cohort.measuring import name_cases
from kitsview.cohort.tables.special_values import note_columns
from kitsview.core.columns import Column, Dictionary, count_of
from kitsview.core.context import Context
from kitsview.core.figures import Axis, Bars, Figure, Line, Mark, Panel, Points
from kitsview.core.result import Result

_KINDS: tuple[Kind, ...] = get_args(Kind)
_NOUNS = dict(
    zip(_KINDS, ("duplicate", "impossible value", "contradiction", "unusual value"), strict=True)
)
_RECORDED, _MEASURED = "radiographic_size", "tumor_max_diameter_mm"
_MOST_BARS = 20


class Params(BaseParams):
    pass


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    measured = cohort.measure_shapes(context) if cohort.has_masks else None
    index = cohort.rows([], context).index
    table, record = cohort.known_table().set_axis(index), cohort.record.set_axis(index)
    entries = {name: cohort.column(name) for name in table.columns}
    columns = {n: replace(c, kind=kind_of(table[n], c)) for n, c in entries.items()}
    ids = [
        name for name in record.columns if name == cohort.id_column or columns[name].role == "id"
    ]
    made = cohort.additions.kept if cohort.additions else {}
    own = {name: columns[name] for name in record.columns if name not in (*ids, *made)}

    skipped: list[str] = []
    checks = [*_checks.repeated_ids(table, ids), *_checks.repeated_rows(record[[*ids, *own]], ids)]
    context.report(0.5, "Checking")
    checks += [*_checks.impossible_numbers(table, own), *_checks.impossible_dates(table, own)]
    if measured:
        checks += _checks.repeated_masks(table.drop(columns=record.columns))
        reasons = {
            row: str(measured.failures[c]) for row, c in enumerate(index) if c in measured.failures
        }
        failed = index.isin(list(measured.failures))
        checks.append(Check("impossible", "The mask cannot be measured", [], failed, reasons))
    if is_kits(cohort):
        checks += _checks.kits_rules(table, skipped)
    checks += list(_checks.outliers(table, own, checks))
    checks.sort(key=lambda check: _KINDS.index(check.kind))

    findings = _findings(checks, table, columns)
    tally = pd.DataFrame(
        [(check.kind, check.title, int(check.failed.sum())) for check in checks],
        columns=["kind", "check", "findings"],
    )
    tally = tally.groupby(["kind", "check"], sort=False, as_index=False).sum()
    constant = _constant_columns(record, own)
    figures = [Figure("findings", "Findings", [_bars(findings)])] if len(findings) else []
    if is_kits(cohort) and {_RECORDED, _MEASURED} <= set(table):
        figures += _sizes(table, columns, checks)
    notes = [f"“{title}” was not checked, as a column has an unexpected type." for title in skipped]
    if is_kits(cohort) and _RECORDED in table and (gaps := table[_RECORDED].isna().sum()):
        label = columns[_RECORDED].label
        notes.append(f"“{label}” is missing, and so not checked, in {count_of(gaps, 'row')}.")
    if not is_kits(cohort):
        notes.append("Limits follow from each column’s name, unit and role in the data dictionary.")
    if measured and (
        bare := [str(case) for case in index.difference(list(measured.cases["case"]))]
    ):
        notes.append(f"No mask was checked for {name_cases(bare, 3)}.")
    return Result(
        _summary(findings, len(tally), len(table), len(constant)),
        {"findings": findings, "constant_columns": constant, "checks": tally},
        {
            **COMMON_COLUMNS,
            "kind": Column("Kind", levels={kind: kind.capitalize() for kind in _KINDS}),
            "check": Column("Check"),
            "detail": Column("Values"),
            "column": Column("Column", levels={name: c.label for name, c in columns.items()}),
            "value": Column("Only value"),
            "findings": Column("Findings"),
        },
        figures,
        notes,
    )


def _findings(checks: list[Check], table: pd.DataFrame, columns: Dictionary) -> pd.DataFrame:
    def quote(name: str, row: int) -> str:
        column, value = columns[name], table[name].iloc[row]
        text = "missing" if pd.isna(value) else with_unit(column.format(value), column)
        return f"{column.label}: {text}"

    rows = [
        (
            table.index[row],
            check.kind,
            check.title,
            check.remarks[row]
            if check.remarks
            else "; ".join(quote(n, row) for n in check.columns),
            check.columns[0] if check.columns else None,
        )
        for check in checks
        for row in np.flatnonzero(check.failed).tolist()
    ]
    return pd.DataFrame(rows, columns=["case", "kind", "check", "detail", "column"])


def _constant_columns(record: pd.DataFrame, columns: Dictionary) -> pd.DataFrame:
    notes = set(note_columns(record).values())
    rows = [
        (name, column.format(known.iloc[0]) if len(known) else "None is known", len(known))
        for name, column in columns.items()
        if name not in notes and len(record) > 1 and column.role != "other"
        if (known := record[name].dropna()).nunique() <= 1
    ]
    return pd.DataFrame(rows, columns=["column", "value", "patients"])


def _summary(findings: pd.DataFrame, checks: int, patients: int, constant: int) -> str:
    counts = findings["kind"].value_counts()
    found = [count_of(counts[kind], noun) for kind, noun in _NOUNS.items() if kind in counts]
    text = f"{count_of(checks, 'check')} of {count_of(patients, 'patient')} found "
    text += f"{listed(found)}, in {findings['case'].nunique():,} of them" if found else "no fault"
    text += f"; {count_of(constant, 'column')} never varied." if constant else "."
    return f"{text} An unusual value may be true, and a plausible one may be wrong."


def _bars(findings: pd.DataFrame) -> Panel:
    groups = list(findings.groupby(["kind", "check"], sort=False)["case"])[:_MOST_BARS]
    marks = []
    for series, kind in enumerate(_KINDS):
        own = {-at: cases.tolist() for at, (key, cases) in enumerate(groups) if key[0] == kind}
        if own:
            sizes, name = [len(cases) for cases in own.values()], kind.capitalize()
            behind = list(own.values())
            marks.append(
                Bars(list(own), sizes, horizontal=True, cases=behind, name=name, series=series)
            )
    end = 1.6 * max(len(cases) for _, cases in groups)  # with room for the legend
    ticks = {-float(at): str(key[1]) for at, (key, _) in enumerate(groups)}
    return Panel(Axis("Findings", limits=(0, end)), Axis(ticks=ticks), marks)


def _sizes(table: pd.DataFrame, columns: Dictionary, checks: list[Check]) -> list[Figure]:
    if columns[_RECORDED].kind != "number":
        return []
    x, y = table[[_RECORDED, _MEASURED]].to_numpy(float, na_value=np.nan).T / [[1], [10]]
    if not (known := np.isfinite(x + y) & (x > 0) & (y > 0)).any():
        return []
    doubts = [check.failed for check in checks if {_RECORDED, _MEASURED} <= set(check.columns)]
    doubted = np.any(doubts, axis=0)
    ends = [min(x[known].min(), y[known].min()), max(x[known].max(), y[known].max())]
    marks: list[Mark] = [Line(ends, ends, style="dashed", name="Equal", series=None)]
    for series, (name, own) in enumerate(
        [("Close", known & ~doubted), ("Far apart", known & doubted)]
    ):
        if own.any():
            marks.append(
                Points(x[own], y[own], table.index[own].tolist(), name=name, series=series)
            )
    up = replace(columns[_MEASURED], unit="cm")
    panel = Panel(Axis(columns[_RECORDED].title, log=True), Axis(up.title, log=True), marks)
    return [Figure("sizes", "Recorded size against the mask", [panel])]


ANALYSIS = Analysis(
    title="Quality checks",
    summary="Duplicates, impossible values, contradictions and outliers, each with its case",
    params=Params,
    run=run,
)
