"""A user's table, and the shortest way from it to a task or a model."""

import numpy as np
import pandas as pd

import kitsview
from kitsview.analyses.modelling.fitting import fit_models
from kitsview.analyses.modelling.params import ClassParams, NumberParams
from kitsview.analyses.modelling.reading import read_task
from kitsview.core.context import LocalContext


def patients(rows=80, seed=0, prefix="P"):
    """With no prefix, the ids are 1 to n."""
    random = np.random.default_rng(seed)
    size, age = random.uniform(1, 9, rows).round(1), random.integers(40, 80, rows)
    return pd.DataFrame(
        {
            "id": [f"{prefix}{number}" for number in range(1, rows + 1)],
            "size": size,
            "age": age,
            "sex": random.choice(["F", "M"], rows),
            "outcome": (size - 5 + 1.5 * random.logistic(size=rows) > 0).astype(int),
        }
    )


def task(data, numeric=False, **given):
    params = (NumberParams if numeric else ClassParams)(**{"outcome": "outcome"} | given)
    return read_task(kitsview.open_cohort(data), params, LocalContext())


def fitted(data, names=("logistic",), numeric=False, **given):
    given = {"outcome": "outcome", "folds": 3, "repeats": 2} | given
    params = (NumberParams if numeric else ClassParams)(**given)
    return fit_models(task(data, numeric, **given), names, params, LocalContext())


def names(found):
    return [own.name for own in found.inputs]
