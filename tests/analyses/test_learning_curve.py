import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.core.errors import InputError
from kitsview.stats.learning import sample_size
from tests.analyses.modelling.tables import patients

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_a_regressions_error_falls_as_theory_says():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(500, 10))).add_prefix("x")
    table["outcome"] = table.sum(axis=1) + (noise := random.normal(size=500))
    result = kitsview.run("learning-curve", table, learner="linear", steps=4)
    curve = result.tables["curve"].query("metric == 'rmse'")
    rows = curve["patients"].to_numpy()
    held_out, apparent = (1 + 1 / rows) * (rows - 2) / (rows - 12), 1 - 11 / rows
    np.testing.assert_allclose(curve["estimate"], noise.std() * np.sqrt(held_out), rtol=0.04)
    np.testing.assert_allclose(curve["apparent"], noise.std() * np.sqrt(apparent), rtol=0.06)


def test_the_expected_score_restates_the_sample_size_and_not_the_curve():
    table = patients(120)
    first = kitsview.run("learning-curve", table, learner="logistic", steps=2, repeats=1)
    second = kitsview.restate(first, table, expected=0.7, width=0.2)
    assert second.tables["curve"] is first.tables["curve"]
    share = table["outcome"].mean()
    needed = sample_size.for_classes(3, share, sample_size.r_squared_of_auc(0.7, share))
    needed["auc"] = sample_size.for_auc(0.7, share, 0.2)
    assert second.tables["sample_size"].set_index("criterion")["needed"].to_dict() == needed


def test_several_classes_get_a_curve_but_no_sample_size():
    table = patients(90).assign(outcome=["a", "b", "c"] * 30)
    result = kitsview.run("learning-curve", table, learner="logistic", steps=2, repeats=1)
    assert list(result.tables) == ["curve"]


def test_too_few_for_a_curve_are_refused():
    with pytest.raises(InputError, match="too few"):
        kitsview.run("learning-curve", patients(12).assign(outcome=[0, 1] * 6))
