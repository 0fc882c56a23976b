"""The findings, tables and figures of harmonisation."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kitsview.analyses.audit import _harmonised as harmonised
from kitsview.analyses.audit._findings import ALARM, Finding
from kitsview.analyses.audit._gap_tables import score_fields, words
from kitsview.analyses.audit._harmonised import STAGES, Batched
from kitsview.analyses.audit._subject import Subject
from kitsview.analyses.audit._telling_apart import PLAINLY_APART, Telling
from kitsview.analyses.feature_choice import some_of
from kitsview.analyses.modelling.reports.performance import Scores, forest, with_bounds
from kitsview.analyses.modelling.reports.shown import Section
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context, Stretch
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Figure, Line, Mark, Panel, Points, Rule
from kitsview.core.result import Result
from kitsview.stats.batch_link import CONFOUNDING_P
from kitsview.stats.combat import LEAST_IN_A_BATCH, share_explained
from kitsview.stats.components import principal_components
from kitsview.stats.learning.preparation import Preparation

if TYPE_CHECKING:
    from kitsview.analyses.audit.harmonise import Params

_MOST_DRAWN = 15


@dataclass(frozen=True)
class _Values:
    batched: Batched
    whole: Preparation
    """Fitted to every row."""
    stages: dict[str, np.ndarray]

    def scaled(self, stage: str) -> np.ndarray:
        """With the logarithms on which ComBat works."""
        values, logged = self.stages[stage].copy(), self.whole.logged
        values[:, logged] = np.log(np.maximum(values[:, logged], self.whole.floors))
        return values

    def by_batch(self) -> list[tuple[int, str, np.ndarray]]:
        names = enumerate(self.batched.inputs[-1].column.levels.values())
        return [(code, name, self.batched.codes == code) for code, name in names]


def report(cohort: Cohort, subject: Subject | None, params: "Params", context: Context) -> Result:
    subject, lack = _with_usable_outcome(subject)
    batched = harmonised.read_batched(cohort, subject, params, context)
    whole, features = batched.fit(slice(None)), batched.features
    assert whole.harmonisation is not None
    combat = whole.harmonisation.combat
    untouched = [own.column for own, s in zip(features, combat.shift.T, strict=True) if not s.any()]
    if len(untouched) == len(features):
        raise InputError(
            f"ComBat can correct none of {some_of(untouched)}.",
            f"It needs two batches of {LEAST_IN_A_BATCH} rows, and features that vary in each.",
        )
    if params.all_rows:
        after = batched.corrected(whole, slice(None))
    else:
        after = harmonised.held_out_values(batched, params.seed, Stretch(context, 0, 0.05))
    values = _Values(batched, whole, {"before": batched.x[:, : len(features)], "after": after})
    tellings = harmonised.batch_tellings(batched, params, Stretch(context, 0.05, 0.5))
    scores = None
    if subject and subject.known:
        scores = harmonised.model_scores(subject, batched, params.seed, Stretch(context, 0.5, 1))
    context.report(1.0, "Drawing")
    result = Result(
        _summary(batched, tellings, scores), {}, {**COMMON_COLUMNS}, notes=_notes(values, params)
    )
    if untouched:
        result.notes.append(f"Left as they are, being constant in a batch: {some_of(untouched)}.")
    if subject and not scores:
        result.notes.append(lack or "The model takes none of these features.")
    for section in (_shares(values), _effects(tellings, scores), _estimates(values)):
        result.tables |= section.tables
        result.columns = {**result.columns, **section.columns}
        result.figures += section.figures
    is_corrected = harmonised.own_batch(subject) == batched.inputs[-1].name
    result.artefacts["findings"] = [_finding(batched, tellings, scores, is_corrected)]
    preserved = [own.name for own in batched.inputs if own.preserved]
    result.artefacts["filled"] = {"by": batched.inputs[-1].name, "preserve": preserved}
    return result


def _with_usable_outcome(subject: Subject | None) -> tuple[Subject | None, str]:
    """Else with none, and why."""
    if subject is None:
        return None, ""
    try:
        subject.trial.require_enough()
    except InputError as error:
        return replace(subject, known=None), f"The outcome was not checked. {error.cause}"
    return subject, ""


def _change(scores: Scores) -> str:
    before, after = (scores.interval(stage, scores.main)[0] for stage in STAGES)
    change = with_bounds(*scores.difference("after", "before", scores.main)[:3])
    label = scores.labels[scores.main]
    return f"The model’s held-out {label} goes from {before:.3g} to {after:.3g}, by {change}."


def _summary(batched: Batched, tellings: dict[str, Telling], scores: Scores | None) -> str:
    count = len(set(batched.patients[batched.codes >= 0]))
    text = (
        f"ComBat of {count_of(len(batched.features), 'feature')} by "
        f"“{batched.inputs[-1].column.label}”, in {count_of(count, 'patient')}. "
    )
    if tellings:
        before, after = (words(own.auc) for own in tellings.values())
        text += f"They predict the batch with an AUC of {before} before, and {after} after. "
    else:
        text += "The batches are too small to predict. "
    return text + (_change(scores) if scores else "What differs between batches may be biology.")


def _finding(
    batched: Batched, tellings: dict[str, Telling], scores: Scores | None, is_corrected: bool
) -> Finding:
    """Of the features as the model takes them."""
    title, label = "Batch effect", batched.inputs[-1].column.label
    if not tellings:
        return Finding("not checked", title, f"The batches of “{label}” are too small to judge.")
    own, after = tellings["after" if is_corrected else "before"], tellings["after"]
    what = "harmonised features" if is_corrected else "features"
    sentence = f"The {what} predict “{label}” with an AUC of {words(own.auc)}."
    if own.p >= ALARM - CONFOUNDING_P:
        return Finding("passed", title, sentence, "effects", "batch_prediction")
    if not is_corrected:
        sentence += f" After ComBat it is {words(after.auc)}." + (
            f" {_change(scores)}" if scores else ""
        )
    is_plain = own.auc.bounds[0] >= PLAINLY_APART
    return Finding(
        "warning" if is_plain else "note", title, sentence, "before-after", "features", fault=label
    )


def _notes(values: _Values, params: "Params") -> list[str]:
    batched, kept = values.batched, [own.column for own in values.batched.inputs if own.preserved]
    notes = [*batched.notes]
    if kept:
        notes.append(
            f"ComBat preserved the effects of {some_of(kept)}. Where those differ between batches, "
            "so will the features."
        )
    if logged := [batched.features[place].column for place in values.whole.logged]:
        notes.append(f"Being skewed, these were harmonised as logarithms: {some_of(logged)}.")
    if small := [name for _, name, rows in values.by_batch() if rows.sum() < LEAST_IN_A_BATCH]:
        notes.append(f"Left as they are, with under {LEAST_IN_A_BATCH} rows: {', '.join(small)}.")
    whence = "one fit to all rows" if params.all_rows else "a fit to the other four fifths"
    notes.append(
        f"Each harmonised value comes from {whence}. To train a model, use “Harmonise by” "
        "(--harmonise-by), which fits ComBat inside the model’s own folds."
    )
    return notes


def _shares(values: _Values) -> Section:
    features, codes = values.batched.features, values.batched.codes
    shares = {stage: 100 * share_explained(values.scaled(stage), codes) for stage in STAGES}
    order = np.argsort(-shares["before"], kind="stable")
    table = pd.DataFrame({"feature": [own.name for own in features], **shares}).iloc[order]
    shown, legend = order[:_MOST_DRAWN], values.batched.inputs[-1].column.label
    y, gaps = -np.arange(len(shown), dtype=float), np.full(len(shown), np.nan)
    chance = 100 * (len(values.by_batch()) - 1) / (np.sum(codes >= 0) - 1)
    ends = np.column_stack([*(own[shown] for own in shares.values()), gaps]).ravel()
    panel = Panel(
        Axis("Variance that lies between batches (%); dashed is chance"),
        Axis(
            ticks={at: features[n].column.label for at, n in zip(y, shown, strict=True)},
            limits=(0.4 - len(y), 0.6),
        ),
        [
            Rule(x=chance, series=None),
            Line(ends, np.repeat(y, 3), style="thin", series=None),
            *(
                Points(shares[key][shown], y, name=name, series=n)
                for n, (key, name) in enumerate(STAGES.items())
            ),
        ],
    )
    curves = [_curves(values, stage, order[0], legend) for stage in STAGES]
    figures = [
        Figure("features", "Each feature, before and after", [panel]),
        Figure("distributions", "The feature that differed most", curves, 2),
    ]
    if panels := _components(values, legend):
        figures.insert(0, Figure("before-after", "The patients, before and after", panels, 2))
    else:
        figures = [replace(figures[1], name="before-after"), figures[0]]
    columns = {
        "feature": Column("Feature", levels={own.name: own.column.title for own in features}),
        "before": Column("Between batches, before", "%", decimals=1),
        "after": Column("Between batches, after", "%", decimals=1),
    }
    return Section({"features": table.reset_index(drop=True)}, figures, columns=columns)


def _curves(values: _Values, stage: str, place: int, legend: str) -> Panel:
    marks: list[Mark] = []
    column, named = values.stages[stage][:, place], stage == "after"
    for code, name, members in values.by_batch():
        rows = np.flatnonzero(members & ~np.isnan(column))
        rows = rows[np.argsort(column[rows])]
        share, cases = np.linspace(0, 100, len(rows) + 1)[1:], values.batched.cases[rows].tolist()
        marks += [
            Line(column[rows], share, steps=True, series=code),
            Points(column[rows], share, cases, name=name * named, series=code),
        ]
    x = Axis(values.batched.features[place].column.title, log=place in values.whole.logged)
    return Panel(x, Axis("At or below (%)"), marks, STAGES[stage], legend=legend)


def _components(values: _Values, legend: str) -> list[Panel]:
    """Both stages on the principal components of the features as measured. A gap is the mean."""
    before = pd.DataFrame(values.scaled("before"))
    spread = before.std().where(before.std() > 0)
    scores = [
        ((values.scaled(stage) - before.mean().to_numpy()) / spread.to_numpy()) for stage in STAGES
    ]
    scores = [np.nan_to_num(own) for own in scores]
    axes = principal_components(scores[0], 2).loadings
    if axes.shape[1] < 2:
        return []
    places = np.array(scores) @ axes
    low, high = places.min(axis=(0, 1)) - 0.3, places.max(axis=(0, 1)) + 0.3
    x, y = (Axis(f"Component {n + 1}", limits=(low[n], high[n])) for n in range(2))
    panels = []
    for (stage, title), own in zip(STAGES.items(), places, strict=True):
        marks = [
            Points(
                own[rows, 0],
                own[rows, 1],
                values.batched.cases[rows].tolist(),
                name=name * (stage == "after"),
                series=code,
            )
            for code, name, rows in values.by_batch()
        ]
        panels.append(Panel(x, y, marks, title, legend=legend))
    return panels


def _effects(tellings: dict[str, Telling], scores: Scores | None) -> Section:
    tables, panels, names = {}, [], list(STAGES.values())
    columns = {"estimate": Column("Estimate", decimals=3), "rests_on": Column("Rests on")}
    if tellings:
        rows = [
            {"stage": key, **score_fields(own.auc), "p": own.p} for key, own in tellings.items()
        ]
        tables["batch_prediction"] = pd.DataFrame(rows)
        bounds = np.array([own.auc.bounds for own in tellings.values()])
        panels.append(forest(names, bounds, "AUC for the batch; 0.5 is chance", 0.5))
    if scores:
        tables["performance"] = scores.performance().rename(columns={"model": "stage"})
        changes = scores.differences([("after", "before")])
        tables["change"] = changes.drop(columns=["model", "reference", "p_adjusted"])
        columns |= scores.columns
        bounds = np.array([scores.interval(stage, scores.main) for stage in STAGES])
        axis = (
            f"{scores.labels[scores.main]} for the outcome; {scores.better[scores.main]} is better"
        )
        panels.append(forest(names, bounds, axis))
    figures = [Figure("effects", "Held out, with 95% intervals", panels)] if panels else []
    columns["stage"] = Column("Features", kind="category", levels=STAGES)
    return Section(tables, figures, columns=columns)


def _estimates(values: _Values) -> Section:
    assert values.whole.harmonisation is not None
    combat, batched = values.whole.harmonisation.combat, values.batched
    features, batch = batched.features, batched.inputs[-1].column
    levels, count = np.array([*batch.levels, None], object), len(combat.batches)
    estimates = {
        "batch": np.repeat(levels[combat.batches.astype(int)], len(features)),
        "feature": [own.name for own in features] * count,
        "logged": np.tile(np.isin(np.arange(len(features)), values.whole.logged), count),
        "shift": combat.shift.ravel(),
        "stretch": combat.stretch.ravel(),
    }
    names = {f"{own.name}_harmonised": own.column for own in features}
    table = pd.DataFrame(values.stages["after"], columns=list(names))
    table.insert(0, "batch", levels[np.nan_to_num(batched.codes, nan=-1).astype(int)])
    table.insert(0, "case", batched.cases)
    columns = {
        **names,
        "batch": batch,
        "logged": Column("As a logarithm", kind="boolean"),
        "shift": Column("Shift"),
        "stretch": Column("SD over the pooled one", decimals=3),
    }
    return Section({"estimates": pd.DataFrame(estimates), "harmonised": table}, columns=columns)
