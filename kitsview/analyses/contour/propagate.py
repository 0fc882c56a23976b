"""Repeat any analysis over perturbed contours, to see whether its conclusion survives them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contour import _propagation_report as report
from kitsview.analyses.contour._propagated import Propagated, Run, verdict
from kitsview.analyses.contour._redrawing import ChangedLabel, RandomError, redrawing_notes
from kitsview.analyses.contour._repeating import Repeater
from kitsview.analyses.contour._subject import Seed
from kitsview.analyses.contract import (
    Advanced,
    Analysis,
    BaseParams,
    ColumnChoice,
    LevelChoice,
    Live,
    Offered,
)
from kitsview.analyses.findings import CALL_NOUNS, CALLS_KEPT
from kitsview.analyses.modelling.model_choice import ModelParam
from kitsview.analyses.shown import shown_choice
from kitsview.analyses.steps import Step, StepParam
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.perturbed import DICE, Redrawing, Scenario, label_to_perturb, perturb_cohort
from kitsview.core.columns import Column, describe, level_text
from kitsview.core.context import Context, Stretch
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.result import Result
from kitsview.imaging.perturbing.disagreement import MAX_OFFSET_MM, RANDOM_MM

_BIAS_STEPS = np.array([1, 2, 4, 6, 9, 12]) / 12
_REDRAWING_SHARE = 0.6


class Params(BaseParams):
    of: StepParam = Field(
        None,
        title="Analysis",
        description="With its options, as in “cox --predictors tumor_volume_cm3”. "
        "By default, survival against the tumour’s volume.",
    )
    finding: Annotated[str | None, Live(), Offered()] = Field(
        None,
        title="Finding shown",
        description="By default, the first significant one that rests on the masks, if any is.",
    )
    random: RandomError = RANDOM_MM
    draws: int = Field(
        30, title="Draws", description="How many cohorts get random error.", ge=0, le=1000
    )
    bias: float = Field(
        3.0,
        title="Largest bias (mm)",
        description="Every contour is moved in and out, in steps, up to this.",
        gt=0,
        le=MAX_OFFSET_MM,
    )
    bias_by: Annotated[str | None, ColumnChoice(("category", "boolean"))] = Field(
        None,
        title="Bias only one group of",
        description="As when a reader knows the outcome, or one site draws wider.",
    )
    bias_group: Annotated[str | None, LevelChoice(of="bias_by")] = Field(
        None, title="Group with the bias", description="By default, the smallest."
    )
    model: Annotated[ModelParam, Advanced()] = Field(
        None, description="For an analysis that takes one. By default, the latest."
    )
    label: Annotated[ChangedLabel, Advanced()] = None
    seed: Seed = 0


@dataclass(frozen=True)
class _Outcome:
    runs: Propagated
    usual: str
    """The finding to lead with."""
    call: Column
    patients: int
    whose: str
    notes: Sequence[str]


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    value, label = label_to_perturb(cohort, params.label, context)
    step = params.of if isinstance(params.of, Step) else _usual_step(cohort, label.key)
    repeater = Repeater(step, cohort, params.model, Stretch(context, 0, 0.05))
    uses = repeater.uses(label.key, Stretch(context, 0.05, 0.1))
    if not any(np.isfinite(own.estimate) for own in repeater.as_drawn[0].values()):
        cause = f"“{step.title}” gives no estimate or test to follow."
        raise InputError(cause, "Choose another analysis, such as cox or classify.")
    biases = np.concatenate([-_BIAS_STEPS[::-1], _BIAS_STEPS]) * params.bias
    scenarios = [Scenario(float(bias)) for bias in biases]
    scenarios += [Scenario(0.0, params.random, draw + 1) for draw in range(params.draws)]
    chosen, whose = _biased_cases(cohort, params, context)
    labels = cohort.features.labels
    redrawing = Redrawing(value, scenarios, params.seed, uses.neighbours, uses.preset, labels)
    perturbed = perturb_cohort(cohort, redrawing, Stretch(context, 0.1, _REDRAWING_SHARE))
    names = [name for name in perturbed.names if name in uses.columns]
    runs, failures = [], []
    edges = np.linspace(_REDRAWING_SHARE, 1, len(scenarios) + 1)
    for place, scenario in enumerate(scenarios):
        table = perturbed.table(place)
        table = table if scenario.draw or chosen is None else table[table.index.isin(chosen)]
        words = f"Run {place + 1} of {len(scenarios)}"
        part = Stretch(context, edges[place], edges[place + 1], words)
        try:
            found = repeater.repeat(table[names], part)
        except InputError as error:
            failures.append(error)
        else:
            runs.append(Run(scenario.bias_mm, scenario.draw, table[DICE].mean(), *found))
    if not runs:
        raise failures[0]
    propagated = Propagated(Run(0.0, 0, 1.0, *repeater.as_drawn), runs)
    notes = [
        f"Repeated: {step}. As drawn: {repeater.result.summary}",
        *redrawing_notes(perturbed, params.random),
        *[f"{len(failures)} of {len(scenarios)} runs failed. {error}" for error in failures[:1]],
        "A finding is overturned when it gains or loses significance at 5%, or changes direction. "
        "The bias at which that happens is interpolated between the runs on either side.",
        *repeater.result.provenance.get("test_set_uses", ()),
    ]
    if repeater.refits:
        notes.append(
            "The model is tuned and fitted again in each run, so the spread includes its own "
            "unsteadiness. To see what contours do to one fitted model, repeat apply-model."
        )
    if chosen is None:
        notes.append(
            "A bias that every patient shares mostly keeps their order, so it seldom overturns "
            "an association. One that follows the outcome can: try “Bias only one group”."
        )
    usual = _leading(propagated, [*names, *(own.name for own in cohort.pending)])
    usual = CALLS_KEPT if repeater.call_field == "cluster" else usual
    call = describe(repeater.result.columns, repeater.call_field)
    call = replace(call, label=CALL_NOUNS.get(repeater.call_field, ""))
    outcome = _Outcome(propagated, usual, call, len(perturbed.cases), whose, notes)
    result = _present(outcome, params)
    result.provenance["repeated"] = str(step)
    return result


def restate(earlier: Result, cohort: Cohort, params: Params, context: Context) -> Result:
    return _present(earlier.artefacts["outcome"], params)


def _leading(runs: Propagated, measured: Sequence[str]) -> str:
    """Of the first table's findings about a measured column, one that would be claimed."""
    keys = runs.moving
    first = [key for key in keys if key.split()[0] == keys[0].split()[0]]
    own = [key for key in first if any(name in key for name in measured)] or keys[:1]
    return next((key for key in own if verdict(runs.drawn.findings[key].z)), own[0])


def _usual_step(cohort: Cohort, key: str) -> Step:
    if not {"time", "event"} <= cohort.defaults.keys():
        raise ChoiceNeededError(f"{cohort.name} has no usual analysis to repeat.", "of")
    age = [name for name in cohort.defaults.get("predictors", ()) if name.startswith("age")]
    return Step("cox", {"predictors": [f"{key}_volume_cm3", *age]})


def _biased_cases(cohort: Cohort, params: Params, context: Context) -> tuple[pd.Index | None, str]:
    """None for everyone; and the words for who they are."""
    if params.bias_by is None:
        return None, ""
    values, column = (
        cohort.rows([params.bias_by], context).iloc[:, 0],
        cohort.column(params.bias_by),
    )
    levels = {level_text(level): level for level in values.value_counts(ascending=True).index}
    wanted = (params.bias_group or next(iter(levels), "")).casefold()
    for text, level in levels.items():
        if wanted in (text.casefold(), column.format(level).casefold()):
            own = values.index[values.isin([level])]
            return own, f" in the {len(own):,} with “{column.label}” {column.format(level)}"
    cause = f"“{column.label}” never has the value “{params.bias_group or ''}”."
    raise InputError(cause, f"Choose one of: {', '.join(levels)}.")


def _present(outcome: _Outcome, params: Params) -> Result:
    runs = outcome.runs
    titles = {key: runs.drawn.findings[key].title for key in runs.moving}
    key, unknown = shown_choice(params.finding, titles, outcome.usual)
    tables, noun = {"findings": runs.findings()}, outcome.call.label
    if runs.drawn.calls is not None:
        tables["patients"] = runs.patients()
    columns = {
        **report.COLUMNS,
        "finding": Column("Finding", levels=titles),
        "call": replace(outcome.call, label=f"{outcome.call.label.capitalize()}, as drawn"),
    }
    shown = runs.per_step(key)
    return Result(
        report.summary(shown, key, outcome.patients, params.random, outcome.whose, noun),
        tables | {"runs": runs.runs(key)},
        columns,
        report.figures(shown, key, noun),
        [*unknown, *outcome.notes],
        {"outcome": outcome, "offers": {"finding": titles}},
    )


ANALYSIS = Analysis(
    title="Propagate contour error",
    summary="Repeat an analysis over perturbed contours, and find the bias that overturns it",
    params=Params,
    run=run,
    restate=restate,
    reads_images=True,
    lengthy=True,
    preset=lambda demo: {"of": "scatter --y tumor_volume_cm3", "draws": 3, "bias": 1},
)
