"""Figures of the methods' scores."""

import numpy as np
import pandas as pd

from kitsview.analyses.contour._league import RANKED, League
from kitsview.core.columns import Dictionary
from kitsview.core.figures import Axis, Figure, HeatMap, Intervals, Mark, Panel, Points, Rule
from kitsview.imaging.labels import Label


def league_figures(
    league: League, means: pd.DataFrame, region: str, columns: Dictionary
) -> list[Figure]:
    scores, title = league.scores[league.scores["region"] == region], Label(region).title
    own = means[means["region"] == region]
    spreads = [_spread(league, scores, own, metric, columns) for metric in RANKED]
    figures = [Figure("scores", f"{title}: each case, and the mean", spreads)]
    if len(sized := scores[scores["reference_cm3"] > 0]):
        figures += [
            Figure(name, f"{title}: {words} against size", [_by_size(league, sized, y, columns)])
            for name, words, y in [
                ("size", "Dice", "dice"),
                ("volume-error", "volume error", "volume_change_percent"),
            ]
        ]
    return figures + ([_stability(league)] if len(league.methods) > 1 else [])


def _spread(
    league: League, scores: pd.DataFrame, means: pd.DataFrame, metric: str, columns: Dictionary
) -> Panel:
    marks: list[Mark] = []
    for place, method in enumerate(league.methods):
        own = scores[scores["method"] == method]
        heights = np.random.default_rng(0).uniform(-0.1, 0.3, len(own)) - place
        mean = means[(means["method"] == method) & (means["metric"] == metric)]
        bounds = mean[["mean", "lower", "upper"]].to_numpy().T
        marks += [
            Points(own[metric].to_numpy(), heights, own["case"].tolist(), series=place),
            Intervals([-0.28 - place], *bounds, series=None),
        ]
    names = {-float(place): method for place, method in enumerate(league.methods)}
    return Panel(
        Axis(columns[metric].title), Axis(limits=(0.5 - len(names), 0.5), ticks=names), marks
    )


def _by_size(league: League, scores: pd.DataFrame, metric: str, columns: Dictionary) -> Panel:
    marks: list[Mark] = [] if metric == "dice" else [Rule(y=0, series=None)]
    for place, method in enumerate(league.methods):
        own = scores[scores["method"] == method]
        x, y = own[["reference_cm3", metric]].to_numpy().T
        marks.append(Points(x, y, own["case"].tolist(), name=method, series=place))
    return Panel(Axis(columns["reference_cm3"].title, log=True), Axis(columns[metric].title), marks)


def _stability(league: League) -> Figure:
    places = [str(place + 1) for place in range(len(league.methods))]
    shares = HeatMap(
        100 * league.rank_shares,
        "Resamples (%)",
        (0, 100),
        rows=league.methods,
        columns=[f"Place {place}" for place in places],
    )
    panel = Panel(
        Axis("Place", ticks={float(x): place for x, place in enumerate(places)}),
        Axis(ticks={-float(y): method for y, method in enumerate(league.methods)}),
        [shares],
    )
    return Figure("ranks", "How often each method takes each place", [panel])
