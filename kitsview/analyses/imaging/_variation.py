"""One region's features under several settings, which both analyses of the pipeline tabulate."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Advanced, BaseParams, CaseChoice, PresetChoice
from kitsview.analyses.label_choice import choose_label
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.kept_features import SETTINGS_FIELD
from kitsview.core.columns import Column, Dictionary, count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.figures import Figure
from kitsview.core.result import Result

if TYPE_CHECKING:
    from kitsview.imaging.radiomics.preset import Preset

STEADY_PERCENT = 10
_DRAWN = ("stat_var", "ih_entropy", "cm_contrast", "cm_inv_diff_mom", "rlm_lre")
_MOST_DRAWN = 4
_COLUMNS: Dictionary = {
    "feature": Column("Tag", kind="text"),
    "name": Column("Feature", kind="text"),
    "lowest": Column("Lowest"),
    "highest": Column("Highest"),
    "spread_percent": Column(
        "Spread",
        "%",
        decimals=1,
        description="Highest less lowest, over the mean absolute value, across all settings.",
    ),
    "voxels": Column("Voxels"),
    "grey_levels": Column("Grey levels", description="How many of the bins hold a voxel."),
}


class RegionParams(BaseParams):
    case: Annotated[str, CaseChoice()] = Field(title="Case", description="Whose scan to use.")
    label: int | None = Field(
        None, title="Label", description="By default the tumour, or the only label.", ge=1
    )
    preset: Annotated[str, PresetChoice(), Advanced()] = Field(
        "CT", title="Preset", description="A name or a file: the settings that stay fixed."
    )
    features: Annotated[list[str] | None, Advanced()] = Field(
        None, title="Features to draw", description="IBSI tags, such as ih_entropy.", max_length=8
    )


@dataclass(frozen=True)
class Variation:
    subject: str
    presets: Sequence["Preset"]
    values: pd.DataFrame
    """One row per variant: what names it, and then the features."""
    features: Dictionary
    drawn: list[str]
    notes: list[str]

    def spread(self, *within: str) -> pd.Series:
        """In per cent. Given fields to hold fixed, the median over their groups."""
        groups = [own for _, own in self.values.groupby(list(within))] if within else [self.values]
        tables = [group[list(self.features)] for group in groups]
        sizes = [table.abs().mean().replace(0, np.inf) for table in tables]
        spreads = [(t.max() - t.min()) / size for t, size in zip(tables, sizes, strict=True)]
        return 100 * pd.DataFrame(spreads).dropna(axis="columns", how="all").median()

    def result(
        self,
        varied: str,
        columns: Dictionary,
        spreads: Mapping[str, pd.Series],
        figures: list[Figure],
    ) -> Result:
        from kitsview.cohort.feature_tables import SETTINGS_COLUMNS, settings_table

        table = self.values[list(self.features)]
        overall = self.spread()
        names = pd.Series({tag: entry.title for tag, entry in self.features.items()})
        ends = {"lowest": table.min(), "highest": table.max()}
        sensitivity = pd.DataFrame({"spread_percent": overall, "name": names, **spreads, **ends})
        sensitivity = sensitivity.sort_values("spread_percent", ascending=False, kind="stable")
        summary = (
            f"{self.subject}, across {len(table)} {varied}: the median feature spreads over "
            f"{overall.median():.0f}% of its mean, and {(overall < STEADY_PERCENT).sum()} of "
            f"{count_of(len(overall), 'feature')} stay within {STEADY_PERCENT}%."
        )
        tables = {
            "sensitivity": sensitivity.assign(feature=sensitivity.index).reset_index(drop=True),
            "values": self.values,
            "settings": settings_table(*self.presets),
        }
        notes = [
            *self.notes,
            "This is one region. A feature that moves with the settings may still rank patients "
            "alike, but its values cannot be compared between pipelines.",
        ]
        described = {**self.features, **SETTINGS_COLUMNS, **_COLUMNS, **columns}
        return Result(summary, tables, described, figures, notes)


def vary(
    cohort: Cohort,
    params: RegionParams,
    variants: Sequence[tuple[dict[str, Any], dict[str, Any]]],
    families: Sequence[str],
    context: Context,
) -> Variation:
    """A variant is the fields that name it, and its changes to the preset."""
    from kitsview.cohort.presets import find_preset
    from kitsview.imaging.matching import check_fit, resample
    from kitsview.imaging.radiomics.dictionary import feature_dictionary
    from kitsview.imaging.radiomics.extraction import extract_prepared
    from kitsview.imaging.radiomics.lesion import largest_parts
    from kitsview.imaging.radiomics.preparation import prepare

    base, notes = find_preset(params.preset)
    base = base.changed(families=families)
    presets = [base.changed(**changes) for _, changes in variants]
    features = feature_dictionary(base.settings)
    drawn = _drawn(params.features, features)
    case = cohort[params.case]
    mask = case.read_mask()
    label = choose_label(mask, params.label)
    image = case.read_image(progress=context.report)
    notes += [*mask.notes, *image.notes, *check_fit(mask, image.grid)]
    (part,) = largest_parts(mask.regions[label], 1)
    if part.voxels < mask.regions[label].voxels:
        notes.append("The label has several parts, of which the largest is used.")
    region = resample(part, image.grid)

    def measure(preset: "Preset") -> tuple[dict[str, Any], tuple[str, ...]]:
        prepared = prepare(image, region, preset.settings)
        found = extract_prepared(prepared)
        sizes = {
            "voxels": len(prepared.values),
            "grey_levels": np.count_nonzero(prepared.histogram) if len(prepared.values) else 0,
        }
        return {SETTINGS_FIELD: preset.id, **sizes, **found.values}, found.notes

    outcomes = context.map(measure, presets, "Extracting features")
    values = pd.DataFrame([n | row for (n, _), (row, _) in zip(variants, outcomes, strict=True)])
    notes += [f"In some settings: {note}" for _, own in outcomes for note in own]
    if values[list(features)].isna().all(axis=None):
        raise InputError("The region has no features in any setting.", " ".join(notes[-1:]))
    subject = f"{mask.labels[label].title} of {case.id}"
    return Variation(subject, presets, values, features, drawn, notes)


def _drawn(asked: list[str] | None, features: Dictionary) -> list[str]:
    """A tag may leave out its aggregation."""

    def find(name: str) -> str | None:
        aggregated = (f"{name}_2", f"{name}_3")
        return next((t for t in features if t == name or t.startswith(aggregated)), None)

    for name in asked or ():
        if not find(name):
            close = difflib.get_close_matches(name, features, 1) or ["ih_entropy"]
            raise InputError(f"This analysis has no feature “{name}”.", f"Try {close[0]}.")
    tags = [tag for name in asked or _DRAWN if (tag := find(name))]
    return list(dict.fromkeys(tags if asked else tags[:_MOST_DRAWN]))
