"""Cause-specific Cox and Fine–Gray regression for each cause, side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from kitsview.analyses.design import Design, build_design
from kitsview.analyses.ratios import Ratio
from kitsview.analyses.rows import Rows
from kitsview.analyses.survival._causes import Causes
from kitsview.analyses.survival._model_notes import late_predictors, late_warning
from kitsview.analyses.wording import few_clusters
from kitsview.core.columns import Column, Dictionary, count_of
from kitsview.core.context import Context, Progress
from kitsview.core.figures import Figure
from kitsview.stats.few_clusters import Reference
from kitsview.stats.survival.cox import CoxFit, fit_cox
from kitsview.stats.survival.fine_gray import FineGrayFit, fit_fine_gray
from kitsview.stats.survival.kaplan_meier import Curve, kaplan_meier
from kitsview.stats.survival.proportional_hazards import proportional_hazards

_EVENTS_PER_TERM = 10
_RATIO = Ratio("hazard_ratio", "Hazard ratio")
_MODELS = {"fine-gray": "Fine–Gray", "cause-specific": "Cause-specific Cox"}
_MEANINGS = {"fine-gray": "Subdistribution hazard ratio", "cause-specific": "Hazard ratio"}


@dataclass
class Regressions:
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    columns: Dictionary = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warning: str = ""
    """To end the summary."""
    steps: dict[str, float] = field(default_factory=dict)


def regressions(causes: Causes, predictors: Sequence[str], context: Context) -> Regressions:
    """On the rows that have every predictor. The figure is of the cause of interest."""
    rows = causes.follow_up.rows
    table = rows.table[list(dict.fromkeys(predictors))].reset_index(drop=True)
    complete = Rows(table, {name: rows.columns[name] for name in predictors}).complete()
    kept = complete.table.index.to_numpy()
    time, parts, labels = causes.follow_up.time[kept], [], dict[str, str]()
    entry, clusters = causes.follow_up.entry_of(kept), causes.follow_up.clusters_of(kept)
    notes = [f"For the regressions only: {note[0].lower()}{note[1:]}" for note in complete.notes]
    for place, (cause, name) in enumerate(causes.names.items()):
        event, competing = (own[kept] for own in causes.split(cause))
        if not event.any():
            notes.append(f"“{name}” has no events, so it has no regression.")
            continue
        design, progress = build_design(complete, predictors, event), _share(context, place, causes)
        cox = fit_cox(time, event, design.matrix, progress, entry=entry)
        named: dict[str, FineGrayFit | CoxFit] = {"cause-specific": cox}
        errors = {"cause-specific": np.sqrt(np.diag(cox.covariance(clusters)))}
        if causes.is_from_the_start:
            gray = fit_fine_gray(time, event, competing, design.matrix, progress, clusters=clusters)
            named, errors["fine-gray"] = {"fine-gray": gray, **named}, gray.std_error
        terms = {term.name: term.label for term in design.terms}
        for model, fit in named.items():
            own = _RATIO.table(
                list(terms), fit.estimate, errors[model], reference=Reference.of(clusters)
            )
            own.insert(0, "cause", cause)
            own.insert(1, "model", model)
            parts.append(own[~(fit.constant | fit.collinear)])
        # Causes can differ in a category's reference level, which a shared label must then omit.
        labels |= {
            term: label if labels.get(term, label) == label else label.rpartition(" vs ")[0]
            for term, label in terms.items()
        }
        cautions = [
            *design.notes,
            *_cautions(design, [*named.values()], event),
            *_drift(cox, kaplan_meier(time, event, entry=entry), clusters),
        ]
        notes += [f"{name}: {note[0].lower()}{note[1:]}" for note in cautions]
    if not any(len(own) for own in parts):
        return Regressions(notes=notes)
    coefficients = pd.concat(parts, ignore_index=True)
    notes.append(
        "A cause-specific ratio is about the rate among patients still free of every event. A "
        "Fine–Gray ratio is about the cumulative incidence, which other causes also change. Ties "
        "follow Efron in the first and Breslow in the second"
        + (", whose errors are robust." if clusters is None else ". Both have robust errors.")
        + ("" if clusters is None else few_clusters(clusters))
    )
    columns = {
        **_RATIO.columns,
        "model": Column("Model", kind="category", levels=_MODELS),
        "term": Column("Term", kind="category", levels=labels),
    }
    figures = [_forest(*_RATIO.per_step(coefficients, labels, design), causes)]
    notes += late_predictors(complete, design)
    warning = late_warning(complete, design)
    tables = {"coefficients": coefficients}
    return Regressions(tables, columns, figures, notes, warning, design.steps)


def _share(context: Context, place: int, causes: Causes) -> Progress:
    return lambda done: context.report((place + done) / len(causes.names))


def _cautions(
    design: Design, fits: Sequence[FineGrayFit | CoxFit], event: np.ndarray
) -> Iterator[str]:
    dropped = np.any([fit.constant | fit.collinear for fit in fits], axis=0)
    if dropped.any():
        yield f"Dropped as constant or collinear: {design.named(dropped)}."
    if (separating := np.any([fit.separating for fit in fits], axis=0)).any():
        yield (
            f"No finite ratio fits {design.named(separating)}, as when one group has no such "
            "events. The other terms allow for this."
        )
    if event.sum() < _EVENTS_PER_TERM * (terms := int((~dropped).sum())):
        yield (
            f"With {count_of(event.sum(), 'event')} for {count_of(terms, 'term')}, the estimates "
            "may be unstable."
        )


def _drift(fit: CoxFit, overall: Curve, clusters: np.ndarray | None) -> Iterator[str]:
    (test,) = proportional_hazards(fit, overall, [range(len(fit.estimate))], clusters)
    if test.p < 0.05:
        yield "Hazards may not be proportional (p < 0.05), so the ratios are averages over time."


def _forest(coefficients: pd.DataFrame, labels: dict[str, str], causes: Causes) -> Figure:
    cause = coefficients["cause"].iloc[0]
    own = coefficients[coefficients["cause"] == cause]
    panels = [
        replace(Ratio(_RATIO.field, _MEANINGS[model]).forest(part, labels).panels[0], title=title)
        for model, title in _MODELS.items()
        if len(part := own[own["model"] == model])
    ]
    return Figure("forest", f"Hazard ratios: {causes.names[cause]}", panels)
