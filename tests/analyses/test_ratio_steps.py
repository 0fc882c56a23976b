"""A forest gives each ratio per a step that patients can differ by."""

import numpy as np
import pandas as pd
import pytest

import kitsview

SURVIVAL = {"time": "days", "event": "died"}
MODELS = [
    ("cox", SURVIVAL, "hazard_ratio"),
    ("cox", SURVIVAL | {"varying": ["shape"]}, "hazard_ratio"),
    ("aft", SURVIVAL, "time_ratio"),
    ("competing-risks", {"time": "days", "event": "cause"}, "hazard_ratio"),
    ("logistic", {"outcome": "ill"}, "odds_ratio"),
]


def patients(scale=1.0):
    rng = np.random.default_rng(1)
    shape, died = rng.normal(0.8, 0.05, 120), rng.random(120) < 0.7
    table = {
        "shape": shape * scale,
        "share": rng.random(120),
        "days": rng.exponential(100 * np.exp(8 * (shape - 0.8))),
        "died": died,
        "cause": died * rng.integers(1, 3, 120),
        "ill": shape + rng.normal(0, 0.08, 120) < 0.8,
    }
    return pd.DataFrame(table)


def forest_of(result):
    (panel, *_) = next(own for own in result.figures if own.name == "forest").panels
    return list(panel.y.ticks.values()), list(panel.margin.values())


@pytest.mark.parametrize(("name", "params", "ratio"), MODELS)
def test_a_ratio_per_tenth_is_that_of_the_column_times_ten(name, params, ratio):
    own, tenfold = (
        kitsview.run(name, patients(scale), predictors=["shape", "share"], **params)
        for scale in (1, 10)
    )
    (labels, ratios), (whole, expected) = forest_of(own), forest_of(tenfold)
    assert ratios == expected
    assert labels == [text.replace("shape (per unit)", "shape (per 0.1)") for text in whole]
    assert labels != whole
    table = own.tables["coefficients"]
    np.testing.assert_allclose(table[ratio], np.exp(table["estimate"]))


def test_the_summary_gives_the_ratio_per_step_too():
    result = kitsview.run("cox", patients(), predictors=["shape"], **SURVIVAL)
    assert result.summary.endswith(f"which is {forest_of(result)[1][0]} per 0.1.")
