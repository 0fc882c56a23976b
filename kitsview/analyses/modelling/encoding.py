"""Reads a fitted model's inputs from any cohort, and says where they differ from its training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kitsview.analyses.feature_choice import some_of
from kitsview.analyses.modelling.coding import UNSEEN, as_matrix
from kitsview.analyses.modelling.task import Input
from kitsview.analyses.modelling.withheld import with_withheld_at_cap, withheld_notes
from kitsview.analyses.wording import listed, listed_in_part
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.cohort.kept_features import SETTINGS_FIELD, KeptFeatures
from kitsview.cohort.tables.naming import words_of
from kitsview.core.columns import Column, count_of, format_number, level_text
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.stats.bsgc.pairs import PixelPairs
from kitsview.stats.learning.validation import NEW

if TYPE_CHECKING:
    from kitsview.analyses.modelling.model import Model

_MOST_NAMED = 6
_LEAST_TO_COMPARE = 5


@dataclass(frozen=True)
class Encoded:
    """Of every row of a cohort."""

    cases: np.ndarray
    x: np.ndarray
    notes: tuple[str, ...]
    other_scales: tuple[str, ...]
    """A sentence for each input whose values look as if they were in another unit."""
    regions: Sequence[PixelPairs | None] | None = None
    """For BSGC, the pixels behind each row's cells."""


def radiomics_of(cohort: Cohort, inputs: Sequence[Input]) -> dict[str, Any]:
    """The settings behind these inputs: a whole preset, or just the id that an export carries."""
    if any(own.name.removesuffix("_measured") in cohort.features.dictionary for own in inputs):
        return cohort.features.identity()
    return {"id": ids[0]} if len(ids := _settings_ids(cohort)) == 1 else {}


def encode_cohort(model: "Model", cohort: Cohort, context: Context, by_id: bool = True) -> Encoded:
    """`by_id` is as in `Register.folds_of`, since BSGC's cells depend on a row's fold."""
    from kitsview.analyses.modelling.model import TextureModel

    if not isinstance(model, TextureModel):
        return _encode_columns(model, cohort, context)
    from kitsview.analyses.modelling.texture_reading import read_regions

    regions, notes = read_regions(model, cohort, context)
    cells, reference = model.cells, model.reference
    rest = replace(model, inputs=model.inputs[cells:], reference=reference[:, cells:])
    found = _encode_columns(rest, cohort, context)
    x = model.recut(np.pad(found.x, ((0, 0), (cells, 0))), regions, NEW)
    x = model.recut(x, regions, model.register.folds_of(cohort, x, by_id)[0])
    return replace(found, x=x, notes=(*notes, *found.notes), regions=regions)


def _encode_columns(model: "Model", cohort: Cohort, context: Context) -> Encoded:
    cohort, notes = _with_features(with_withheld_at_cap(cohort), model, context)
    names = _own_names(cohort, model, context)
    present = [own for own in model.inputs if own.name in names]
    table = cohort.rows(list(names.values()), context)
    for own in present:
        check_meaning(own, table[names[own.name]], cohort.column(names[own.name]), cohort.name)
    x = np.full((len(table), len(model.inputs)), np.nan)
    x[:, [own.name in names for own in model.inputs]] = as_matrix(
        table[list(names.values())], [own.column for own in present]
    )
    if renamed := [f"{new} as {old}" for old, new in names.items() if old != new]:
        notes.append(f"Read {_some(renamed)}.")
    notes += withheld_notes(cohort, names.values())
    other_scales: list[str] = []
    for own, values, usual in zip(model.inputs, x.T, model.reference.T, strict=True):
        if own.column.kind != "number" and (unseen := values == UNSEEN).any():
            notes.append(_unseen_note(own, table[names[own.name]][unseen]))
        elif own.column.kind == "number" and (sentence := _other_scale(own, values, usual)):
            is_declared = own.column.unit and cohort.column(names[own.name]).unit
            (notes if is_declared else other_scales).append(sentence)
    if (gaps := np.isnan(x)).any():
        holed = [model.inputs[place].column for place in np.flatnonzero(gaps.any(axis=0))]
        notes.append(
            f"Missing values in {count_of(gaps.any(axis=1).sum(), 'row')} were handled as in "
            f"training: {some_of(holed)}."
        )
    return Encoded(table.index.to_numpy(object), x, tuple(notes), tuple(other_scales))


def _with_features(cohort: Cohort, model: "Model", context: Context) -> tuple[Cohort, list[str]]:
    """With radiomic columns made by the model's settings. The cohort's own stay as they are."""
    if not (wanted := model.radiomics.get("id")):
        return cohort, []
    if all(own.name in cohort.record for own in model.inputs):
        if (ids := _settings_ids(cohort)) and ids != [wanted]:
            raise InputError(
                f"The model’s features were extracted with settings {wanted}, but those of "
                f"{cohort.name} with {listed(ids)}.",
                "Apply it to the cohort’s images, or extract again with the model’s preset.",
            )
        unknown = f"The table names no radiomics settings. The model holds only for {wanted}."
        return cohort, [] if ids else [unknown]
    if "settings" not in model.radiomics or not cohort.has_masks:
        return cohort, []
    cohort.measure(context)
    kept = cohort.features
    if kept.preset and kept.preset.id == wanted and _has_families(kept.identity(), model.radiomics):
        return cohort, []
    from kitsview.imaging.radiomics.preset import Preset

    preset = Preset.from_document(dict(model.radiomics))
    cohort = replace(cohort, features=KeptFeatures(), origin="")
    cohort.features.extract(cohort, preset, context)
    return cohort, [f"Features were extracted with the model’s settings: {preset.in_words()}."]


def _has_families(kept: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    return all(
        set(wanted["settings"].get(key) or ()) <= set(kept["settings"].get(key) or ())
        for key in ("families", "aggregations")
    )


def _settings_ids(cohort: Cohort) -> list[str]:
    found = cohort.record.get(SETTINGS_FIELD)
    return [] if found is None else sorted(map(str, found.dropna().unique()))


def _own_names(cohort: Cohort, model: "Model", context: Context) -> dict[str, str]:
    """The cohort's column for each input: of that name, or the one that is called the same."""
    if cohort.has_masks and any(own.name not in cohort.record for own in model.inputs):
        cohort.refresh_features(context)
    columns = cohort.known_table().columns
    names = {own.name: own.name for own in model.inputs if own.name in columns}
    if absent := [own for own in model.inputs if own.name not in names]:
        called: dict[tuple[str, ...], set[str]] = {}
        for name in columns.difference(list(names)):
            for text in (name, cohort.column(name).label):
                called.setdefault(tuple(words_of(text)), set()).add(name)
        for own in absent:
            texts = own.name, own.column.label
            alike = set().union(*(called.get(tuple(words_of(text)), ()) for text in texts))
            if len(alike) == 1 and not alike & set(names.values()):
                (names[own.name],) = alike
    missing = [own for own in model.inputs if own.name not in names]
    imaging = [own for own in model.inputs if own.block == "imaging"]
    if missing and not (missing == imaging and len(model.pipelines.final.parts) > 1):
        unnamed = cohort.has_masks and any(own.name.startswith("tumor_") for own in missing)
        raise InputError(
            f"{cohort.name} lacks {count_of(len(missing), 'column')} that the model needs: "
            f"{_some([own.column.label for own in missing])}.",
            "Match them with its own (Predict > Match the model’s inputs), or derive them."
            + " To measure a tumour, name it (Cohort > Name the structures)." * unnamed,
        )
    return {own.name: names[own.name] for own in model.inputs if own.name in names}


def check_meaning(own: Input, values: pd.Series, column: Column, cohort: str) -> None:
    label, known = f"“{own.column.label}”", values.dropna()
    if own.column.kind != "number":
        codes = as_matrix(known.to_frame(), [own.column])
        if len(codes) > 1 and own.block != "batch" and (codes == UNSEEN).mean() > 0.5:
            others = known[codes[:, 0] == UNSEEN].unique()
            raise InputError(
                f"In {cohort}, {label} has values such as {_some(list(map(level_text, others)))}.",
                f"Recode it as the model knows it: {', '.join(own.column.levels)}.",
            )
    elif len(known) and kind_of(values, Column("")) not in ("number", "boolean"):
        words = known[pd.to_numeric(known.astype(str), errors="coerce").isna().to_numpy()]
        if len(words):
            cause = f"{label} is “{words.iloc[0]}” for {words.index[0]}, which is no number."
            raise InputError(cause, "Correct it, or leave it empty.")
    elif own.column.unit and column.unit and _plain(own.column.unit) != _plain(column.unit):
        cause = f"The model takes {label} in {own.column.unit}, but {cohort} has {column.unit}."
        raise InputError(cause, "Convert the column, or correct its unit.")


def _plain(unit: str) -> list[str]:
    return words_of(unit.casefold().replace("²", "2").replace("³", "3").replace("^", ""))


def _unseen_note(own: Input, values: pd.Series) -> str:
    is_batch = own.block == "batch" and not own.preserved
    fate = "is not harmonised" if is_batch else "counts as the commonest"
    levels = _some([f"“{level_text(level)}”" for level in values.unique()])
    return (
        f"In {count_of(len(values), 'row')}, “{own.column.label}” has a level that the model "
        f"never saw: {levels}. Such a level {fate}."
    )


def _other_scale(own: Input, values: np.ndarray, usual: np.ndarray) -> str:
    """If three quarters of the values lie to one side of the training range."""
    values, usual = values[~np.isnan(values)], usual[~np.isnan(usual)]
    if len(values) < _LEAST_TO_COMPARE or not len(usual):
        return ""
    if max((values > usual.max()).mean(), (values < usual.min()).mean()) < 0.75:
        return ""
    low, high, middle = (format_number(n) for n in (usual.min(), usual.max(), np.median(values)))
    return f"“{own.column.title}” ran from about {low} to {high} in training, but is {middle} here."


def _some(words: Sequence[str]) -> str:
    return listed_in_part(words, _MOST_NAMED)
