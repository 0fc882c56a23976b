"""The decision curve: whether acting on the model beats treating everyone or no one."""

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.reports.performance import BOUNDS
from kitsview.analyses.modelling.reports.shown import Section, Shown, banded
from kitsview.analyses.wording import listed
from kitsview.core.columns import Column
from kitsview.core.figures import Axis, Figure, Line, Panel, Rule
from kitsview.stats.evaluation.decisions import THRESHOLDS, benefit_of_all, net_benefit
from kitsview.stats.evaluation.metrics import rarest_class
from kitsview.stats.evaluation.resampling import Draws, resample

_MOST_SPANS = 3
_TABLE_STEP = 5
"""In hundredths."""


def decision_curve(shown: Shown) -> Section:
    model, everyone = (
        resample(each, shown.held_out, shown.weights) for each in (net_benefit, benefit_of_all)
    )
    return benefit_section(
        shown.title, shown.class_name(1), THRESHOLDS, model, everyone, rarest_class(shown.held_out)
    )


def benefit_section(
    title: str, treated: str, thresholds: np.ndarray, model: Draws, everyone: Draws, support: float
) -> Section:
    """From the net benefit, at each threshold, of the model and of treating everyone."""
    own, of_all = model.interval("any", support), everyone.estimate
    over = model - everyone.of(lambda values: values * (of_all > 0)[:, None])
    gain = over.interval("any", support)
    clear = gain[0] - over.joint_widening() * (gain[0] - gain[1]) > 1e-9
    top = max(float(np.nanmax(own, initial=0)), float(of_all.max()), 0.01)
    reach = float(np.nanmax(gain, initial=0.02))
    # Beyond the highest prediction nobody is treated, and there is nothing more to see.
    acting = thresholds[(own[0] != 0) | (of_all > 0)]
    x = Axis("Threshold probability", limits=(0, min(1.1 * acting.max(initial=0.05), 1)))
    panels = [
        Panel(
            x,
            Axis("Net benefit per patient", limits=(-0.2 * top, 1.05 * top)),
            [
                *banded(thresholds, own, title),
                Line(thresholds, of_all, name="Treat all", series=1),
                Line([0, 1], [0, 0], name="Treat none", style="dashed", series=None),
            ],
            "Each strategy",
            legend="Strategy",
        ),
        Panel(
            x,
            Axis("Gain in net benefit", limits=(-reach, 1.1 * reach)),
            [Rule(y=0, series=None), *banded(thresholds, gain, title)],
            "Over the better of all and none",
            legend="Strategy",
        ),
    ]
    table = {"threshold": thresholds, **dict(zip(BOUNDS, own, strict=True)), "treat_all": of_all}
    gains = dict(zip(["gain", "gain_lower", "gain_upper"], gain, strict=True))
    listed_rows = np.round(100 * thresholds, 6) % _TABLE_STEP == 0
    return Section(
        {"net_benefit": pd.DataFrame(table | gains)[listed_rows].reset_index(drop=True)},
        [Figure("decision-curve", f"Decision curve for “{treated}”, with 95% bands", panels, 2)],
        [_verdict(thresholds, clear)],
        {
            "threshold": Column("Threshold", decimals=3),
            "treat_all": Column("Treating all", decimals=3),
            "gain": Column("Gain over all or none", decimals=3),
            "gain_lower": Column("Gain, lower 95%", decimals=3),
            "gain_upper": Column("Gain, upper 95%", decimals=3),
        },
    )


def _verdict(thresholds: np.ndarray, better: np.ndarray) -> str:
    edges = np.flatnonzero(np.diff(better, prepend=False, append=False)).reshape(-1, 2)
    spans = [(thresholds[a], thresholds[b - 1]) for a, b in edges]
    claim = "acting on the model is clearly better than treating all or none"
    if not spans:
        return f"There is no threshold at which {claim}."
    longest = sorted(sorted(spans, key=lambda span: span[0] - span[1])[:_MOST_SPANS])
    where = listed(f"{a:.2f}" if a == b else f"{a:.2f} to {b:.2f}" for a, b in longest)
    return f"At a threshold of {where}, {claim}, allowing for having looked at them all."
