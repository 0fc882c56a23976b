"""The figures of `correlation`."""

from collections.abc import Sequence

import numpy as np

from kitsview.analyses.feature_matrix import FeatureMatrix
from kitsview.analyses.features._terms import names_down
from kitsview.core.figures import Axis, Bars, Figure, HeatMap, Line, Mark, Panel, Rule
from kitsview.stats.dendrogram import Dendrogram, dendrogram

_TREE_SHARE = 0.18
_MOST_BARS = 20
_MOST_SDS = 3


def similarity_figure(
    correlations: np.ndarray, labels: Sequence[str], linkage: np.ndarray, title: str
) -> Figure:
    tree = dendrogram(linkage)
    names = [labels[place] for place in tree.order]
    cells = correlations[np.ix_(tree.order, tree.order)].astype(np.float32)
    marks = [
        HeatMap(cells, title, (-1, 1), diverging=True, rows=names, columns=names),
        _at_the_right(tree, len(names)),
    ]
    panel = Panel(
        Axis("The same features, in the same order", ticks={0: ""}), names_down(names), marks
    )
    return Figure("similarity", "Features, ordered by the strength of their correlation", [panel])


def patients_figure(
    matrix: FeatureMatrix, drawn: np.ndarray, distances: np.ndarray, feature_linkage: np.ndarray
) -> Figure:
    from scipy.cluster.hierarchy import linkage

    patients, features = dendrogram(linkage(distances, "average")), dendrogram(feature_linkage)
    rows = drawn[patients.order]
    scores = np.where(matrix.imputed, np.nan, matrix.standardised())[np.ix_(rows, features.order)]
    names = [matrix.labels[place] for place in features.order]
    marks = [
        HeatMap(
            scores.T.astype(np.float32),
            "SD from the mean",
            (-_MOST_SDS, _MOST_SDS),
            diverging=True,
            rows=names,
            columns=matrix.cases[rows].tolist(),
            cases="columns",
        ),
        _at_the_right(features, len(rows)),
        Line(patients.positions, 0.5 + _reach(patients, len(names)), style="thin", series=None),
    ]
    panel = Panel(Axis("Patients", ticks={0: ""}), names_down(names), marks)
    return Figure("patients", "Patients, ordered by Gower distance", [panel])


def vif_figure(vif: np.ndarray, labels: Sequence[str]) -> list[Figure]:
    """Of the largest finite factors, if there are any."""
    finite = np.flatnonzero(np.isfinite(vif))
    shown = finite[np.argsort(-vif[finite], kind="stable")][:_MOST_BARS]
    if not len(shown):
        return []
    marks: list[Mark] = [
        Bars(-np.arange(len(shown)), vif[shown], base=1.0, horizontal=True),
        Rule(x=10, series=None),
    ]
    across = Axis("Variance inflation factor", log=True, limits=(1, 1.3 * max(vif[shown[0]], 10)))
    panel = Panel(across, names_down([labels[place] for place in shown]), marks)
    part = "" if len(shown) == len(vif) else f": the {len(shown)} largest finite factors"
    return [Figure("inflation", f"Variance inflation{part}", [panel])]


def _at_the_right(tree: Dendrogram, columns: int) -> Line:
    return Line(columns - 0.5 + _reach(tree, columns), -tree.positions, style="thin", series=None)


def _reach(tree: Dendrogram, cells: int) -> np.ndarray:
    """The heights, scaled to a margin beside so many cells."""
    return cells * (0.01 + _TREE_SHARE * tree.heights / (np.nanmax(tree.heights) or 1))
