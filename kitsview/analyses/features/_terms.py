"""Categories as yes-or-no features, and the axes that name features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kitsview.analyses.feature_matrix import FeatureMatrix
from kitsview.core.columns import Column
from kitsview.core.figures import Axis

_LONGEST_TICK = 36


def with_indicators(matrix: FeatureMatrix) -> tuple[FeatureMatrix, np.ndarray]:
    """A feature such as `gender=male` for each level after a category's first, with its source."""
    terms: list[tuple[int, str, Column, np.ndarray]] = []
    for place, (name, column) in enumerate(zip(matrix.names, matrix.columns, strict=True)):
        values = matrix.values[:, place]
        if column.kind != "category":
            terms.append((place, name, column, values))
            continue
        levels = list(column.levels.items())
        for code in np.unique(values)[1:]:
            level, text = levels[int(code)]
            entry = Column(f"{column.label}: {text}", kind="boolean")
            terms.append((place, f"{name}={level}", entry, (values == code).astype(float)))
    places, names, columns, vectors = zip(*terms, strict=True)
    sources = np.array(places)
    wide = replace(
        matrix,
        values=np.array(vectors).T,
        names=names,
        columns=columns,
        imputed=matrix.imputed[:, sources],
    )
    return wide, sources


def with_gaps(matrix: FeatureMatrix) -> np.ndarray:
    return np.where(matrix.imputed, np.nan, matrix.values)


def shortened(label: str) -> str:
    """It keeps both ends, since radiomic features begin alike."""
    return label if len(label) <= _LONGEST_TICK else f"{label[:13]}…{label[-22:]}"


def names_down(labels: Sequence[str]) -> Axis:
    return Axis(ticks={-row: shortened(own) for row, own in enumerate(labels)})


def fitted_on(matrix: FeatureMatrix, partition: str | None) -> str:
    noun = "training patients" if partition else "patients"
    return f"{matrix.training.sum():,} {noun}"
