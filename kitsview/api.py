"""The Python interface. Each call goes through the registry and returns a Result."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from kitsview.analyses.contract import ModelChoice
from kitsview.analyses.parameters import other_inputs, parameters_of
from kitsview.analyses.registry import find, run_analysis
from kitsview.analyses.registry import restate as restate_analysis
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.editing import add_join
from kitsview.cohort.in_memory import (
    Image,
    Spacing,
    as_cohort,
    as_volume,
    cohort_of,
    merged,
    placed,
    with_image,
)
from kitsview.cohort.inputs import input_files, protect_inputs
from kitsview.cohort.opening import CohortSource, open_cohort
from kitsview.cohort.snapshots import Snapshot
from kitsview.cohort.structures import checked_kinds, list_structures
from kitsview.cohort.structures import name_structures as keep_structures
from kitsview.cohort.study_file import is_study
from kitsview.cohort.tables.options import ReadOptions
from kitsview.core.context import Context, LocalContext, Stretch
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.imaging import formats
from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume
from kitsview.study.cluster import on_cluster
from kitsview.study.study import Runner, Study

FilePath = str | PathLike[str]
Masks = Image | Mask | Case | Cohort


def run(
    analysis: str,
    data: CohortSource | Case | Study,
    *,
    context: Context | None = None,
    add: bool = False,
    scheduler: str | None = None,
    **params: Any,
) -> Result:
    """Run an analysis on a cohort, a case, a study, a DataFrame, a path or "demo".

    `add` keeps the run as a step of the study. `scheduler` is the address of a Dask cluster.
    """
    cohort = _opened(data)
    params = _with_study_model(analysis, cohort, params)
    with on_cluster(scheduler, context) as context:
        if add:
            study = data if isinstance(data, Study) else Study.of(cohort)
            result = study.run(analysis, cohort, params, context)[1]
        else:
            result = run_analysis(analysis, cohort, params, context)
    others = other_inputs(find(analysis).params, params)
    result.inputs = tuple(own.absolute() for own in input_files(cohort, *others))
    return result


def join(
    data: CohortSource | Study,
    table: FilePath,
    *,
    on: str | None = None,
    loose: bool = False,
    **reading: Any,
) -> Cohort:
    """Add a table's columns by id, now and whenever the cohort is opened. Its notes give the match.

    `loose` ignores leading zeros and letter case. `sheet` and the like say how to read the table.
    """
    return add_join(_opened(data), Path(table), on, ReadOptions(**reading), loose)


def structures(data: CohortSource | Study, *, context: Context | None = None) -> Result:
    """List the masks' structures, each with a guess at what it is and what it has been named."""
    return list_structures(_opened(data), context or LocalContext())


def name_structures(
    data: CohortSource | Study,
    kinds: Mapping[str, str] | None = None,
    *,
    guess: bool = False,
    context: Context | None = None,
) -> Cohort:
    """Keep which structures are "kidney", "tumor", "cyst" or "left out". `guess` takes the rest."""
    cohort, context = _opened(data), context or LocalContext()
    return keep_structures(cohort, checked_kinds(cohort, kinds or {}, guess, context), context)


def open_study(source: FilePath | Study | Cohort) -> Study:
    """A .kvstudy file or, for a cohort, the steps that the window has kept for it."""
    if isinstance(source, Study):
        return source
    if not isinstance(source, Cohort) and is_study(Path(source)):
        return Study.open(source)
    return Study.of(open_cohort(source))


def capstone(
    data: CohortSource,
    study: FilePath,
    report: FilePath | None = None,
    *,
    context: Context | None = None,
    scheduler: str | None = None,
    runner: Runner = run_analysis,
    **options: Any,
) -> Study:
    """Run the template of a whole study into a new .kvstudy file, and write its report."""
    from kitsview.report.study_report import check_report_path, write_report
    from kitsview.study.capstone.running import run_capstone

    cohort, page = open_cohort(data), Path(report).expanduser() if report else None
    if page:
        check_report_path(page)
    with on_cluster(scheduler, context) as context:
        steps = Stretch(context, 0, 0.9 if page else 1)
        made = run_capstone(cohort, Path(study).expanduser(), options, steps, runner)
        if page:
            write_report(made, page, Stretch(context, 0.9, 1, "Writing the report"))
    return made


def replay(study: FilePath | Study, *, scheduler: str | None = None, **options: Any) -> Result:
    """Run every step again. The table `differences` has each number that came out otherwise."""
    from kitsview.study.replay import replay

    with on_cluster(scheduler, options.pop("context", None)) as context:
        return replay(open_study(study), context, **options)


def write_report(
    study: FilePath | Study | Cohort, path: FilePath, *, context: Context | None = None
) -> list[str]:
    """Write a study as .html or .pdf. Returns warnings, such as that its data have changed."""
    from kitsview.report import study_report

    target = Path(path).expanduser()
    return study_report.write_report(open_study(study), target, context or LocalContext())


def restate(result: Result, data: CohortSource | Case, **changes: Any) -> Result:
    """The result of `run` on the same data, with another threshold or plot. Nothing is refitted."""
    restated = restate_analysis(result, _opened(data), changes, LocalContext())
    restated.inputs = result.inputs
    return restated


def measure(
    masks: Masks | Sequence[Masks],
    image: Image | None = None,
    *,
    spacing: Spacing = None,
    **params: Any,
) -> Result:
    """Measure a mask, a case, a cohort or a list of them.

    An array needs `spacing`, in mm, unless it lies on the grid of `image`.
    """
    if isinstance(masks, np.ndarray) and image is not None:
        image = image if isinstance(image, np.ndarray | Volume) else formats.read_volume(image)
        image = as_volume(image, spacing)
        masks = placed(masks, image.grid, spacing)
    sources = list(masks) if isinstance(masks, list | tuple | Iterator) else [masks]
    if not sources:
        raise InputError("The list of masks is empty.", "Check the paths that it was made from.")
    cohort = merged([as_cohort(source, spacing) for source in sources])
    return run("measure", with_image(cohort, image, spacing), **params)


def compare(
    reference: Masks,
    test: Masks,
    *,
    image: Image | None = None,
    spacing: Spacing = None,
    **params: Any,
) -> Result:
    """Score a mask, or a folder of them, against the reference. Arrays need `spacing`, in mm."""
    first, second = (as_volume(item, spacing) for item in (reference, test))
    if isinstance(reference, np.ndarray) and isinstance(test, np.ndarray):
        if reference.shape != test.shape:
            cause = f"The arrays' shapes differ: {reference.shape} and {test.shape}."
            raise InputError(cause, "Give arrays on one grid, or Volumes with their affines.")
    elif isinstance(reference, np.ndarray) or isinstance(test, np.ndarray):
        cause = "A bare array has no position, so it cannot be matched to a mask that has one."
        raise InputError(cause, "Wrap it as kitsview.Volume(array, affine).")
    if isinstance(first, Volume) and isinstance(second, Volume):
        # Scores do not depend on axis order, and reading in memory order is far quicker.
        axes = tuple(np.argsort(np.abs(first.array.strides), kind="stable"))
        first, second = first.transposed(axes), second.transposed(axes)
    other: Path | Cohort
    if isinstance(second, str | PathLike) and image is None:
        other = Path(second)
    else:
        other = with_image(as_cohort(second), image, spacing)
    return run("compare", with_image(as_cohort(first), image, spacing), test=other, **params)


def perturb(
    mask: Masks,
    label: int | None = None,
    *,
    image: Image | None = None,
    spacing: Spacing = None,
    save: FilePath | None = None,
    **params: Any,
) -> Result:
    """Change a label and score it. `artefacts["mask"]` is the changed mask; `save` writes it."""
    cohort = with_image(as_cohort(mask, spacing), image, spacing)
    target = Path(save).expanduser() if save else None
    if target:
        protect_inputs(target, cohort)
    result = run("perturb", cohort, label=label, **params)
    if target:
        drawn_on = cohort[result.params["case"]].image_path
        formats.write_mask(result.artefacts["mask"], target, image=drawn_on)
        result.notes.append(f"The changed mask was saved as {save}.")
    return result


def save(result: Result, path: FilePath) -> list[Path]:
    """Write its tables (.csv, .tsv, .xlsx, .parquet, .json), its figures (.png, .svg, .pdf) or a
    page of it (.html, .md)."""
    from kitsview.report.export import write_result

    return write_result(result, Path(path).expanduser(), result.inputs)


def _opened(data: CohortSource | Case | Study) -> Cohort:
    if isinstance(data, Study):
        return data.cohort()
    return cohort_of([data], data.id) if isinstance(data, Case) else open_cohort(data)


def _with_study_model(name: str, cohort: Cohort, given: Mapping[str, Any]) -> dict[str, Any]:
    """An analysis that is given no model takes the study's latest, or that of the chosen step."""
    if cohort.study is None:
        return dict(given)
    study, store = Study.of(cohort), cohort.study
    models = {
        own.name: study.model_of(store.step)
        if isinstance(store, Snapshot)
        else study.latest_model()
        for own in parameters_of(find(name).params)
        if own.marker(ModelChoice) and given.get(own.name) is None
    }
    return {**given, **models}
