"""The Python interface. Each call goes through the registry and returns a Result."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.analyses.registry import run_analysis
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.opening import CohortSource, open_cohort, open_masks
from kitsview.core.atomic import refuse_overwriting
from kitsview.core.context import Context, LocalContext
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.imaging import formats
from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume

FilePath = str | PathLike[str]
Image = FilePath | Volume | NDArray[Any]
Masks = Image | Mask | Case | Cohort
Spacing = Sequence[float] | None


def run(
    analysis: str, data: CohortSource | Case, *, context: Context | None = None, **params: Any
) -> Result:
    """Run an analysis on a cohort, a case, a DataFrame, a path or "demo"."""
    cohort = Cohort.of_cases([data], data.id) if isinstance(data, Case) else open_cohort(data)
    return run_analysis(analysis, cohort, params, context or LocalContext())


def measure(
    masks: Masks | Sequence[Masks],
    image: Image | None = None,
    *,
    spacing: Spacing = None,
    **params: Any,
) -> Result:
    """Measure a mask, a case, a cohort or a list of them. Arrays need `spacing`, in mm."""
    sources = masks if isinstance(masks, list | tuple) else [masks]
    cohort = _merged([_as_cohort(source, spacing) for source in sources])
    return run(
        "measure", cohort if image is None else _with_image(cohort, image, spacing), **params
    )


def compare(reference: Masks, test: Masks, *, spacing: Spacing = None, **params: Any) -> Result:
    """Score a mask, or a folder of them, against the reference. Arrays need `spacing`, in mm."""
    first, second = (_as_volume(item, spacing) for item in (reference, test))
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
    other = Path(second) if isinstance(second, str | PathLike) else _as_cohort(second)
    return run("compare", _as_cohort(first), test=other, **params)


def perturb(
    mask: Masks,
    label: int | None = None,
    *,
    spacing: Spacing = None,
    save: FilePath | None = None,
    **params: Any,
) -> Result:
    """Change a label and score it. `artefacts["mask"]` is the changed mask; `save` writes it."""
    cohort = _as_cohort(mask, spacing)
    if save:
        refuse_overwriting(Path(save), cohort.files())
    result = run("perturb", cohort, label=label, **params)
    if save:
        image = cohort[result.params["case"]].image_path
        formats.write_mask(result.artefacts["mask"], Path(save), image=image)
        result.notes.append(f"The changed mask was saved as {save}.")
    return result


def _as_volume(source: Any, spacing: Spacing) -> Any:
    """A Volume for an array, whose axes then count as right, anterior and superior."""
    if not isinstance(source, np.ndarray):
        return source
    if spacing is None or len(spacing) != source.ndim or not np.all(np.greater(spacing, 0)):
        raise InputError(
            "An array needs its voxel size.",
            f"Give spacing= as {source.ndim} positive lengths in mm, one for each axis.",
        )
    return Volume(np.atleast_3d(source), np.diag([*spacing, 1.0, 1.0, 1.0][:4]))


def _as_cohort(source: Any, spacing: Spacing = None) -> Cohort:
    source = _as_volume(source, spacing)
    if isinstance(source, Volume | Mask):
        named = (
            next(iter(open_masks(source.path))) if source.path and source.path.exists() else None
        )
        source = replace(named or Case("mask"), images={}, masks={"mask": source})
    return Cohort.of_cases([source], source.id) if isinstance(source, Case) else open_masks(source)


def _merged(cohorts: list[Cohort]) -> Cohort:
    if len(cohorts) == 1:
        return cohorts[0]
    cases = [case for cohort in cohorts for case in cohort]
    uses = Counter(case.id for case in cases)
    renamed = [
        replace(case, id=str(case.mask_path or f"{case.id} {n}")) if uses[case.id] > 1 else case
        for n, case in enumerate(cases, 1)
    ]
    merged = Cohort.of_cases(renamed, ", ".join(cohort.name for cohort in cohorts[:3]))
    notes = [note for cohort in cohorts for note in cohort.notes]
    if len(releases := {cohort.release for cohort in cohorts if cohort.release}) > 1:
        notes.append(f"These masks come from {' and '.join(sorted(releases))}, which differ.")
    return replace(merged, notes=tuple(notes))


def _with_image(cohort: Cohort, image: Image, spacing: Spacing) -> Cohort:
    from kitsview.imaging.matching import check_fit

    if len(cohort.cases) != 1:
        raise InputError("One image cannot serve several masks.", "Give a single mask with it.")
    (case,) = cohort
    volume = _as_volume(image, spacing)
    volume = volume if isinstance(volume, Volume) else formats.read_volume(volume)
    case = replace(case, images={"image": volume.path or volume})
    notes = check_fit(case.read_mask(), volume.grid)  # refuses a mask that lies elsewhere
    own_notes = () if case.image_path and formats.read_grid(case.image_path) else notes
    return replace(cohort, cases={case.id: case}, notes=cohort.notes + own_notes, measurements=None)
