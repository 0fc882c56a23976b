"""Runs every step of a study again, and reports each number that differs. It writes nothing."""

import time
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from kitsview.analyses import registry
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.filters import apply_steps
from kitsview.cohort.snapshots import Snapshot
from kitsview.cohort.store import LOG, OTHERS
from kitsview.core.columns import Column, count_of, level_text
from kitsview.core.context import Context, LocalContext, Stretch
from kitsview.core.errors import InputError, writing
from kitsview.core.provenance import provenance
from kitsview.core.result import Result
from kitsview.study.differences import Comparison, Difference
from kitsview.study.inputs import Checksums
from kitsview.study.result_file import pack_result, unpack_result
from kitsview.study.step import StudyStep
from kitsview.study.study import Runner, Study

TOLERANCE = 1e-9
"""Another processor adds in another order, which moves the last few digits."""
_AFRESH = "Every measurement and radiomic feature was worked out again from the files."
_CACHED = (
    "What had already been measured in the same files came from the cache or the study, and so "
    "was not checked."
)
_COLUMNS = {
    "step": Column("Step"),
    "analysis": Column("Analysis"),
    "outcome": Column(
        "Outcome",
        levels={"same": "The same", "differs": "Differs", "failed": "Failed", "skipped": "Skipped"},
    ),
    "numbers": Column("Numbers compared"),
    "differences": Column("Differences"),
    "seconds": Column("Time", "s", decimals=1),
    "where": Column("Table or figure"),
    "row": Column("Row"),
    "field": Column("Field"),
    "stored": Column("Stored"),
    "replayed": Column("Replayed"),
}


@dataclass
class _Replayed:
    step: StudyStep
    outcome: str
    remarks: list[str]
    numbers: int = 0
    differences: list[Difference] = field(default_factory=list)
    seconds: float = 0.0


def replay(
    study: Study,
    context: Context | None = None,
    run: Runner = registry.run_analysis,
    tolerance: float = TOLERANCE,
    *,
    cached: bool = False,
) -> Result:
    """Each step meets today's data files, with the additions and the model that it had then.

    `artefacts["reproduced"]` says whether all of it came out the same. With `cached`, masks and
    images that were measured before are not read again.
    """
    study.refresh()
    context, steps = context or LocalContext(), study.steps
    if not steps:
        raise InputError("It has no steps yet.", "Run an analysis in it first.", study.path)
    with writing(Path("The temporary folder"), "Make room in it, or set TMPDIR."):
        scratch = TemporaryDirectory(prefix="kitsview-replay-", ignore_cleanup_errors=True)
    with scratch as folder:
        cohorts, replayed = _Cohorts(study, None if cached else Path(folder)), []
        for at, step in enumerate(steps):
            title = f"Step {step.number}: {step.heading}"
            stretch = Stretch(context, at / len(steps), (at + 1) / len(steps), title)
            start, whole = time.perf_counter(), cohorts.at(step, stretch)
            replayed.append(_replayed(study, step, whole, stretch, run, tolerance))
            replayed[-1].seconds = time.perf_counter() - start
    return _result(study, replayed, tolerance, cached)


class _Cohorts:
    """Steps with the same additions share one opening, and so its measurements."""

    def __init__(self, study: Study, cache: Path | None) -> None:
        self._study, self._cache = study, cache
        self._last: tuple[Snapshot, dict[str, bytes], Cohort] | None = None

    def at(self, step: StudyStep, context: Context) -> Cohort:
        snapshot = replace(self._study.snapshot(step, logs=False), cache=self._cache)
        wanted = _without_log(snapshot)
        if self._last and self._last[1] == wanted == _without_log(self._last[0]):
            self._last[0].documents = snapshot.documents
        else:
            self._last = snapshot, wanted, self._study.cohort_in(snapshot, context)
        cohort = self._last[2]
        if step.analysis in registry.menus_by_name() and registry.find(step.analysis).reads_images:
            self._last = None  # it may leave its own columns on the opening
        return cohort


def _without_log(snapshot: Snapshot) -> dict[str, bytes]:
    """Nor with second cohorts, which each step opens for itself."""
    documents = snapshot.documents.items()
    return {name: own for name, own in documents if name != LOG and not name.startswith(OTHERS)}


def _replayed(
    study: Study, step: StudyStep, whole: Cohort, context: Context, run: Runner, tolerance: float
) -> _Replayed:
    if step.private:
        return _Replayed(step, "skipped", ["A private release is drawn once, and never again."])
    stored, remarks = study.result(step), list[str]()
    try:
        cohort = apply_steps(whole, step.filters, step.subset, context)
        remarks += Checksums(cohort, context).changes(study.inputs(step))
        result = run(step.analysis, cohort, study.given(step), context)
    except InputError as error:
        return _Replayed(step, "failed", [str(error), *remarks])
    found = Comparison(stored, unpack_result(pack_result(result)), tolerance)
    if found.differences:
        remarks += _other_versions(stored, result)
    outcome = "differs" if found.differences else "same"
    return _Replayed(step, outcome, remarks, found.numbers, found.differences)


def _other_versions(stored: Result, replayed: Result) -> list[str]:
    then, now = (
        {"kitsview": own.get("kitsview"), "Python": own.get("python"), **own.get("libraries", {})}
        for own in (stored.provenance, replayed.provenance)
    )
    moved = [f"{n} {own} (now {now[n]})" for n, own in then.items() if now.get(n, own) != own]
    return [f"It was run with {', '.join(moved)}."] if moved else []


def _result(study: Study, replayed: list[_Replayed], tolerance: float, cached: bool) -> Result:
    steps = pd.DataFrame(
        [
            (o.step.number, o.step.heading, o.outcome, o.numbers, len(o.differences), o.seconds)
            for o in replayed
        ],
        columns=list(_COLUMNS)[:6],
    )
    differences = pd.DataFrame(
        [
            (own.step.number, *astuple(one)[:3], _exactly(one.stored), _exactly(one.replayed))
            for own in replayed
            for one in own.differences
        ],
        columns=["step", *list(_COLUMNS)[6:]],
    )
    counts = steps["outcome"].value_counts()
    differing, failed = (int(counts.get(own, 0)) for own in ("differs", "failed"))
    summary = f"{counts.get('same', 0)} of {count_of(len(steps), 'step')} came out the same"
    summary += f", with {count_of(int(steps['numbers'].sum()), 'number')} compared."
    if differing:
        summary += f" {count_of(differing, 'step')} had {count_of(len(differences), 'difference')}."
    if failed:
        summary += f" {count_of(failed, 'step')} could not be run."
    if skipped := int(counts.get("skipped", 0)):
        summary += f" {count_of(skipped, 'step')} had to be skipped."
    notes = [f"Step {own.step.number}: {remark}" for own in replayed for remark in own.remarks]
    if any(study.inputs(own.step).masks for own in replayed):
        notes.append(_CACHED if cached else _AFRESH)
    return Result(
        summary,
        {"steps": steps, "differences": differences},
        _COLUMNS,
        notes=[*notes, f"Numbers count as the same within a relative {tolerance:g}."],
        artefacts={"reproduced": not (differing or failed)},
        analysis="replay",
        params={"tolerance": tolerance, "cached": cached},
        provenance=provenance({"study": str(study.path)}),
        inputs=(study.path,),
    )


def _exactly(value: object) -> str:
    return "missing" if pd.isna(value) is True else level_text(value)
