"""Extracts a cohort's radiomic features, one scan a core. No case can stop the rest."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial

from kitsview.cohort import feature_cache
from kitsview.cohort.case import Case
from kitsview.cohort.case_work import map_cases
from kitsview.cohort.feature_cache import Part, RegionFeatures
from kitsview.cohort.held_values import HeldValues, has_images
from kitsview.cohort.measurement_cache import CaseShapes
from kitsview.cohort.measuring import Measurements, name_cases, notes_by_case
from kitsview.core.context import Context, Progress
from kitsview.core.errors import CancelledError, InputError
from kitsview.core.portable import Errand
from kitsview.imaging.labels import Label
from kitsview.imaging.mask import Mask
from kitsview.imaging.radiomics.preset import Preset, is_lesion
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume

LISTED_LESIONS = 10
WHOLE = 0
"""The rank that stands for all parts of a label together."""
_WHOLE_IMAGE = threading.Lock()
"""A filter that needs the whole image takes gigabytes, so such cases take turns."""
_Extracted = tuple[dict[Part, RegionFeatures], InputError | None]


@dataclass(frozen=True)
class Scope:
    """Which regions of each mask are wanted."""

    labels: tuple[int, ...] = ()
    """None means all."""
    lesions: int | None = None
    """How many parts of a label are measured on their own; by default, only a lesion's."""
    tables: bool = True
    """Those of the `measurements` and `lesions` tables."""
    columns: bool = False
    """Those behind the cohort's columns."""

    def parts(self, shapes: CaseShapes) -> list[Part]:
        parts = []
        for row in self._rows(shapes) if self.tables else ():
            listed = is_lesion(row["label"], row["region"], row["volume_cm3"])
            count = LISTED_LESIONS * listed if self.lesions is None else self.lesions
            ranks = range(1, min(count, row["components"]) + 1)
            parts += [whole_of(row), *((row["label"], rank) for rank in ranks)]
        return sorted({*parts, *(self.column_parts(shapes).values() if self.columns else ())})

    def column_parts(self, shapes: CaseShapes) -> dict[str, Part]:
        """By region's name: the tumour's largest lesion, or that of each label with no name."""
        rows = self._rows(shapes)
        if not self.labels:
            tumours = [row for row in rows if Label(row["region"]).key == "tumor"]
            others = [row for row in rows if Label(row["region"]).key not in ("kidney", "cyst")]
            rows = tumours or others
        return {r["region"]: whole_of(r) if _is_kidney(r) else (r["label"], 1) for r in rows}

    def _rows(self, shapes: CaseShapes) -> list[dict]:
        return [row for row in shapes.labels if not self.labels or row["label"] in self.labels]


def whole_of(row: Mapping) -> Part:
    """A label in one piece is its own largest part, so the work is done once."""
    return row["label"], WHOLE if row["components"] > 1 else 1


@dataclass(frozen=True)
class CaseFeatures:
    shapes: CaseShapes
    """The mask's measurements at the time, which tell whether it is still the same mask."""
    stamp: str | None
    regions: Mapping[Part, RegionFeatures]
    problem: InputError | None = None


def extract_cases(
    cases: Sequence[Case], measured: Measurements, preset: Preset, scope: Scope, context: Context
) -> dict[str, CaseFeatures]:
    """Each case is cached as it ends, so a run that was stopped goes on where it was."""
    cases = [case for case in cases if case.id in measured.by_case]

    def plan(case: Case) -> CaseFeatures | Errand[CaseFeatures]:
        return _plan(case, measured.by_case[case.id], preset, scope)

    found = map_cases(partial(_extract, preset), cases, context, "Extracting features", plan)
    return {case.id: own for case, own in zip(cases, found, strict=True)}


def extract_under(
    cases: Sequence[Case],
    measured: Measurements,
    presets: Sequence[Preset],
    scope: Scope,
    context: Context,
) -> list[dict[str, CaseFeatures]]:
    """As `extract_cases` under each preset, but a scan is read once for all of them."""
    cases = [case for case in cases if case.id in measured.by_case]

    def plan(case: Case) -> list[CaseFeatures] | Errand[list[CaseFeatures]]:
        plans = [_plan(case, measured.by_case[case.id], own, scope) for own in presets]
        parts = [own.order[1] if isinstance(own, Errand) else () for own in plans]

        def finish(made: Sequence[_Extracted]) -> list[CaseFeatures]:
            pairs = zip(plans, made, strict=True)
            return [own.finish(new) if isinstance(own, Errand) else own for own, new in pairs]

        return Errand((case, parts), finish) if any(parts) else finish([({}, None)] * len(plans))

    found = map_cases(partial(_extract_each, presets), cases, context, "Extracting features", plan)
    return [
        {case.id: own[place] for case, own in zip(cases, found, strict=True)}
        for place in range(len(presets))
    ]


def recall_case(
    case: Case, shapes: CaseShapes, preset: Preset, scope: Scope, held: HeldValues
) -> CaseFeatures | None:
    """From the cache or the study. With no image, the cache has only what a mask gives."""
    stamp = feature_cache.stamp(case)
    sources = [partial(feature_cache.load, case, stamp, preset), partial(_held_regions, case, held)]
    for load in sources if has_images(case) else reversed(sources):
        regions = load()
        if all(part in regions for part in scope.parts(shapes)):
            return CaseFeatures(shapes, stamp, regions)
    return None


def _held_regions(case: Case, held: HeldValues) -> dict[Part, RegionFeatures]:
    return {} if case.cache else feature_cache.from_plain(held.of(case))


def problems_of(by_case: Mapping[str, CaseFeatures]) -> dict[str, InputError]:
    return {case: own.problem for case, own in by_case.items() if own.problem}


def notes_of(by_case: Mapping[str, CaseFeatures], scope: Scope) -> list[str]:
    """Those of small parts would drown the rest, so only a label's and its largest part's."""
    notes = {
        case: list(
            dict.fromkeys(
                note
                for label, rank in scope.parts(own.shapes)
                if rank <= 1 and (label, rank) in own.regions
                for note in own.regions[label, rank].notes
            )
        )
        for case, own in by_case.items()
    }
    failed = list(problems_of(by_case))
    lacking = [f"{name_cases(failed)}: some features are missing; see the failures."]
    return lacking * bool(failed) + notes_by_case(notes)


def _plan(
    case: Case, shapes: CaseShapes, preset: Preset, scope: Scope
) -> CaseFeatures | Errand[CaseFeatures]:
    stamp = feature_cache.stamp(case)  # taken first, so a file that changes meanwhile is read again
    known = feature_cache.load(case, stamp, preset)
    if not (parts := [part for part in scope.parts(shapes) if part not in known]):
        return CaseFeatures(shapes, stamp, known)

    def finish(made: _Extracted) -> CaseFeatures:
        regions, problem = known | made[0], made[1]
        if problem is None:
            feature_cache.save(case, stamp, preset, regions)
        return CaseFeatures(shapes, stamp, regions, problem)

    return Errand((case, parts), finish)


def _extract(preset: Preset, order: tuple[Case, Sequence[Part]], progress: Progress) -> _Extracted:
    progress(0.0)
    case, parts = order
    job = _CaseJob(case, preset, progress)
    try:
        job.run(parts)
    except CancelledError:
        raise
    except InputError as error:
        job.fail(error)
    except Exception as error:  # such as too little memory, which the next case may not meet
        job.fail(InputError(f"Extraction failed ({error!r}).", "Try this case on its own."))
    return job.regions, job.problem


def _extract_each(
    presets: Sequence[Preset], order: tuple[Case, Sequence[Sequence[Part]]], progress: Progress
) -> list[_Extracted]:
    case, parts = order
    images = {name: cache(partial(case.read_image, name)) for name in case.images}
    try:
        held = Case(case.id, images, {"": case.read_mask()})
    except InputError:
        held = case  # each extraction then records the failure
    return [
        _extract(preset, (held, own), progress) if own else ({}, None)
        for preset, own in zip(presets, parts, strict=True)
    ]


class _CaseJob:
    """Keeps what it has found when a later step fails."""

    def __init__(self, case: Case, preset: Preset, progress: Progress) -> None:
        self._case, self._preset, self._progress = case, preset, progress
        self.regions: dict[Part, RegionFeatures] = {}
        self.problem: InputError | None = None

    def fail(self, error: InputError) -> None:
        """A copy, since the error's traceback would keep the scan in memory."""
        self.problem = self.problem or InputError(error.cause, error.remedy, error.path)

    def run(self, parts: Sequence[Part]) -> None:
        mask = self._case.read_mask()
        image, notes = self._read_image(mask)
        regions = dict(_regions(mask, parts))
        if image is not None:
            from kitsview.imaging.matching import on_grid, resample

            regions = {part: resample(region, image.grid) for part, region in regions.items()}
            mask = on_grid(mask, image.grid)
        for done, (part, region) in enumerate(regions.items()):
            fraction = 0.5 + 0.3 * done / len(regions)
            try:
                found = self._features(image, mask, part, region, fraction)
                self.regions[part] = replace(found, notes=[*notes, *found.notes])
            except InputError as error:
                self.fail(error)
        lesions = {
            part: regions[part]
            for part in self.regions
            if part[1] == 1 and part[0] != mask.labels.find("kidney") and regions[part].voxels
        }
        several = len(self._case.images) > 1 and "phases" in self._preset.lesion_families
        if image is not None and several and lesions:
            from kitsview.imaging.radiomics.phases import surroundings

            image = surroundings(image, list(lesions.values()))
            for phase in list(self._case.images)[1:]:
                self._add_phase(image, phase, lesions)

    def _read_image(self, mask: Mask) -> tuple[Volume | None, list[str]]:
        from kitsview.imaging.matching import check_fit

        if not self._case.images:
            return None, ["There is no image, so only what the mask alone gives is measured."]
        try:
            image = self._case.read_image(progress=lambda done: self._progress(done / 2))
            return image, [*image.notes, *check_fit(mask, image.grid)]
        except InputError as error:
            self.fail(error)
            return None, []

    def _features(
        self, image: Volume | None, mask: Mask, part: Part, region: Region, fraction: float
    ) -> RegionFeatures:
        from kitsview.imaging.radiomics.extraction import extract
        from kitsview.imaging.radiomics.lesion import kidney_features

        label, rank = part
        settings = self._preset.settings
        unbounded = settings.filter and settings.filter.margin(region.grid.spacing) is None
        with _WHOLE_IMAGE if unbounded else nullcontext():
            self._progress(fraction)
            found = extract(image, region, settings, lambda _: self._progress(fraction))
        own = {}
        if rank != WHOLE and "kidney" in self._preset.lesion_families:
            own = kidney_features(image, mask, label, region)
        notes = [f"{mask.labels[label].title}: {note}" for note in found.notes]
        return RegionFeatures(found.values, own, notes)

    def _add_phase(self, first: Volume, phase: str, lesions: Mapping[Part, Region]) -> None:
        from kitsview.imaging.radiomics.phases import phase_change

        def progress(_: float) -> None:
            self._progress(0.9)

        try:
            other, names = (
                self._case.read_image(phase, progress),
                (next(iter(self._case.images)), phase),
            )
            for part, lesion in lesions.items():
                known = self._case.movement(phase, part[0]) if self._case.movement else None
                self.regions[part].lesion.update(
                    phase_change(first, other, names, lesion, progress, known)
                )
        except InputError as error:
            self.fail(error)


def _regions(mask: Mask, parts: Sequence[Part]) -> Iterable[tuple[Part, Region]]:
    from kitsview.imaging.radiomics.lesion import largest_parts

    for label in dict.fromkeys(label for label, _ in parts):
        ranks = [rank for own, rank in parts if own == label]
        by_rank = [mask.region(label), *largest_parts(mask.region(label), max(ranks))]
        yield from (((label, rank), by_rank[rank]) for rank in ranks if rank < len(by_rank))


def _is_kidney(row: Mapping) -> bool:
    return Label(row["region"]).key == "kidney"
