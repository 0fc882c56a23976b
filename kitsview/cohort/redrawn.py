"""One patient's row of the cohort's table, as it would be with other masks."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kitsview.cohort.case import Case, Source
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.extraction import Scope, extract_cases
from kitsview.cohort.kept_embeddings import KeptEmbeddings
from kitsview.cohort.kept_features import KeptFeatures
from kitsview.cohort.measuring import Measurements, measure_cases
from kitsview.cohort.roughness import Measured, Smoothing
from kitsview.core.columns import shipped_dictionary
from kitsview.core.context import Context, LocalContext
from kitsview.core.errors import InputError
from kitsview.imaging.mask import Mask

if TYPE_CHECKING:
    from kitsview.imaging.radiomics.preset import Preset


def redrawn_cohort(
    cohort: Cohort,
    case_id: str,
    masks: Sequence[Callable[[], Mask]],
    context: Context,
    preset: "Preset | None" = None,
    labels: tuple[int, ...] = (),
    smoothing: Smoothing | None = None,
) -> Cohort:
    """A row for each mask, measured as the cohort's own are, beside the patient's record.

    With a preset, these labels get radiomic columns too. Each image is read once, and no mask is
    kept or cached. `known_table` has every column but the embeddings. Any `smoothing` is undone.
    """
    case = cohort[case_id]
    images: dict[str, Source] = {}
    if preset and case.images:
        images = {name: cache(partial(case.read_image, name)) for name in case.images}
        images[next(iter(images))] = case.read_image(progress=context.report)
    scope = Scope(labels, tables=False, columns=True)
    movement = _aligned_once(Case(case.id, images), case.read_mask)

    offsets = [partial(smoothing.offset, size) for size in smoothing.offsets] if smoothing else []
    every: list[Callable[[], Mask]] = [*masks, *offsets]
    shape_only = None
    if preset and "morphology" in preset.families:
        shape_only = preset.changed(families=["morphology"])

    def measure(number: int) -> Measured:
        own = Case(str(number), images, {"": every[number]()}, movement=movement)
        quiet = LocalContext()
        measured = measure_cases([own], quiet)
        wanted = preset if number < len(masks) else shape_only
        found = extract_cases([own], measured, wanted, scope, quiet)[own.id] if wanted else None
        if found and found.problem and not number:
            raise found.problem
        return measured.by_case[own.id], found

    made = context.map(measure, range(len(every)), "Measuring contours")
    outcomes = made[: len(masks)]
    if smoothing:
        smoothing.undo(outcomes, made[len(masks) :])
    ids = [str(number) for number in range(len(masks))]
    row = np.flatnonzero(cohort.record[cohort.id_column] == case_id)[0]
    record = cohort.record.iloc[[row] * len(ids)].reset_index(drop=True)
    redrawn = replace(
        cohort,
        record=record.assign(**{cohort.id_column: ids}),
        cases={},
        origin="",
        measurements=Measurements({n: own for n, (own, _) in zip(ids, outcomes, strict=True)}, {}),
        features=KeptFeatures(),
        embeddings=KeptEmbeddings(),
    )
    if preset:
        by_case = {n: own for n, (_, own) in zip(ids, outcomes, strict=True) if own}
        redrawn.features.keep(redrawn, preset, labels, by_case)
    return redrawn


def _aligned_once(
    scan: Case, as_drawn: Callable[[], Mask]
) -> Callable[[str, int], NDArray[np.float64]]:
    """Each phase is aligned around the lesion as drawn: a new contour moves no patient."""
    lock = Lock()

    @cache
    def align(phase: str, label: int) -> NDArray[np.float64]:
        from kitsview.imaging.alignment import find_movement
        from kitsview.imaging.matching import resample
        from kitsview.imaging.radiomics.lesion import largest_parts

        first, (lesion,) = scan.read_image(), largest_parts(as_drawn().region(label), 1)
        return find_movement(scan.read_image(phase), first, resample(lesion, first.grid).box)[0]

    def movement(phase: str, label: int) -> NDArray[np.float64]:
        with lock:
            return align(phase, label)

    return movement


def measured_among(cohort: Cohort, names: Collection[str]) -> set[str]:
    """The columns of the masks that these are, or are derived from."""
    wanted = set(names)
    for derived in reversed(cohort.pending):
        if derived.name in wanted:
            wanted = wanted - {derived.name} | set(derived.inputs)
    return {name.removesuffix("_measured") for name in wanted if name not in cohort.record}


def refuse_embeddings(cohort: Cohort, names: Collection[str]) -> None:
    """Held as they are, they would make a result seem steadier than it is."""
    if measured_among(cohort, names) & cohort.embeddings.dictionary.keys():
        cause = "It uses embeddings, which do not follow a perturbed contour."
        raise InputError(cause, "Leave them out of its columns.")


def families_for(tags: Collection[str], preset: "Preset") -> "Preset":
    """The preset with only the families that give these features. No value changes."""
    from kitsview.imaging.radiomics.dictionary import feature_dictionary

    ibsi, kidney = feature_dictionary(preset.settings), shipped_dictionary("kidney_features")
    needed = {
        ibsi[tag].family if tag in ibsi else "kidney" if tag in kidney else "phases" for tag in tags
    }
    kept = [name for name in preset.families if name in needed]
    return preset.changed(families=kept) if kept else preset
