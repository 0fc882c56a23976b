"""The tables of a clustering. Clusters are numbered from 1."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kitsview.analyses.feature_matrix import FeatureMatrix
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.core.columns import Column, Dictionary

if TYPE_CHECKING:
    from kitsview.stats.clustering.solution import Solution

CRITERIA = {
    "separation": "separation",
    "silhouette": "silhouette",
    "gap": "gap statistic",
    "bic": "BIC",
    "consensus": "consensus",
}
COLUMNS: Dictionary = {
    **COMMON_COLUMNS,
    "cluster": Column("Cluster"),
    "k": Column("Clusters"),
    "distinct": Column("Distinct"),
    "valley": Column("Valley density, share of peak", decimals=2),
    "silhouette": Column("Silhouette", decimals=2),
    "gap": Column("Gap statistic", decimals=3),
    "gap_error": Column("Gap standard error", decimals=3),
    "bic": Column("BIC", decimals=1),
    "covariance": Column("Mixture covariance"),
    "pac": Column("Ambiguous pairs (PAC)", decimals=2),
    "stability": Column("Stability (Jaccard)", decimals=2),
    "typical": Column("Most typical patient"),
    "rank": Column("Rank, most typical first"),
    "probability": Column("Probability of its cluster", decimals=3),
    "component_1": Column("Component 1", decimals=2),
    "component_2": Column("Component 2", decimals=2),
    "unit": Column("Unit"),
    "median": Column("Median"),
    "lower_quartile": Column("Lower quartile"),
    "upper_quartile": Column("Upper quartile"),
    "difference": Column("Difference from the overall mean", "SD", decimals=2),
}


def tables(
    found: "Solution", matrix: FeatureMatrix, scaled: FeatureMatrix
) -> dict[str, pd.DataFrame]:
    patients = _patients(found, matrix)
    if found.k == 1:
        return {"criteria": _criteria(found), "patients": patients}
    groups = patients.sort_values("rank").groupby("cluster", as_index=False)
    clusters = groups.agg(
        patients=("case", "size"), silhouette=("silhouette", "mean"), typical=("case", "first")
    )
    clusters.insert(3, "stability", found.stability)
    return {
        "clusters": clusters,
        "criteria": _criteria(found),
        "profiles": _profiles(found, matrix, scaled),
        "patients": patients,
    }


def _patients(found: "Solution", matrix: FeatureMatrix) -> pd.DataFrame:
    table = pd.DataFrame({"case": matrix.cases, "cluster": found.labels + 1})
    if found.k > 1:
        table["silhouette"] = found.silhouettes
    if found.probabilities is not None:
        table["probability"] = found.probabilities
    table["rank"] = pd.Series(found.remoteness).groupby(found.labels).rank("first").astype(int)
    return table.assign(component_1=found.map[:, 0], component_2=found.map[:, 1])


def _criteria(found: "Solution") -> pd.DataFrame:
    search = found.search
    counts = sorted(search.mixtures.fits)
    own = [search.candidates.get(k) for k in counts]
    fits = [search.mixtures.fits[k] for k in counts]
    return pd.DataFrame(
        {
            "k": counts,
            "distinct": pd.array([c.valleys.distinct if c else None for c in own], "boolean"),
            "valley": [c.valleys.weakest.floor if c else np.nan for c in own],
            "p": [c.valleys.weakest.p if c else np.nan for c in own],
            "silhouette": [c.silhouettes.mean() if c else np.nan for c in own],
            "gap": search.gap.gap,
            "gap_error": search.gap.error,
            "bic": [fit.bic if np.isfinite(fit.bic) else np.nan for fit in fits],
            "covariance": [fit.shape for fit in fits],
            "pac": [c.ambiguous if c else np.nan for c in own],
        }
    )


def _profiles(found: "Solution", matrix: FeatureMatrix, scaled: FeatureMatrix) -> pd.DataFrame:
    """The features that tell the clusters apart best come first."""
    members = [found.labels == c for c in range(found.k)]
    scores = scaled.standardised()
    means = np.array([scores[own].mean(axis=0) for own in members])
    order = np.argsort(-np.bincount(found.labels) @ means**2, kind="stable")
    quartiles = np.array([np.percentile(matrix.values[own], [25, 50, 75], 0) for own in members])
    lower, median, upper = quartiles[:, :, order].transpose(1, 2, 0).reshape(3, -1)
    return pd.DataFrame(
        {
            "feature": np.repeat([matrix.names[n] for n in order], found.k),
            "unit": np.repeat([matrix.columns[n].unit for n in order], found.k),
            "cluster": np.tile(np.arange(found.k) + 1, len(order)),
            "median": median,
            "lower_quartile": lower,
            "upper_quartile": upper,
            "difference": means[:, order].T.ravel(),
        }
    )
