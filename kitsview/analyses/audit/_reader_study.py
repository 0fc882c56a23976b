"""What a model did for the readers who used it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.reports.performance import forest, with_bounds
from kitsview.analyses.wording import COMMON_COLUMNS, choice_title
from kitsview.core.columns import Column, count_of
from kitsview.core.figures import Axis, Bars, Figure, Panel
from kitsview.core.result import Result
from kitsview.stats.method_agreement import Estimate
from kitsview.stats.readers import cohen, fleiss, mean_of

_METRICS = ("accuracy", "sensitivity", "specificity")
_ARMS = {"unaided": "Unaided", "aided": "Aided", "model": "Model alone", "change": "Change"}
_PAIRS = {"readers": "Among readers", "truth": "With the truth", "model": "With the model"}
_SWITCHES = {
    "helpful": "Helpful: wrong to right",
    "harmful": "Harmful: right to wrong",
    "followed_right": "Yielded to a model that was right",
    "followed_wrong": "Yielded to a model that was wrong",
}
_BOUNDS = ["estimate", "lower", "upper"]
_MOST_DRAWN = 20


@dataclass(frozen=True)
class ReaderStudy:
    """Calls are 0 or 1, readers × cases, with NaN for a reading that was not made."""

    readers: Sequence[str]
    cases: np.ndarray
    """An id by which each is opened."""
    truth: np.ndarray
    unaided: np.ndarray
    aided: np.ndarray
    model: np.ndarray | None = None
    """One for each case, as is `truth`."""

    def is_right(self, calls: np.ndarray) -> np.ndarray:
        return 1 - np.abs(calls - self.truth)

    @property
    def gain(self) -> np.ndarray:
        """1 for a helpful switch, and −1 for a harmful one."""
        return self.is_right(self.aided) - self.is_right(self.unaided)


def study_result(study: ReaderStudy) -> Result:
    changes, accuracy = _accuracy(study)
    switches, gain = _switches(study), study.gain
    helpful, harmful = gain > 0, gain < 0
    readers = {
        "reader": study.readers,
        "readings": np.isfinite(gain).sum(axis=1),
        "unaided": mean_of(study.is_right(study.unaided)).values,
        "aided": mean_of(study.is_right(study.aided)).values,
        "helpful": helpful.sum(axis=1),
        "harmful": harmful.sum(axis=1),
        "kappa": cohen(study.unaided, study.aided).values,
    }
    cases = pd.DataFrame(
        {"case": study.cases, "harmful": harmful.sum(axis=0), "helpful": helpful.sum(axis=0)}
    ).query("harmful + helpful > 0")
    tables = {
        "changes": changes,
        "accuracy": accuracy,
        "switches": switches,
        "agreement": _agreement(study),
        "readers": pd.DataFrame(readers),
        "cases": cases.sort_values(["harmful", "helpful"], ascending=False, ignore_index=True),
    }
    columns = {
        **COMMON_COLUMNS,
        "metric": Column("Metric", levels={own: choice_title(own) for own in _METRICS}),
        "arm": Column("Reading", levels=_ARMS),
        "estimate": Column("Estimate", decimals=3),
        "switch": Column("Switch", levels=_SWITCHES),
        "count": Column("Switches"),
        "readings": Column("Readings"),
        "pair": Column("Kappa", levels=_PAIRS),
        "reader": Column("Reader"),
        "unaided": Column("Accuracy, unaided", decimals=3),
        "aided": Column("Accuracy, aided", decimals=3),
        "helpful": Column("Helpful switches"),
        "harmful": Column("Harmful switches"),
        "kappa": Column("Kappa, unaided with aided", decimals=3),
    }
    shown = accuracy.dropna(subset=_BOUNDS)
    names = [f"{choice_title(m)}, {_ARMS[arm].lower()}" for m, arm in shown.iloc[:, :2].values]
    scores = forest(names, shown[_BOUNDS].to_numpy(), "Share of cases called rightly")
    titles = [choice_title(own) for own in changes["metric"]]
    axis = "Aided less unaided (percentage points)"
    figures = [
        Figure("accuracy", "Readers, with and without the model", [scores]),
        Figure("changes", "Change", [forest(titles, 100 * changes[_BOUNDS].to_numpy(), axis, 0)]),
        _switch_figure(study),
    ]
    notes = [
        "With one reader, the intervals say nothing of other readers."
        if len(study.readers) == 1
        else "Intervals treat both readers and cases as samples, and allow for shared cases. Those "
        "of kappa among readers hold for these readers only.",
        "A second look, or memory of a case, can also change a call. Only a study that varies the "
        "order of the readings can tell that from the model’s help.",
    ]
    return Result(_summary(study, tables), tables, columns, figures, notes)


def _accuracy(study: ReaderStudy) -> tuple[pd.DataFrame, pd.DataFrame]:
    arms, changes, rows = {"unaided": study.unaided, "aided": study.aided}, [], []
    if study.model is not None:
        arms["model"] = study.model[None]
    for metric, among in zip(
        _METRICS, (slice(None), study.truth == 1, study.truth == 0), strict=True
    ):
        changes.append({"metric": metric, **asdict(mean_of(study.gain[:, among]).interval())})
        for arm, calls in arms.items():
            share = mean_of(study.is_right(calls)[:, among]).share()
            rows.append({"metric": metric, "arm": arm, **_fields(share)})
    return pd.DataFrame(changes), pd.DataFrame(rows)


def _switches(study: ReaderStudy) -> pd.DataFrame:
    """Each as a share of the readings in which it could have happened."""
    was_right, switched = study.is_right(study.unaided), np.abs(study.gain)
    chances = {"helpful": was_right == 0, "harmful": was_right == 1}
    if study.model is not None:
        differs = np.abs(study.unaided - study.model) == 1
        chances["followed_right"] = differs & chances["helpful"]
        chances["followed_wrong"] = differs & chances["harmful"]
    rows = [
        {"switch": name, "count": int(switched[own].sum()), "readings": int(own.sum())}
        | _fields(mean_of(np.where(own, switched, np.nan)).share())
        for name, own in chances.items()
    ]
    return pd.DataFrame(rows)


def _agreement(study: ReaderStudy) -> pd.DataFrame:
    arms, rows = (study.unaided, study.aided), []
    kappas = {"readers": [fleiss(own) for own in arms]} if len(study.readers) > 1 else {}
    for pair, other in (("truth", study.truth), ("model", study.model)):
        if other is not None:
            kappas[pair] = [cohen(own, other) for own in arms]
    for pair, (unaided, aided) in kappas.items():
        found = unaided.interval(), aided.interval(), (aided - unaided).interval(2)
        for arm, own in zip(("unaided", "aided", "change"), found, strict=True):
            rows.append({"pair": pair, "arm": arm, **_fields(own)})
    return pd.DataFrame(rows)


def _fields(own: Estimate) -> dict[str, float]:
    return {name: getattr(own, name) for name in _BOUNDS}


def _switch_figure(study: ReaderStudy) -> Figure:
    order = np.argsort(-(study.gain < 0).sum(axis=1), kind="stable")[:_MOST_DRAWN]
    rows, marks = -np.arange(len(order), dtype=float), []
    for series, (name, side) in enumerate((("Helpful", 1), ("Harmful", -1))):
        cases = [study.cases[own == side].tolist() for own in study.gain[order]]
        counts, at = [*map(len, cases)], rows + 0.2 * side
        marks.append(Bars(at, counts, 0.38, horizontal=True, cases=cases, name=name, series=series))
    ticks = {row: study.readers[own] for row, own in zip(rows.tolist(), order, strict=True)}
    panel = Panel(Axis("Calls that changed"), Axis(limits=(0.5 - len(rows), 1), ticks=ticks), marks)
    return Figure("switches", "Switches of each reader", [panel])


def _summary(study: ReaderStudy, tables: dict[str, pd.DataFrame]) -> str:
    unaided, aided, *alone = tables["accuracy"].query("metric == 'accuracy'")["estimate"]
    change, switches = 100 * tables["changes"][_BOUNDS].to_numpy()[0], tables["switches"]
    helpful, harmful = switches["count"][:2]
    summary = (
        f"Over {count_of(len(study.readers), 'reader')} and {count_of(len(study.cases), 'case')}, "
        f"accuracy was {unaided:.1%} unaided and {aided:.1%} aided, a change of "
        f"{with_bounds(*change)} points. Switches helped in {helpful:,} readings and harmed in "
        f"{harmful:,}."
    )
    summary += " Readers did worse with the model." * bool(change[2] < 0)
    if alone:
        followed, chances = switches.iloc[-1][["count", "readings"]]
        summary += (
            f" The model alone scored {alone[0]:.1%}; where it was wrong and a reader right, the "
            f"reader gave way in {followed:,} of {chances:,}."
        )
    return summary
