"""Which features survive another reader's contour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contour._redrawing import ChangedLabel, RandomError, redrawing_notes
from kitsview.analyses.contour._subject import Seed
from kitsview.analyses.contract import (
    Advanced,
    Analysis,
    BaseParams,
    KeptName,
    Live,
    Offered,
    PresetChoice,
)
from kitsview.analyses.feature_choice import NOT_A_SHAPE, some_of
from kitsview.analyses.shown import shown_choice
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.editing import keep_feature_set
from kitsview.cohort.perturbed import (
    DICE,
    Perturbed,
    Redrawing,
    Scenario,
    columns_of,
    label_to_perturb,
    perturb_cohort,
)
from kitsview.cohort.saved import FeatureSet
from kitsview.core.columns import Column, Dictionary, count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Band, Figure, Intervals, Line, Mark, Panel, Points, Rule
from kitsview.core.result import Result
from kitsview.imaging.perturbing.disagreement import MAX_OFFSET_MM, RANDOM_MM
from kitsview.stats.collinearity import is_constant
from kitsview.stats.method_agreement import intraclass

if TYPE_CHECKING:
    from kitsview.imaging.radiomics.preset import Preset

_LEAST_PATIENTS = 3
_MOST_NAMED = 20
_ICC = "ICC of absolute agreement"


class Params(BaseParams):
    features: Literal["shape", "radiomics"] | None = Field(
        None,
        title="Features",
        description="By default shape, and any radiomics that was extracted.",
    )
    random: RandomError = RANDOM_MM
    bias: float = Field(
        0.0,
        title="Readers’ bias (mm)",
        description="The readers’ habits then range from this far inside to this far outside.",
        ge=0,
        le=MAX_OFFSET_MM,
    )
    draws: int = Field(
        10, title="Readers", description="How often each contour is redrawn.", ge=2, le=200
    )
    least_icc: Annotated[float, Live(0.5, 1.0)] = Field(
        0.9,
        title="Stable from",
        description="A feature is stable if the lower 95% bound of its ICC reaches this.",
        ge=0,
        le=1,
    )
    feature: Annotated[str | None, Live(), Offered()] = Field(
        None, title="Feature shown", description="Patient by patient; else the least stable."
    )
    save_as: Annotated[str | None, KeptName()] = Field(
        None,
        title="Save the stable features as",
        description="A name, such as stable. A model then takes @stable among its predictors.",
    )
    preset: Annotated[str | None, PresetChoice(), Advanced()] = Field(
        None, title="Preset", description="Of radiomics. By default the cohort’s own, or CT."
    )
    label: Annotated[ChangedLabel, Advanced()] = None
    seed: Seed = 0


@dataclass(frozen=True)
class _Ranked:
    perturbed: Perturbed
    table: pd.DataFrame
    entries: Dictionary
    notes: Sequence[str]


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    value, label = label_to_perturb(cohort, params.label, context)
    preset, notes = _preset(cohort, params)
    biases = np.linspace(-params.bias, params.bias, params.draws).tolist()
    scenarios = [Scenario(bias + 0.0, params.random, draw) for draw, bias in enumerate(biases, 1)]
    redrawing = Redrawing(value, scenarios, params.seed, bool(preset), preset, (value,))
    perturbed = perturb_cohort(cohort, redrawing, context)
    entries = {
        name: perturbed.entries[name]
        for name in columns_of(cohort, label.key, perturbed.names)
        if not NOT_A_SHAPE.search(name)
    }
    rows = [row for name in entries if (row := _agreement(name, perturbed.column(name)))]
    if not rows:
        cause = f"No feature of “{label.title}” varies among at least {_LEAST_PATIENTS} patients."
        raise InputError(cause, "Select more patients that have this label.")
    table = pd.DataFrame(rows).sort_values("icc", ascending=False, kind="stable", ignore_index=True)
    if lacking := [own for name, own in entries.items() if name not in set(table["feature"])]:
        notes.append(f"Not ranked, being constant or known in too few: {some_of(lacking)}.")
    notes += [
        *redrawing_notes(perturbed, params.random),
        "The ICC compares contour error with the differences between these patients, so a cohort "
        "of more alike tumours would give lower values. No outcome is used.",
    ]
    result = _present(_Ranked(perturbed, table, entries, notes), params)
    if params.save_as:
        result.notes.append(_save(cohort, params, result, preset, value, context))
        result.artefacts["kept"] = params.save_as
    return result


def restate(earlier: Result, cohort: Cohort, params: Params, context: Context) -> Result:
    return _present(earlier.artefacts["ranked"], params)


def _preset(cohort: Cohort, params: Params) -> "tuple[Preset | None, list[str]]":
    from kitsview.cohort.presets import find_preset

    kept = cohort.features.preset
    if params.features == "shape" or not (params.features or params.preset or kept):
        return None, []
    preset, notes = (kept, []) if kept and not params.preset else find_preset(params.preset)
    if params.save_as and kept and kept.id != preset.id:
        cause = "The cohort’s radiomic columns were made with other settings than this preset’s."
        raise InputError(cause, "Leave “Preset” empty, or extract them again with it.")
    if blind := sum(not case.images for case in cohort):
        notes = [*notes, f"With no image, {count_of(blind, 'case')} gave only the mask’s features."]
    return preset, list(notes)


def _agreement(name: str, values: np.ndarray) -> dict[str, object] | None:
    """Over the patients who have the feature under every reader."""
    values = values[:, np.isfinite(values).all(axis=0)]
    if values.shape[1] < _LEAST_PATIENTS or is_constant(values.reshape(-1, 1))[0]:
        return None
    icc = intraclass(*values)[0]
    return {
        "feature": name,
        "icc": icc.estimate,
        "lower": icc.lower,
        "upper": icc.upper,
        "within_sd": np.sqrt(values.var(axis=0, ddof=1).mean()),
        "patients": values.shape[1],
    }


def _save(
    cohort: Cohort,
    params: Params,
    result: Result,
    preset: "Preset | None",
    label: int,
    context: Context,
) -> str:
    name, table = (params.save_as or "").removeprefix("@"), result.tables["features"]
    if not (stable := tuple(table.loc[table["stable"], "feature"])):
        return f"No feature is stable, so nothing was saved as @{name}."
    if preset and not cohort.features.preset:
        cohort.features.extract(cohort, preset, context, (label,))
    how = f"ICC of at least {params.least_icc:g} under contour error of {params.random:g} mm"
    keep_feature_set(cohort, name, FeatureSet(stable, how, preset.id if preset else ""))
    return f"Saved {count_of(len(stable), 'feature')}. Name @{name} among a model’s predictors."


def _present(ranked: _Ranked, params: Params) -> Result:
    table = ranked.table.copy()
    table.insert(4, "stable", table["lower"] >= params.least_icc)
    titles = {name: ranked.entries[name].label for name in table["feature"]}
    shown, unknown = shown_choice(params.feature, titles, table["feature"].iloc[-1])
    perturbed, last = ranked.perturbed, table.iloc[-1]
    return Result(
        f"{table['stable'].sum():,} of {count_of(len(table), 'feature')} are stable in "
        f"{count_of(len(perturbed.cases), 'patient')}, with an ICC of at least "
        f"{params.least_icc:g} at its lower bound, over {len(perturbed.values)} redrawings with a "
        f"mean Dice of {perturbed.column(DICE).mean():.2f}. The least stable is "
        f"“{titles[last['feature']]}”, at {last['icc']:.3f}.",
        {"features": table},
        {
            **COMMON_COLUMNS,
            "feature": Column("Feature", levels=titles),
            "icc": Column("ICC", decimals=3, description="Of absolute agreement, for one reader."),
            "stable": Column("Stable"),
            "within_sd": Column("SD within a patient", description="In the feature’s own unit."),
        },
        [_ranking(table, titles, params.least_icc), _readers(perturbed, shown)],
        [*unknown, *ranked.notes],
        {"ranked": ranked, "offers": {"feature": titles}},
    )


def _ranking(table: pd.DataFrame, titles: dict[str, str], least: float) -> Figure:
    icc, lower, upper = table[["icc", "lower", "upper"]].to_numpy().T
    places, rule = np.arange(len(table), dtype=float), Rule(series=1, sets="least_icc")
    if len(table) <= _MOST_NAMED:
        names = Axis(
            limits=(0.5 - len(table), 0.5), ticks=dict(zip(-places, titles.values(), strict=True))
        )
        panel = Panel(
            Axis(_ICC), names, [Intervals(-places, icc, lower, upper), replace(rule, x=least)]
        )
    else:
        marks: list[Mark] = [
            Band(places + 1, lower, upper),
            Line(places + 1, icc),
            replace(rule, y=least),
        ]
        panel = Panel(Axis("Features, from the most stable", whole=True), Axis(_ICC), marks)
    return Figure("icc", "Stability of each feature; drag the line", [panel])


def _readers(perturbed: Perturbed, name: str) -> Figure:
    values, entry = perturbed.column(name), perturbed.entries[name]
    known = np.isfinite(values).all(axis=0)
    values, cases = values[:, known], perturbed.cases[known].tolist()
    x = np.broadcast_to(values.mean(axis=0), values.shape)
    points = Points(x.ravel(), (values - x).ravel(), cases * len(values))
    unit = f" ({entry.unit})" if entry.unit else ""
    panel = Panel(
        Axis(f"Patient’s mean{unit}"),
        Axis(f"Reader less mean{unit}"),
        [Rule(y=0, series=None), points],
    )
    return Figure("readers", f"{entry.label}, under each reader", [panel])


ANALYSIS = Analysis(
    title="Feature robustness",
    summary="Rank features by their ICC under contour error, and keep the stable ones as a set",
    params=Params,
    run=run,
    restate=restate,
    reads_images=True,
    preset=lambda demo: {"draws": 3},
)
