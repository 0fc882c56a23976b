"""What the study predicts, and from which images. Whatever needs the user is asked here."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kitsview.analyses import registry
from kitsview.analyses.feature_choice import matching
from kitsview.analyses.groups import FEW_NUMBERS
from kitsview.analyses.modelling.reading import read_task
from kitsview.analyses.modelling.survival_task import read_survival_task
from kitsview.analyses.modelling.task import Task
from kitsview.analyses.parameters import resolve
from kitsview.analyses.time_to_event.follow_up import FollowUpParams, read_follow_up
from kitsview.cohort import perturbed
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.imaging.labels import Label
from kitsview.study.capstone.options import Options

Given = dict[str, Any]
NO_MASKS = "The cohort has no masks that can be measured."
_OF_MODELS = ("decision_time", "known_in_time", "patient", "seed")
_SHAPES = ("volume_cm3", "max_diameter_mm", "surface_cm2", "sphericity", "elongation")
_FEATURES = {"families": ["intensity", "histogram", "texture", "kidney"], "aggregation": ["3D_avg"]}
"""Shape is measured already, and few cohorts have the same phases for everyone."""


@dataclass(frozen=True)
class Aim:
    analysis: str
    plain: str
    penalised: str
    """The learners of the baselines, and of the candidate."""
    given: Mapping[str, Any]
    """The options that all its models share."""

    @property
    def is_survival(self) -> bool:
        return "event" in self.given

    def task(self, cohort: Cohort, context: Context, **more: Any) -> Task:
        """As its analysis would read it. Nothing is fitted."""
        params: Any = resolve(registry.find(self.analysis).params, cohort, {**self.given, **more})
        if not self.is_survival:
            return read_task(cohort, params, context)
        try:
            return read_survival_task(cohort, params, context, params)
        except ChoiceNeededError as error:
            if error.parameter != "entry":
                raise
            remedy = "Count all times from entry instead, or use predict-survival with “Entry”."
            raise InputError(error.cause, remedy) from None


@dataclass(frozen=True)
class Imaging:
    label: int = 0
    """Zero where the masks give no predictors."""
    name: Label = field(default_factory=lambda: Label(""))
    radiomics: Mapping[str, Any] = field(default_factory=dict)
    """The options of `measure` that extract it, if there is CT."""
    lacking: str = ""
    """Why the masks give no predictors, or else why there is no radiomics."""

    def features(self, cohort: Cohort, context: Context) -> list[str]:
        if not self.label:
            return []
        key, shapes = self.name.key, perturbed.shape_columns(cohort, context)
        wanted = {f"{key}_{field}" for field in _SHAPES}
        names = [name for name in shapes if name.removesuffix("_measured") in wanted]
        radiomic = perturbed.radiomic_columns(cohort) if self.radiomics else []
        own = perturbed.columns_of(cohort, key, radiomic)
        return names + _as_patterns(own, key, list(cohort.known_table()))


def set_options(options: Options, *names: str) -> Given:
    return {name: own for name in names if (own := getattr(options, name)) not in (None, [])}


def aims_of(cohort: Cohort, options: Options, context: Context) -> tuple[Aim | None, Aim | str]:
    """The main aim, if there is a record; and survival, or why it is no second aim."""
    survival = _survival(cohort, options, context)
    if options.outcome in (None, options.time, options.event) and isinstance(survival, Aim):
        return survival, survival
    if options.outcome is None:
        if len(cohort.record.columns) == 1:
            return None, survival
        cause = f"{cohort.name} has no usual outcome. For survival, name a time and an event."
        raise ChoiceNeededError(cause, "outcome")
    values = cohort.rows([options.outcome], context)[options.outcome]
    given = set_options(options, "outcome", "positive", *_OF_MODELS)
    is_number = kind_of(values, cohort.column(options.outcome)) == "number"
    if is_number and values.nunique() > FEW_NUMBERS and options.positive is None:
        return Aim("regress", "linear", "elastic-net", given), survival
    return Aim("classify", "logistic", "elastic-net", given), survival


def _survival(cohort: Cohort, options: Options, context: Context) -> Aim | str:
    given = set_options(options, *FollowUpParams.model_fields)
    was_asked = any(own != cohort.defaults.get(name) for name, own in given.items())
    if not (was_asked or (options.time and options.event)):
        return "No time and event are known. Name them (--time, --event) to add it."
    try:
        read_follow_up(cohort, resolve(FollowUpParams, cohort, given), context)  # type: ignore[arg-type]
    except InputError as error:
        if was_asked or isinstance(error, ChoiceNeededError):
            raise
        return str(error)
    given |= set_options(options, *_OF_MODELS)
    return Aim("predict-survival", "cox", "penalised-cox", given)


def imaging_of(cohort: Cohort, options: Options, context: Context) -> Imaging:
    """A predictor that most patients lack would only say who was scanned."""
    measured = cohort.measure(context).by_case if cohort.has_masks else {}
    if not measured:
        return Imaging(lacking=NO_MASKS)
    if 2 * len(measured) <= len(cohort):
        return Imaging(lacking=f"Only {len(measured):,} of the {len(cohort):,} rows have a mask.")
    value, name = perturbed.label_to_perturb(cohort, options.label, context)
    scanned = sum(bool(cohort[case].images) for case in measured)
    if 2 * scanned <= len(cohort):
        few = f"Only {scanned:,} of the {len(cohort):,} rows have a CT"
        why = few if scanned else "The cohort has no CT"
        return Imaging(value, name, lacking=f"{why}, so the masks give only size and shape.")
    settings: Given = dict(_FEATURES)
    if options.preset:
        from kitsview.cohort.presets import find_preset

        find_preset(options.preset)
        settings = {"preset": options.preset}
    elif kept := cohort.features.preset:
        settings = {"preset": json.dumps(kept.to_document())}
    extracting = {"features": "radiomics", "labels": [value], "lesions": 1, "keep": True}
    return Imaging(value, name, extracting | settings)


def _as_patterns(names: Sequence[str], key: str, columns: Sequence[Any]) -> list[str]:
    """Such as `tumor_cm_*`, so that a step's command stays short enough to read."""
    families: dict[str, list[str]] = {}
    for name in names:
        families.setdefault(f"{key}_{name[len(key) + 1 :].split('_')[0]}_*", []).append(name)
    return [
        name
        for pattern, own in families.items()
        for name in ([pattern] if own[1:] and matching(pattern, columns) == own else own)
    ]
