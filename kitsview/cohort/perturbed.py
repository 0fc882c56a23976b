"""The cohort's measurements as they would be had its contours been drawn otherwise."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kitsview.cohort import feature_cache
from kitsview.cohort.case import Case
from kitsview.cohort.case_work import map_cases
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.identity import digest
from kitsview.cohort.redrawn import families_for, redrawn_cohort
from kitsview.cohort.remembering import keep, recall
from kitsview.cohort.roughness import ROUGH_FIELDS, Smoothing
from kitsview.core.columns import Column, Dictionary
from kitsview.core.context import Context, Progress, Within
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.portable import Errand
from kitsview.imaging.labels import Label
from kitsview.imaging.mask import Mask

if TYPE_CHECKING:
    from kitsview.imaging.radiomics.preset import Preset

DICE = "perturbed_dice"
_Measured = dict[str, tuple[str, str, list[float]]]
"""By column: its label, its unit, and its value in each scenario."""
_Outcome = _Measured | InputError
_NOT_MEASURES = ("slice_spacing_mm", "pixel_size_mm")


@dataclass(frozen=True)
class Scenario:
    bias_mm: float = 0.0
    random_mm: float = 0.0
    draw: int = 0


@dataclass(frozen=True)
class Redrawing:
    """What is changed, and how much is measured again."""

    label: int
    scenarios: Sequence[Scenario]
    seed: int = 0
    neighbours: bool = False
    """The other labels follow, and are measured too. Radiomics needs this."""
    preset: "Preset | None" = None
    labels: tuple[int, ...] = ()
    """Those that get radiomic features."""


@dataclass(frozen=True)
class Perturbed:
    cases: pd.Index
    names: list[str]
    """Of the cohort's columns, and DICE: the changed label against the original."""
    values: np.ndarray
    """Scenarios × cases × names."""
    entries: Dictionary
    failures: Mapping[str, InputError]

    def table(self, scenario: int) -> pd.DataFrame:
        return pd.DataFrame(self.values[scenario], self.cases, self.names)

    def column(self, name: str) -> np.ndarray:
        """Scenarios × cases."""
        return self.values[:, :, self.names.index(name)]


def label_to_perturb(cohort: Cohort, wanted: int | None, context: Context) -> tuple[int, Label]:
    """The one that is named, else the tumour, else the only one."""
    rows = cohort.measure(context).labels
    names = dict(zip(rows["label"].tolist(), map(Label, rows["region"]), strict=True))
    tumours = [value for value, label in names.items() if label.key == "tumor"]
    usual = tumours or (list(names) if len(names) == 1 else [None])
    if (value := wanted or usual[0]) not in names:
        if not names:
            raise InputError(f"No mask of {cohort.name} has a label.", "Open masks that have one.")
        cause = f"No mask has label {wanted}." if wanted else "No label is named as the tumour."
        raise ChoiceNeededError(cause, "label", [*map(str, sorted(names))])
    return value, names[value]


def shape_columns(cohort: Cohort, context: Context) -> list[str]:
    """The numbers that the masks give, as the cohort's table names them."""
    numbers = cohort.measure(context).cases.select_dtypes("number")
    return [_as_joined(cohort, name) for name in numbers if name not in _NOT_MEASURES]


def radiomic_columns(cohort: Cohort) -> list[str]:
    entries = cohort.features.dictionary
    return [_as_joined(cohort, n) for n, own in entries.items() if own.kind in (None, "number")]


def columns_of(cohort: Cohort, key: str, names: Iterable[str]) -> list[str]:
    """Those of one label. `tumor_thrombus_volume_cm3` is not the tumour's."""
    longer = tuple(f"{other}_" for other in _keys(cohort) if other.startswith(f"{key}_"))
    return [name for name in names if name.startswith(f"{key}_") and not name.startswith(longer)]


def preset_for(cohort: Cohort, names: Sequence[str]) -> "Preset | None":
    """The cohort's own, with only the families that give these radiomic columns."""
    tags = [
        name.removeprefix(f"{key}_").removesuffix("_measured")
        for key in _keys(cohort)
        for name in columns_of(cohort, key, names)
    ]
    return families_for(tags, preset) if tags and (preset := cohort.features.preset) else None


def perturb_cohort(cohort: Cohort, redrawing: Redrawing, context: Context) -> Perturbed:
    """Each mask and image is read once. Each case is cached as it ends, so a stopped run resumes.

    A case that lacks the label is left out.
    """
    by_case = cohort.measure(context).by_case
    cases = [
        cohort[case]
        for case, shapes in by_case.items()
        if any(row["label"] == redrawing.label for row in shapes.labels)
    ]
    # The record only decides how the columns are named, so none of its values is sent.
    blank = Cohort(cohort.name, cohort.record.iloc[:0].copy(), cohort.id_column)
    work = partial(_try_measuring, replace(blank, dictionary=cohort.dictionary), redrawing)
    plan = partial(_plan, cohort, redrawing)
    made: list[_Outcome] = map_cases(work, cases, context, "Redrawing contours", plan)
    outcomes = {case.id: own for case, own in zip(cases, made, strict=True)}
    failures = {case: own for case, own in outcomes.items() if isinstance(own, InputError)}
    found = {case: own for case, own in outcomes.items() if not isinstance(own, InputError)}
    if not found:
        raise next(iter(failures.values()))
    entries = {name: Column(*own[:2]) for each in found.values() for name, own in each.items()}
    absent = "", "", [np.nan] * len(redrawing.scenarios)
    values = np.array([[own.get(name, absent)[2] for name in entries] for own in found.values()])
    return Perturbed(pd.Index(found), list(entries), values.transpose(2, 0, 1), entries, failures)


def _keys(cohort: Cohort) -> set[str]:
    regions = cohort.measurements.labels["region"].unique() if cohort.measurements else ()
    return {Label(region).key for region in regions}


def _as_joined(cohort: Cohort, name: Any) -> str:
    return f"{name}_measured" if name in cohort.record else str(name)


def _plan(cohort: Cohort, redrawing: Redrawing, case: Case) -> _Outcome | Errand[_Outcome]:
    """Scenario by scenario, so that more draws, or another size of error, add only their own."""
    preset = redrawing.preset and redrawing.preset.to_document()
    settings = redrawing.label, redrawing.seed, redrawing.neighbours, redrawing.labels, preset
    stamp = feature_cache.stamp(case)
    entry = (
        case.shelf("redrawn"),
        (case.id, case.mask_place, settings),
        digest((stamp, list(cohort.record), ROUGH_FIELDS)),
    )
    known: Any = recall(*entry) if stamp else None
    titles, rows = known or (dict[str, Any](), dict[str, Any]())
    lacking = [own for own in redrawing.scenarios if str(own) not in rows]

    def gathered() -> _Measured:
        wanted = [rows[str(own)] for own in redrawing.scenarios]
        return {
            name: (label, unit, [row.get(name, np.nan) for row in wanted])
            for name, (label, unit) in titles.items()
        }

    def finish(found: _Outcome) -> _Outcome:
        if isinstance(found, InputError):
            return found
        titles.update({name: own[:2] for name, own in found.items()})
        for place, scenario in enumerate(lacking):
            rows[str(scenario)] = {name: own[2][place] for name, own in found.items()}
        if stamp:
            keep(*entry, (titles, rows))
        return gathered()

    return Errand((case, lacking), finish) if lacking else gathered()


def _try_measuring(
    blank: Cohort, redrawing: Redrawing, order: tuple[Case, list[Scenario]], progress: Progress
) -> _Outcome:
    case, scenarios = order
    record = pd.DataFrame({blank.id_column: [case.id]}).reindex(columns=blank.record.columns)
    alone = replace(blank, record=record, cases={case.id: case})
    try:
        return _measure(alone, case, replace(redrawing, scenarios=scenarios), Within(progress))
    except InputError as error:
        return error.with_traceback(None)


def _measure(cohort: Cohort, case: Case, redrawing: Redrawing, context: Context) -> _Measured:
    from kitsview.imaging.agreement import Agreement
    from kitsview.imaging.perturbing.contour import CUT_SIGMAS, Contour
    from kitsview.imaging.perturbing.masks import draw_seed, perturbed_mask

    whole, label, scenarios = case.read_mask(), redrawing.label, redrawing.scenarios
    region, contour = whole.regions[label], Contour.of(whole.regions[label])
    reaches = [
        own.bias_mm + way * CUT_SIGMAS * own.random_mm for own in scenarios for way in (-1, 1)
    ]
    contour.shell(min(*reaches, 0), max(*reaches, 0), lambda _: context.report(0.0))
    dices = []

    def changed(bias_mm: float, random_mm: float = 0.0, draw: int = 0) -> Mask:
        error = bias_mm, random_mm, draw_seed(redrawing.seed, case.id, draw)
        if redrawing.neighbours:
            return perturbed_mask(whole, label, *error)
        moved = contour.moved(*error)
        return replace(whole, regions={label: moved} if moved.voxels else {})

    def redraw(scenario: Scenario) -> Mask:
        mask = changed(scenario.bias_mm, scenario.random_mm, scenario.draw)
        dices.append(Agreement(region, mask.region(label)).dice)
        return mask

    # The mask as drawn comes first, so that its columns exist even if the label always vanishes.
    every = Scenario(), *scenarios
    masks = [partial(redraw, own) for own in every]
    smoothing = Smoothing.of(whole.grid, changed, [(own.bias_mm, own.random_mm) for own in every])
    preset, labels = redrawing.preset, redrawing.labels
    redrawn = redrawn_cohort(cohort, case.id, masks, context, preset, labels, smoothing)
    names = [*shape_columns(redrawn, context), *radiomic_columns(redrawn)]
    values = redrawn.known_table()[names].to_numpy(float, na_value=np.nan)[1:]
    entries = map(redrawn.column, names)
    columns = zip(names, entries, values.T.tolist(), strict=True)
    measured = {name: (entry.label, entry.unit, own) for name, entry, own in columns}
    return measured | {DICE: ("Dice", "", dices[1:])}
