"""Who the patients are: the flow diagram, Table 1, pictures, and who was in which analysis."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from kitsview.analyses import registry
from kitsview.analyses.flow import Stage, flow
from kitsview.analyses.modelling.locked_rows import without_test_rows
from kitsview.analyses.usual_columns import usual_columns
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.filters import apply_steps
from kitsview.cohort.partitions import PARTS
from kitsview.core.columns import MISSING_TEXT, count_of
from kitsview.core.errors import InputError
from kitsview.report.chapters.pictures import case_pictures
from kitsview.report.chapters.results import TABLE_ONE, items_of, opening_of, table_one_step
from kitsview.report.choice import MODEST_ROWS, caption_of
from kitsview.report.document import Block, Field, Heading, Paragraph, Plot, Table
from kitsview.report.material import Material, Printed
from kitsview.report.methods.settings import Settings
from kitsview.report.page import MOST_ROWS
from kitsview.report.tables import fitted, table_of

_MOST_MEASURED = 6
_LEFT_OUT = ("Left out", "The test set of", "Without the outcome")
"""How the notes begin that say which rows an analysis could not use."""


def cohort_chapter(material: Material) -> Iterator[Block]:
    described, basis = table_one_step(material), _basis(material)
    yield Heading("Cohort")
    if basis:
        yield from (Heading("Inclusion", 2), _flow(basis, material.name))
    yield Heading(
        (described and described.step.words[0]) or "Characteristics", 2, _anchor(described)
    )
    if described:
        items = items_of(described)
        yield from (*opening_of(material, described), items.pop(TABLE_ONE), *items.values())
    else:
        try:
            yield from _computed_table_one(material, *_open_rows(material, basis))
        except InputError as error:
            yield Paragraph(f"The patients could not be described. {error.cause}")
    with suppress(InputError):  # the front page says if the data cannot be read
        if pictures := list(case_pictures(material, *_open_rows(material, basis))):
            yield from (Heading("Cases", 2), *pictures)
    if material.printed:
        yield from (Heading("Patients and variables of the analyses", 2), _patients(material))
        yield from _variables(material)


def _anchor(printed: Printed | None) -> str:
    return printed.anchor if printed else ""


def _basis(material: Material) -> Printed | None:
    """The step whose rows stand for the study: the locked split, Table 1, or the most usual."""
    for own in reversed(material.of_analysis("partition")):
        if own.step.params.get("save_as"):
            return own
    filters = [own.step.filters for own in material.printed]
    usual = max(material.printed, key=lambda own: filters.count(own.step.filters), default=None)
    return table_one_step(material) or usual


def _flow(basis: Printed, cohort: str) -> Plot:
    stage, step = Stage("Included", basis.left_out), basis.step
    parts, caption = [], f"Flow of patients, as of step {step.number}."
    if step.analysis == "partition":
        counts = basis.result.tables["parts"]["part"].value_counts()
        parts = [(name, int(counts[key])) for key, name in PARTS.items() if counts.get(key)]
    total = (step.patients or 0) + stage.excluded
    _, figure = flow(cohort, total, [stage], parts)
    (panel,) = figure.panels
    low = replace(panel, text_rows=16 if parts and stage.steps else 10)
    caption += " A table below gives those whom single analyses left out."
    return Plot(replace(figure, panels=[low]), caption)


def _open_rows(material: Material, basis: Printed | None) -> tuple[Cohort, str]:
    """The rows that may be looked at without using up a test set, and a sentence if not all."""
    if (cohort := material.cohort) is None:
        raise InputError("No step did so, and the data could not be read.", "Relink the study.")
    if basis:
        cohort = apply_steps(cohort, basis.step.filters, basis.step.subset, material.context)
    rest, _ = without_test_rows(cohort)
    locked = count_of(len(cohort) - len(rest), "patient")
    return rest, f" The locked test set ({locked}) was left unread." * (rest is not cohort)


def _computed_table_one(material: Material, cohort: Cohort, unread: str) -> Iterator[Block]:
    if len(cohort) == 1:
        raise InputError("There is only one.", "Open a cohort.")
    by = _outcome(material, cohort)
    given = {"by": by, "columns": _characteristics(material, cohort, by)}
    result = registry.run_analysis("describe", cohort, given, material.context)
    caption = (
        f"{caption_of(result, TABLE_ONE)} It was computed for this report from the data as they "
        f"are now, and is not one of the study’s steps.{unread}"
    )
    yield Paragraph(result.summary, style="finding")
    yield replace(fitted(table_of(result, "table_1", MOST_ROWS)), caption=caption)


def _characteristics(material: Material, cohort: Cohort, by: str | None) -> list[str] | None:
    """The record's main columns, and the few measurements that the analyses rest on."""
    named = (name for own in material.printed for name in Settings.of(material, own).columns())
    measured = [name for name in dict.fromkeys(named) if name not in cohort.record and name != by]
    if not 0 < len(measured) <= _MOST_MEASURED:
        return None
    with suppress(InputError):  # a step may name a column that has since been removed
        cohort.rows(measured, material.context)
        return [*dict.fromkeys([*usual_columns(cohort, material.context, [by]).columns, *measured])]
    return None


def _outcome(material: Material, cohort: Cohort) -> str | None:
    """That of most steps, so that a study of survival does not compare by malignancy."""
    params = (own.step.params for own in material.printed)
    names = [own.get("event") or own.get("outcome") for own in params]
    names = [own for own in names if isinstance(own, str) and own in cohort.record]
    names = [own for own in names if cohort.record[own].nunique() == 2]
    return max(names, key=names.count, default=cohort.defaults.get("outcome"))


def _patients(material: Material) -> Table:
    def reasons(own: Printed) -> str:
        filtered = [f"{why}: {count:,}." for why, count in own.left_out if count]
        noted = [note.split(". ")[0] for note in own.result.notes if note.startswith(_LEFT_OUT)]
        return " ".join([*filtered, *(f"{own.rstrip('.')}." for own in noted)]) or MISSING_TEXT

    def rows(own: Printed) -> str:
        return "1" if Settings.of(material, own).single_case() else f"{own.step.patients or 0:,}"

    steps = material.printed
    fields = [
        Field("Analysis", [material.title_of(own) for own in steps]),
        Field("Rows given", [*map(rows, steps)], numeric=True),
        Field("Left out, and why", [*map(reasons, steps)]),
    ]
    caption = "The rows that each analysis was given after its filter, and those left out."
    return Table([fields], caption)


def _variables(material: Material) -> Iterator[Table]:
    """Their units, when they are known and how often they are missing."""
    named = (name for own in material.printed for name in Settings.of(material, own).columns())
    columns = {name: material.column(name) for name in named}
    table = material.cohort.known_table() if material.cohort else None
    names = [name for name in columns if table is not None and name in table]
    if table is None or not names:
        return
    shown = [columns[name] for name in names[:MODEST_ROWS]]
    gaps = table[names[:MODEST_ROWS]].isna().sum()
    fields = [
        Field("Variable", [own.label for own in shown]),
        Field("Unit", [own.unit or MISSING_TEXT for own in shown]),
        Field("Known", [(own.known or "not stated").capitalize() for own in shown]),
        Field("Missing", [f"{own:,}" for own in gaps], numeric=True),
    ]
    caption = f"Variables that the analyses name, in all {count_of(len(table), 'row')}."
    rest = len(names) - len(shown)
    yield Table([fields], caption, f"And {count_of(rest, 'more variable')}." * bool(rest))
