"""How far several annotations of the same structures agree, and their consensus."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses import scoring
from kitsview.analyses.contour._annotations import Structure, has_annotations, read_structures
from kitsview.analyses.contour._matching import MaskSource, open_named, pair_cases, some_notes
from kitsview.analyses.contract import Advanced, Analysis, BaseParams, CohortChoice, Destination
from kitsview.cohort.case import Case
from kitsview.cohort.case_work import map_cases
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.inputs import protect_inputs
from kitsview.cohort.measuring import failure_table, name_cases
from kitsview.core.columns import Column, count_of, shipped_dictionary
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.figures import Axis, Figure, Panel, Points
from kitsview.core.result import Result
from kitsview.imaging import formats
from kitsview.imaging.labels import Label
from kitsview.imaging.mask import Mask
from kitsview.imaging.packed import PackedRegion, packed_mask, packed_region
from kitsview.imaging.region import Region

if TYPE_CHECKING:
    from kitsview.imaging.value_map import ValueMap

_METRICS = ("dice", "surface_dice", "hd95_mm", "hausdorff_mm", "assd_mm")
_COLORS = {
    "Drawn by a minority": "#ff5cd6",
    "Drawn by half": "#ffffff",
    "Drawn by a majority": "#39ff6a",
}


class Params(BaseParams):
    others: Annotated[list[MaskSource] | None, CohortChoice(masks=True)] = Field(
        None,
        title="Other readers’ masks",
        description="A folder for each, with masks named by case. "
        "By default, the annotations that each case already has.",
    )
    save_masks: Annotated[Path | None, Destination("Folder", ""), Advanced()] = Field(
        None, title="Save the consensus", description="A folder for one mask per case."
    )
    rule: Annotated[Literal["majority", "staple"], Advanced()] = Field(
        "majority", title="Consensus to save", description="By vote, or weighted by STAPLE."
    )
    tolerance: scoring.Tolerance = 1.0


@dataclass(frozen=True)
class _Findings:
    rows: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    disputed: dict[str, list[PackedRegion]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class _Reading(_Findings):
    """What one case adds to the result."""

    mask: Callable[[], Mask]
    notes: Sequence[str]


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    readers, notes = open_named(cohort, params.others or []), []
    others: dict[str, dict[str, Case]] = {case.id: {} for case in cohort if case.masks}
    for name, masks in readers.items():
        pairs, pairing = pair_cases(cohort, masks)
        notes += [f"{name}: {note}" for note in pairing]
        if absent := [case.id for case, partner in pairs if not partner]:
            notes.append(f"{name} has no mask of {name_cases(absent)}.")
        for case, partner in pairs:
            others[case.id] |= {name: partner} if partner else {}
    cases = [c for c, own in others.items() if (own if readers else has_annotations(cohort[c]))]
    orders = [(cohort[case], others[case]) for case in cases]
    settings = params.model_copy(update={"others": None})  # each order holds its own masks
    outcomes: list[_Reading | InputError] = map_cases(
        lambda own, _: _try_reading(own[0], own[1], settings), orders, context, "Comparing readers"
    )
    by_case = dict(zip(cases, outcomes, strict=True))
    failures = {case: own for case, own in by_case.items() if isinstance(own, InputError)}
    read = {case: own for case, own in by_case.items() if isinstance(own, _Reading) and own.rows}
    if not read:
        cause = f"No structure in {cohort.name} was drawn more than once."
        raise next(iter(failures.values()), ChoiceNeededError(cause, "others"))
    if once := [case for case in others if case not in read and case not in failures]:
        notes.append(f"Left out, having one annotation only: {name_cases(once)}.")
    notes += some_notes({case: [f"Left out. {error}"] for case, error in failures.items()})
    notes += some_notes({case: own.notes for case, own in read.items()})
    if params.save_masks:
        notes.append(_save(params.save_masks.expanduser(), read, cohort, readers, context))
    tables = {
        name: pd.DataFrame(row for own in read.values() for row in own.rows[name])
        for name in ("pairs", "consensus", "annotations")
    }
    tables = {"means": _means(tables["pairs"]), **tables}
    if (tables["consensus"]["annotations"] % 2 == 0).any():
        notes.append("A tied vote counts as outside, so an even number of readers draws small.")
    if (tables["consensus"]["annotations"] < 3).any():
        notes.append("Two annotations cannot tell STAPLE which of them is the better.")
    if failures:
        tables["failures"] = failure_table(failures)
    regions = {name: Label(name).title for name in tables["means"]["region"]}
    return Result(
        _summary(tables["means"], len(read)),
        tables,
        {
            **scoring.agreement_columns(),
            **shipped_dictionary("scores"),
            "region": Column("Region", levels=regions),
        },
        [_figure(tables["pairs"], tables["consensus"], metric) for metric in ("dice", "hd95_mm")],
        [*notes, "Open a case to see, in the viewer, the voxels on which its readers disagree."],
        {
            "masks": {case: own.mask for case, own in read.items()},
            "overlays": {case: partial(_overlay, own.disputed) for case, own in read.items()},
        },
    )


def _try_reading(case: Case, others: Mapping[str, Case], params: Params) -> _Reading | InputError:
    try:
        own, structures, notes = read_structures(case, others)
        found, agreed = _Findings(), dict[int, list[Region]]()
        for structure in structures:
            region = _add_structure(found, case.id, structure, params)
            agreed.setdefault(structure.label, []).append(region)
        return _Reading(**vars(found), mask=packed_mask(_consensus_mask(own, agreed)), notes=notes)
    except InputError as error:
        return error.with_traceback(None)


def _add_structure(found: _Findings, case: str, structure: Structure, params: Params) -> Region:
    """Returns its consensus."""
    from kitsview.imaging.agreement import Agreement
    from kitsview.imaging.bitmap import difference
    from kitsview.imaging.consensus import MOST_ANNOTATIONS, Votes

    def add(table: str, **fields: Any) -> None:
        key = {"case": case, "structure": structure.name, "region": structure.region}
        found.rows.setdefault(table, []).append(key | fields)

    drawn, count = structure.annotations, len(structure.annotations)
    if count > MOST_ANNOTATIONS:
        cause = f"{structure.name} has {count} annotations."
        raise InputError(cause, f"Give at most {MOST_ANNOTATIONS}.")
    for first, second in combinations(drawn, 2):
        agreement = Agreement(drawn[first], drawn[second], params.tolerance)
        add("pairs", annotation=first, other=second, **scoring.scores(agreement, _METRICS))
    votes = Votes([*drawn.values()])
    voxel_cm3 = votes.annotations[0].grid.voxel_volume / 1000
    staple, majority = votes.staple(), votes.majority()
    anyone, half, everyone = (votes.at_least(least) for least in (1, (count + 1) // 2, count))
    volumes = np.array([region.voxels for region in drawn.values()]) * voxel_cm3
    for place, name in enumerate(drawn):
        rates = {"sensitivity": staple.sensitivity[place], "specificity": staple.specificity[place]}
        add("annotations", annotation=name, volume_cm3=volumes[place], **rates)
    regions = {"majority": majority, "staple": staple.region, "unanimous": everyone, "any": anyone}
    add(
        "consensus",
        annotations=count,
        **{f"{name}_cm3": region.voxels * voxel_cm3 for name, region in regions.items()},
        volume_cv_percent=100 * volumes.std(ddof=1) / (volumes.mean() or np.nan),
    )
    nested = (anyone, half, majority, everyone)
    for name, outer, inner in zip(_COLORS, nested, nested[1:], strict=False):
        found.disputed.setdefault(name, []).append(packed_region(difference(outer, inner)))
    return regions[params.rule]


def _consensus_mask(own: Mask, agreed: Mapping[int, list[Region]]) -> Mask:
    """Where they overlap, the tumour wins, and otherwise the higher label."""
    from kitsview.imaging.bitmap import union

    mask = Mask(own.grid, {}, own.labels, own.path)
    regions = {**own.regions, **{label: union(*parts) for label, parts in agreed.items()}}
    for label in sorted(regions, key=lambda label: (own.labels[label].key == "tumor", label)):
        mask = mask.with_region(label, regions[label])
    return mask


def _overlay(disputed: Mapping[str, list[PackedRegion]]) -> "ValueMap":
    from kitsview.imaging.bitmap import union
    from kitsview.imaging.value_map import ValueMap

    parts = {
        name: (union(*(own() for own in regions)), _COLORS[name])
        for name, regions in disputed.items()
    }
    present = {name: part for name, part in parts.items() if part[0].voxels}
    return ValueMap.of_regions("Disagreement", present or parts)


def _save(
    folder: Path,
    read: Mapping[str, _Reading],
    cohort: Cohort,
    readers: Mapping[str, Cohort],
    context: Context,
) -> str:
    paths = {case: folder / f"{Path(case).name}.nii.gz" for case in read}
    for path in paths.values():
        protect_inputs(path, cohort, *readers.values())
    context.map(lambda case: formats.write_mask(read[case].mask(), paths[case]), [*read], "Saving")
    return f"Saved {count_of(len(paths), 'consensus mask')} in {folder}."


def _means(pairs: pd.DataFrame) -> pd.DataFrame:
    """Over each structure's pairs first, so that every structure counts alike."""
    each = pairs.groupby(["region", "case", "structure"], sort=False)[list(_METRICS)].mean()
    by_region = each.groupby("region", sort=False)
    return by_region.size().to_frame("structures").join(by_region.mean()).reset_index()


def _summary(means: pd.DataFrame, cases: int) -> str:
    rows = means.to_dict("records")
    lead = next((row for row in rows if Label(row["region"]).key == "tumor"), rows[0])
    distance = f" and HD95 of {lead['hd95_mm']:.2f} mm" if pd.notna(lead["hd95_mm"]) else ""
    return (
        f"In {count_of(cases, 'case')}, two annotations of “{Label(lead['region']).title}” have a "
        f"mean Dice of {lead['dice']:.3f}{distance} ({count_of(lead['structures'], 'structure')})."
    )


def _figure(pairs: pd.DataFrame, consensus: pd.DataFrame, metric: str) -> Figure:
    column = scoring.agreement_columns()[metric]
    marks = [
        Points(
            own["any_cm3"].to_numpy(),
            own[metric].to_numpy(),
            own["case"].tolist(),
            name=Label(str(region)).title,
            series=place,
        )
        for place, (region, own) in enumerate(pairs.merge(consensus).groupby("region", sort=False))
    ]
    panel = Panel(Axis("Volume drawn by any (cm³)", log=True), Axis(column.title), marks)
    return Figure(metric, f"{column.label} of each pair of annotations", [panel])


ANALYSIS = Analysis(
    title="Readers’ agreement and consensus",
    summary="Pairwise agreement of several annotations, with majority and STAPLE consensus",
    params=Params,
    run=run,
    reads_images=True,
    preset=lambda demo: {"others": [demo, demo]},
)
