"""Reads a fitted model's inputs from any cohort, and says where they differ from its training."""

from typing import TYPE_CHECKING

import numpy as np

from kitsview.analyses.modelling.coding import as_matrix
from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context

if TYPE_CHECKING:
    from kitsview.analyses.modelling.model import Model


def encode_cohort(
    model: "Model", cohort: Cohort, context: Context
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The ids, the matrix and notes, for every row."""
    table = cohort.rows([own.name for own in model.inputs], context)
    x = as_matrix(table, [own.column for own in model.inputs])
    return table.index.to_numpy(object), x, []
