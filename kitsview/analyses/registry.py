"""Finds the analyses and runs them. `survival/kaplan_meier.py` is `kaplan-meier`, in Survival."""

import difflib
import importlib
import time
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from kitsview.analyses.menus import entries
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.provenance import provenance

if TYPE_CHECKING:
    from kitsview.analyses.contract import Analysis, BaseParams
    from kitsview.cohort.cohort import Cohort
    from kitsview.core.result import Result


@cache
def menus_by_name() -> Mapping[str, str]:
    return {name: entry.menu for entry in entries() for name in entry.names}


def find(name: str) -> "Analysis":
    menus = menus_by_name()
    if name not in menus:
        close = difflib.get_close_matches(name, menus)
        remedy = f"Did you mean {close[0]}?" if close else "`kitsview list` names them all."
        raise InputError(f"There is no analysis “{name}”.", remedy)
    module = f"{__package__}.{menus[name].lower()}.{name.replace('-', '_')}"
    return importlib.import_module(module).ANALYSIS


def run_analysis(
    name: str, cohort: "Cohort", given: Mapping[str, Any], context: Context
) -> "Result":
    """The one way in, for the window, the command line and Python alike."""
    from kitsview.analyses.row_order import in_standard_order, restore_order

    with in_standard_order(cohort, given.get("patient")) as ordered:
        result = _run(name, ordered, given, context)
    restore_order(result, cohort, ordered)
    return result


def _run(name: str, cohort: "Cohort", given: Mapping[str, Any], context: Context) -> "Result":
    from kitsview.analyses.parameters import resolve
    from kitsview.analyses.row_order import first_rows
    from kitsview.cohort.partitions import record_use

    analysis = find(name)
    analysis.requires()
    if not len(cohort):
        raise InputError("No patients are selected.", "Loosen or clear the filter.")
    if analysis.reads_images and not cohort.cases:
        raise InputError(
            f"{cohort.name} has no images or masks.", "Open a cohort folder or a case instead."
        )
    rows, began = len(cohort), time.time_ns()
    cohort.follow_files(context)
    if analysis.one_row_each:
        cohort = first_rows(cohort)
    mask_uses = cohort.mask_uses.copy()
    params = resolve(analysis.params, cohort, given)
    context.report(0.0, analysis.title)
    result = _signed(analysis.run(cohort, params, context), name, cohort, params)
    result.began = began
    if len(cohort) < rows:
        result.notes.insert(0, f"Of {rows:,} rows, only each patient’s first is used.")
    if (read := cohort.mask_uses - mask_uses) or analysis.reads_images:
        reads_images = analysis.reads_images or "pixels" in read
        result.provenance |= {"reads_masks": True, "reads_images": reads_images}
    learns = analysis.test_rows == "held back"
    if analysis.uses_test_sets and (learns or not analysis.reads_images):
        uses = record_use(cohort, name, result.params, analysis.test_rows)
        result.notes += uses
        result.provenance |= {"test_set_uses": uses} if uses else {}
    return result


def restate(
    earlier: "Result", cohort: "Cohort", changes: Mapping[str, Any], context: Context
) -> "Result":
    """The same result with other values of its `Live` parameters. Nothing is fitted again."""
    from kitsview.analyses.contract import Live
    from kitsview.analyses.parameters import parameters_of, resolve
    from kitsview.analyses.row_order import in_standard_order, restore_order

    analysis = find(earlier.analysis)
    live = [each.name for each in parameters_of(analysis.params) if each.marker(Live)]
    if analysis.restate is None or not set(changes) <= set(live):
        remedy = f"Run it again, or change only: {', '.join(live)}." if live else "Run it again."
        raise InputError("That change needs a new run.", remedy)
    with in_standard_order(cohort, earlier.params.get("patient")) as ordered:
        params = resolve(analysis.params, ordered, {**earlier.params, **changes})
        result = analysis.restate(earlier, ordered, params, context)
    restore_order(result, cohort, ordered)
    result.provenance, result.began = earlier.provenance | result.provenance, earlier.began
    result.notes = [*result.notes, *earlier.provenance.get("test_set_uses", ())]
    return _signed(result, earlier.analysis, cohort, params)


def _signed(result: "Result", name: str, cohort: "Cohort", params: "BaseParams") -> "Result":
    """With what every result says of its parameters and its data."""
    from kitsview.cohort.corrections import correction_notes

    analysis, repeats = find(name), []
    result.analysis = name
    result.params = params.model_dump(mode="json")
    if not (analysis.knows_patients or analysis.reads_images):
        from kitsview.analyses.rows import repeat_notes, repeats_warning

        result.summary += repeats_warning(cohort)
        repeats = repeat_notes(cohort)
    notes = [*cohort.notes, *cohort.embeddings.notes(cohort), *repeats, *result.notes]
    result.notes = list(dict.fromkeys([*notes, *correction_notes(cohort)]))
    result.provenance = provenance(cohort.identity()) | result.provenance
    return result
