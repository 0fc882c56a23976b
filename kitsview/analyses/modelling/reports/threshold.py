"""What a threshold does to two classes: who is called what, how often rightly, and at what cost."""

from functools import partial

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.reports.confusion import matrix
from kitsview.analyses.modelling.reports.performance import BOUNDS
from kitsview.analyses.modelling.reports.shown import Section, Shown, banded, share_axis
from kitsview.core.figures import Axis, Figure, Line, Mark, Panel, Points, Rule
from kitsview.stats.evaluation import decisions
from kitsview.stats.evaluation.metrics import class_size, rarest_class
from kitsview.stats.evaluation.resampling import patient_count, resample
from kitsview.stats.learning.held_out import HeldOut

RATES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "youden": "Youden’s index",
    "f1": "F1",
}
_PREVALENCES = np.linspace(0.002, 0.998, 250)
_STEPS = 200


def rates(
    shown: Shown, held_out: HeldOut, miss_cost: float | None, prevalence: float | None
) -> dict[str, np.ndarray]:
    """Each as estimate, lower and upper. `held_out` has the cuts that are in force."""
    counts = resample(decisions.confusion, held_out, shown.weights)
    recalls, precisions = counts.of(decisions.recalls), counts.of(decisions.precisions)
    called, rarest = decisions.called(held_out)[0], rarest_class(held_out)
    sizes = [class_size(held_out, side) for side in (0, 1)]
    named = [patient_count(held_out, called == side) for side in (0, 1)]
    balanced = counts.of(decisions.balanced_accuracy).interval("share", 2 * rarest)
    found = {
        "sensitivity": recalls[1].interval("share", sizes[1]),
        "specificity": recalls[0].interval("share", sizes[0]),
        "ppv": precisions[1].interval("share", named[1]),
        "npv": precisions[0].interval("share", named[0]),
        "accuracy": counts.of(decisions.accuracy).interval("share", patient_count(held_out)),
        "balanced_accuracy": balanced,
        "youden": 2 * balanced - 1,
        "f1": counts.of(decisions.f1).interval("share", 2 * sizes[1]),
    }
    if prevalence is not None:
        found["ppv_at_prevalence"], found["npv_at_prevalence"] = decisions.predictive_values(
            found["sensitivity"], found["specificity"], prevalence
        )
    if miss_cost is not None:
        cost = partial(decisions.cost, miss_cost=miss_cost, prevalence=prevalence)
        found["cost"] = counts.of(cost).interval("positive", rarest)
    return found


def threshold_section(
    shown: Shown,
    held_out: HeldOut,
    found: dict[str, np.ndarray],
    miss_cost: float | None,
    prevalence: float | None,
) -> Section:
    cut = float(np.median(held_out.cuts))
    rows = [[key, *bounds, cut] for key, bounds in found.items()]
    table = pd.DataFrame(rows, columns=["metric", *BOUNDS, "threshold"])
    where = f" at {prevalence:.1%} prevalence".replace(".0%", "%") if prevalence else ""
    labels = RATES | {
        "ppv_at_prevalence": f"PPV{where}",
        "npv_at_prevalence": f"NPV{where}",
        "cost": f"Cost per patient{where}, in false positives",
    }
    each = "" if np.ptp(held_out.cuts) == 0 else "each fold’s own threshold, about "
    drawn = float(np.median(held_out.cuts[0]))
    title = f"Confusion matrix at {each}{drawn:.3g}: {shown.title}{shown.first_repeat}"
    patients = [_predictions(shown, held_out, drawn), matrix(shown, held_out)]
    trade = [
        _trade_off(shown, cut, miss_cost, prevalence),
        _by_prevalence(shown, found, prevalence),
    ]
    return Section(
        {"threshold": table},
        [
            Figure("threshold", title, patients, 2),
            Figure("trade-off", f"Other thresholds and prevalences: {shown.title}", trade, 2),
        ],
        metrics=labels,
    )


def _score_axis(shown: Shown, cut: float) -> Axis:
    """It keeps still while the threshold is dragged."""
    low, high = shown.scores.min(), shown.scores.max()
    room = max(0.05 * (high - low), 0.005)
    low, high = min(low - room, cut - room / 5), max(high + room, cut + room / 5)
    return Axis(shown.outcome.label, limits=(low, high))


def _predictions(shown: Shown, held_out: HeldOut, cut: float) -> Panel:
    truth = held_out.target.values
    right = decisions.called(held_out)[0] == truth
    heights = truth + np.random.default_rng(0).uniform(-0.33, 0.33, len(truth))
    marks: list[Mark] = [
        Points(shown.scores[own], heights[own], shown.cases[own].tolist(), name=name, series=n)
        for n, (name, own) in enumerate({"Right": right, "Wrong": ~right}.items())
    ]
    return Panel(
        _score_axis(shown, cut),
        Axis(
            f"Observed: {shown.outcome.column.label}",
            limits=(-0.45, 2.05),
            ticks=dict(enumerate(shown.classes)),
        ),
        [*marks, Rule(x=cut, sets="threshold", series=None)],
        "Held-out predictions",
    )


def _sweep(shown: Shown) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    scores = shown.held_out.predictions[..., -1]
    thresholds = np.union1d(np.linspace(scores.min(), scores.max(), _STEPS), decisions.THRESHOLDS)
    return thresholds, *decisions.recalls_at(shown.held_out, thresholds)


def _trade_off(
    shown: Shown, cut: float, miss_cost: float | None, prevalence: float | None
) -> Panel:
    thresholds, specificity, sensitivity = shown.once(_sweep)
    marks: list[Mark] = [
        Line(thresholds, sensitivity, name="Sensitivity"),
        Line(thresholds, specificity, name="Specificity", series=1),
    ]
    if miss_cost is not None:
        share = prevalence or shown.held_out.target.values.mean()
        alarms, misses = 1 - share, miss_cost * share
        cost = (alarms * (1 - specificity) + misses * (1 - sensitivity)) / (alarms + misses)
        marks.append(Line(thresholds, cost, name="Cost, as a share of the worst", series=2))
    marks.append(Rule(x=cut, sets="threshold", series=None))
    return Panel(
        _score_axis(shown, cut), share_axis("Share"), marks, "At other thresholds", legend="Rates"
    )


def _by_prevalence(shown: Shown, found: dict[str, np.ndarray], prevalence: float | None) -> Panel:
    ppv, npv = decisions.predictive_values(found["sensitivity"], found["specificity"], _PREVALENCES)
    at = prevalence or float(shown.held_out.target.values.mean())
    return Panel(
        Axis(f"Prevalence of {shown.class_name(1)}", limits=(0, 1)),
        share_axis("Predictive value"),
        [
            *banded(_PREVALENCES, ppv, "PPV", 3),
            *banded(_PREVALENCES, npv, "NPV", 4),
            Rule(x=at, sets="prevalence", series=None),
        ],
        "By prevalence (95% bands)",
        legend="Rates",
    )
