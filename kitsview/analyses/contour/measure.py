"""The size and shape of every label and lesion, and on request their radiomic features."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, model_serializer

from kitsview.analyses.contract import Advanced, Analysis, BaseParams, PresetChoice
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.measuring import Measurements, failure_table
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.core.wide_tables import wide_table

if TYPE_CHECKING:
    from kitsview.imaging.radiomics.preset import Preset

# Spelt out here, so that measuring shape imports nothing of radiomics.
Family = Literal[
    "morphology", "intensity", "local", "histogram", "ivh", "texture", "spatial", "kidney", "phases"
]
Aggregation = Literal["2D_avg", "2D_comb", "2_5D_avg", "2_5D_comb", "3D_avg", "3D_comb"]

_SETTINGS_BY_OPTION = {
    "bin_width": "bin_width",
    "bin_count": "bin_count",
    "lower_edge": "lower_edge",
    "ivh_bin_width": "ivh_bin_width",
    "resample": "resample_mm",
    "range": "range",
    "families": "families",
    "aggregation": "aggregations",
    "filter": "filter",
}


class Params(BaseParams):
    features: Literal["shape", "radiomics"] = Field(
        "shape",
        title="Features",
        description="Shape needs only the mask. The other options are for radiomics.",
    )
    preset: Annotated[str | None, PresetChoice()] = Field(
        None,
        title="Preset",
        description="A preset's name or file, or a pyradiomics parameter file. The default, CT, "
        "has 1 mm voxels and bins of 25 HU from -1000 HU. Other options outrank it.",
    )
    bin_width: Annotated[float | None, Advanced()] = Field(
        None, title="Bin width", description="Grey levels of this width.", gt=0
    )
    bin_count: Annotated[int | None, Advanced()] = Field(
        None, title="Bin count", description="So many levels over each region's range.", ge=1
    )
    lower_edge: Annotated[float | None, Advanced()] = Field(
        None, title="Lower bin edge", description="Lower values count in the first bin."
    )
    ivh_bin_width: Annotated[float | None, Advanced()] = Field(
        None, title="IVH bin width", description="For the intensity-volume histogram.", gt=0
    )
    resample: Annotated[float | None, Advanced()] = Field(
        None, title="Voxel size (mm)", description="0 keeps the grid.", ge=0
    )
    range: Annotated[tuple[float, float] | None, Advanced()] = Field(
        None,
        title="Range",
        description="LOW HIGH: keep only these intensities. Bins of fixed width start at LOW.",
    )
    families: Annotated[list[Family] | None, Advanced()] = Field(
        None, title="Families", description="By default, all but spatial."
    )
    aggregation: Annotated[list[Aggregation] | None, Advanced()] = Field(
        None, title="Aggregation", description="Of the texture matrices. By default, both 3D."
    )
    filter: Annotated[str | None, Advanced()] = Field(
        None,
        title="Filter",
        description="mean, log, laws, gabor, wavelet or simoncelli, as in log:sigma_mm=3.",
    )
    labels: Annotated[list[int] | None, Advanced()] = Field(
        None, title="Labels", description="Only these labels."
    )
    lesions: Annotated[int | None, Advanced()] = Field(
        None,
        title="Lesions",
        description="How many of a label's largest parts get features of their own. By default, "
        "10, except of the kidney, or of an unnamed label of 100 cm³ or more.",
        ge=0,
    )
    keep: bool = Field(
        False,
        title="Keep as cohort columns",
        description="The largest tumour's features become columns for every later analysis.",
    )

    def given(self) -> dict[str, Any]:
        """The radiomics options that are set."""
        values = {name: value for name, value in self if name != "features"}
        return {n: v for n, v in values.items() if v is not False and v not in (None, [])}

    def chosen_preset(self) -> "tuple[Preset, list[str]]":
        from kitsview.cohort.presets import find_preset

        preset, notes = find_preset(self.preset)
        given = self.given()
        changes = {own: given[name] for name, own in _SETTINGS_BY_OPTION.items() if name in given}
        return preset.changed(**changes), notes

    @model_serializer(mode="wrap")
    def _as_used(self, serialise: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        """A result's parameters hold the values that the preset gave."""
        if self.features == "shape":
            return {"features": self.features}
        preset = self.chosen_preset()[0]
        settings = preset.to_document()["settings"]
        used = {name: settings[own] for name, own in _SETTINGS_BY_OPTION.items()}
        used |= {"preset": self.preset or preset.name, "resample": used["resample"] or 0.0}
        if None in (used["range"] or ()):  # only a preset can leave an end open
            del used["range"]
        return serialise(self) | used


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    if params.features == "shape" and (given := params.given()):
        raise InputError(
            f"“{Params.model_fields[next(iter(given))].title}” is an option of radiomics.",
            'Add --features radiomics (features="radiomics" in Python), or leave it out.',
        )
    chosen = params.chosen_preset() if params.features == "radiomics" else None
    measured = cohort.measure_shapes(context)
    if not measured.by_case:
        none = InputError(f"{cohort.name} has no masks.", "Give a mask, or a folder that has some.")
        raise next(iter(measured.failures.values()), none)
    summary = f"Measured {count_of(len(measured.by_case), 'mask')}."
    if measured.failures:
        summary += f" {len(measured.failures)} could not be read."
    notes = [
        *measured.notes,
        "A label's maximum diameter is that of its largest lesion. The cases table describes "
        "kidneys whole and any other label by its largest lesion, with totals beside it.",
    ]
    result = Result(summary, {}, measured.dictionary, notes=notes)
    if chosen:
        result.notes += chosen[1]
        _add_radiomics(result, cohort, measured, params, chosen[0], context)
    else:
        result.tables = {name: wide_table(own) for name, own in measured.fields().items()}
        if measured.failures:
            result.tables["failures"] = failure_table(measured.failures)
    return result


def _add_radiomics(
    result: Result,
    cohort: Cohort,
    measured: Measurements,
    params: Params,
    preset: "Preset",
    context: Context,
) -> None:
    from kitsview.cohort import extraction, feature_tables

    present = {row["label"] for own in measured.by_case.values() for row in own.labels}
    if absent := [label for label in params.labels or () if label not in present]:
        remedy = f"The labels are: {', '.join(map(str, sorted(present))) or 'none'}."
        raise InputError(f"No mask has label {absent[0]}.", remedy)
    scope = extraction.Scope(tuple(params.labels or ()), params.lesions, columns=params.keep)
    by_case = extraction.extract_cases(list(cohort), measured, preset, scope, context)
    problems = extraction.problems_of(by_case)
    if problems and not any(own.regions for own in by_case.values()):
        raise next(iter(problems.values()))

    shapes = measured.fields(scope.labels)
    features: dict[str, Any] = {}
    for name in ("measurements", "lesions"):
        result.tables[name], own = feature_tables.beside(shapes[name], by_case, preset)
        features |= own
    result.tables["cases"], entries = feature_tables.beside_cases(
        shapes["cases"], by_case, preset, scope
    )
    result.tables["settings"] = feature_tables.settings_table(preset)
    result.columns = {**result.columns, **entries, **features, **feature_tables.SETTINGS_COLUMNS}
    result.provenance["radiomics"] = {"id": preset.id, **preset.to_document()}
    made = f"with {preset.in_words()}" if any(case.images for case in cohort) else "with no image"
    result.summary += f" {count_of(len(features), 'feature')}, {made}."
    result.notes += extraction.notes_of(by_case, scope)
    if any(row["components"] > 1 for own in by_case.values() for row in own.shapes.labels):
        result.notes.append(
            "IBSI's features of a label take all its parts together; the kidney and phase features "
            "are its largest lesion's. --lesions sets how many parts get features of their own."
        )
    if failures := {**measured.failures, **problems}:
        result.tables["failures"] = failure_table(failures)
    if problems:
        result.summary += f" Some are missing for {count_of(len(problems), 'case')}."
    if params.keep:
        cohort.features.keep(cohort, preset, scope.labels, by_case)
        result.notes.append(f"{len(entries) - 1:,} features are now columns of {cohort.name}.")


ANALYSIS = Analysis(
    title="Measure masks",
    summary="Volume, surface, diameter, shape and radiomic features of each label and lesion",
    params=Params,
    run=run,
    reads_images=True,
)
