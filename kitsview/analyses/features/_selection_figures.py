"""The figures of `select`."""

from collections.abc import Sequence

import numpy as np

from kitsview.analyses.features._candidates import Candidates
from kitsview.analyses.features._terms import names_down, shortened
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.core.figures import Axis, Band, Bars, Figure, Line, Mark, Panel, Rule
from kitsview.stats.penalised import TunedPath
from kitsview.stats.screening import Screening
from kitsview.stats.stability import Stability

_MOST_BARS = 20
_MOST_NAMED = 5
_MOST_PATHS = 200


def screening(labels: Sequence[str], alone: Screening, fdr: float, effect: str) -> Figure:
    shown = np.argsort(alone.p, kind="stable")[:_MOST_BARS]
    nothing = 0.5 if effect.startswith("AUC") else 0.0
    marks = _bars(alone.effect[shown], alone.q[shown] <= fdr, nothing)
    margin = {
        -float(row): COMMON_COLUMNS["p"].format(alone.q[place]) for row, place in enumerate(shown)
    }
    down = names_down([labels[place] for place in shown])
    panel = Panel(Axis(effect), down, [*marks, Rule(x=nothing, series=None)], margin=margin)
    which = "Each feature" if len(shown) == len(labels) else f"The {len(shown)} best features"
    return Figure("screening", f"{which} alone, with adjusted p; grey does not pass", [panel])


def penalised(found: Candidates, path: TunedPath, step: int) -> list[Figure]:
    per_sd = path.coefficients * path.scale
    order = np.lexsort((-np.abs(per_sd).sum(axis=0), -np.abs(per_sd[step])))
    chosen = Rule(x=path.penalties[step], name="Chosen", series=None)
    unit = "log odds" if found.binary else found.outcome.unit
    coefficient = Axis(f"Coefficient per SD ({unit})" if unit else "Coefficient per SD")
    lines = _paths(path.penalties, per_sd, order, found.matrix.labels)
    curve = [
        Band(path.penalties, path.loss - path.std_error, path.loss + path.std_error),
        Line(path.penalties, path.loss, name="Mean ± standard error"),
        chosen,
    ]
    loss = Axis("Deviance per patient" if found.binary else "Mean squared error")
    return [
        Figure(
            "path",
            "Coefficients by penalty",
            [Panel(_roomy(path.penalties), coefficient, [*lines, chosen])],
        ),
        Figure(
            "validation",
            "Loss in cross-validation",
            [Panel(Axis("Penalty", log=True), loss, curve)],
        ),
    ]


def stable(labels: Sequence[str], penalties: np.ndarray, stability: Stability) -> list[Figure]:
    order = np.argsort(-stability.frequency, kind="stable")
    shown, share = order[:_MOST_BARS], Axis("Share of halves that pick it", limits=(0, 1.02))
    bars = _bars(stability.frequency[shown], stability.stable[shown], 0)
    down = names_down([labels[place] for place in shown])
    ranking = Panel(share, down, [*bars, Rule(x=stability.threshold, series=None)])
    lines = _paths(penalties, stability.paths, order, labels)
    paths = Panel(_roomy(penalties), share, [*lines, Rule(y=stability.threshold, series=None)])
    return [
        Figure("stability", "The features that are picked most often", [ranking]),
        Figure("path", "Selection by penalty", [paths]),
    ]


def _roomy(penalties: np.ndarray) -> Axis:
    """With space for the legend, beyond the penalty at which every path has ended."""
    least, most = penalties[-1], penalties[0]
    return Axis("Penalty", log=True, limits=(least, most * (most / least) ** 0.5))


def _bars(values: np.ndarray, kept: np.ndarray, base: float) -> list[Mark]:
    return [
        Bars(-np.flatnonzero(own), values[own], base=base, horizontal=True, series=series)
        for own, series in ((kept, 0), (~kept, None))
        if own.any()
    ]


def _paths(
    penalties: np.ndarray, paths: np.ndarray, order: np.ndarray, labels: Sequence[str]
) -> list[Mark]:
    """The first few in colour and by name, over the rest."""
    named, rest = order[:_MOST_NAMED], order[_MOST_NAMED:_MOST_PATHS]
    broken = np.vstack([paths[:, rest], np.full(len(rest), np.nan)]).T.ravel()
    across = np.tile(np.append(penalties, np.nan), len(rest))
    others: list[Mark] = [Line(across, broken, style="thin", series=None)] if len(rest) else []
    return others + [
        Line(penalties, paths[:, place], name=shortened(labels[place]), series=series)
        for series, place in enumerate(named)
    ]
