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


def test_survival_gets_a_curve_and_a_sample_size(demo):
    result = kitsview.run("learning-curve", demo, learner="cox", steps=2, folds=3, repeats=1)
    curve = result.tables["curve"].query("metric == 'concordance'")
    assert curve["estimate"].iloc[-1] > 0.62
    assert curve["apparent"].iloc[0] > curve["estimate"].iloc[0]
    assert result.tables["sample_size"]["criterion"].tolist() == ["shrinkage", "optimism"]


def test_the_sample_size_for_survival_matches_pmsampsize():
    needed = sample_size.for_survival(25, 0.065 * 2.07, 0.051)
    assert needed == {"shrinkage": 4286, "optimism": 866}


def test_a_concordance_implies_the_r_squared_of_a_fitted_cox_model():
    random = np.random.default_rng(0)
    x = random.normal(size=5000)
    wait, lost = random.exponential(np.exp(-0.7 * x)), random.exponential(1, 5000)
    table = pd.DataFrame({"x": x, "time": np.minimum(wait, lost), "event": wait < lost})
    fit = kitsview.run("cox", table, time="time", event="event", predictors=["x"]).tables["model"]
    implied = sample_size.r_squared_of_concordance(fit["concordance"][0], table["event"].mean())
    assert implied == pytest.approx(1 - np.exp(-fit["statistic"][0] / 5000), rel=0.15)
