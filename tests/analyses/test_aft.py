"""Values from R are those of survreg in survival 3.5.3."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import WeibullAFTFitter

import kitsview
from kitsview.core.errors import InputError
from kitsview.core.figures import Line, Points

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LUNG = {
    # The intercept, two estimates, their errors, the scale and AIC.
    "weibull": [6.274853, -0.01225703, 0.3820851, 0.00695747, 0.1274768, 0.7540509, 2302.1089],
    "exponential": [6.359672, -0.01561871, 0.4809349, 0.00910568, 0.1670943, 1, 2318.1981],
    "log-normal": [6.407989, -0.02335646, 0.5192537, 0.00838824, 0.1551522, 1.0526759, 2325.5003],
    "log-logistic": [5.922315, -0.01400509, 0.4775092, 0.00771443, 0.1403553, 0.5655786, 2313.7945],
}


def run(table, **params):
    return kitsview.run("aft", table, **{"time": "time", "event": "event", **params})


def weibull_sample(count):
    random = np.random.default_rng(0)
    x = random.normal(size=count)
    time = 10 * np.exp(0.5 * x) * random.weibull(1.5, count)
    return pd.DataFrame({"x": x, "time": np.minimum(time, 20), "event": time < 20})


def curves(result):
    lines = (mark for mark in result.figures[0].panels[0].marks if isinstance(mark, Line))
    return {line.name.split(",")[0]: line for line in lines}


@pytest.mark.parametrize("name", LUNG)
def test_lung_matches_r(shared, name):
    lung = pd.read_csv(shared / "data/rdatasets/lung.csv")
    options = {"event": "status", "event_value": 2, "predictors": ["age", "sex"]}
    tables = run(lung, distribution=name, **options).tables
    own, terms = tables["distributions"].set_index("distribution"), tables["coefficients"]
    found = [*tables["model"]["intercept"], *terms["estimate"], *terms["std_error"]]
    assert [*found, *own.loc[name, ["scale", "aic"]]] == pytest.approx(LUNG[name], rel=1e-6)
    assert own.index.tolist() == sorted(LUNG, key=lambda each: LUNG[each][-1])
    assert terms["time_ratio"].tolist() == pytest.approx(np.exp(terms["estimate"]).tolist())


def test_those_censored_on_day_0_in_kits_are_counted_and_change_nothing(shared):
    kits = kitsview.open_cohort(shared / "data/kits19")
    result = kitsview.run("aft", kits, predictors="radiographic_size", distribution="weibull")
    assert result.tables["coefficients"]["estimate"][0] == pytest.approx(-0.2020820439)
    assert any(note.startswith("Left out 3 of 210 rows: follow-up ended") for note in result.notes)
    separated = kitsview.run("aft", kits, predictors=["malignant", "radiographic_size"])
    assert separated.tables["coefficients"]["p"].isna().tolist() == [True, False]
    assert any(note.startswith("Not estimated: “Malignant") for note in separated.notes)


def test_an_event_on_day_0_counts_as_within_that_day():
    table = pd.DataFrame({"time": [0, 0, 0, 4, 9, 20], "event": [1, 1, 0, 1, 0, 1]})
    result = run(table, distribution="exponential")
    assert result.tables["model"]["intercept"][0] == pytest.approx(np.log(34 / 4))
    assert any(note.startswith("2 events at time 0") and "at 0.5." in note for note in result.notes)


def test_delayed_entry_matches_lifelines_and_its_curve_follows_kaplan_meier():
    table = weibull_sample(1500).assign(entry=np.linspace(0, 6, 1500)).query("entry < time")
    table = pd.concat([table, weibull_sample(200).assign(entry=0)], ignore_index=True)
    result = run(table, predictors="x", entry="entry")
    peer = WeibullAFTFitter().fit(table, "time", "event", entry_col="entry")
    (row,) = result.tables["coefficients"].itertuples()
    expected = peer.summary.loc[("lambda_", "x"), ["coef", "se(coef)"]].tolist()
    assert [row.estimate, row.std_error] == pytest.approx(expected, rel=1e-3)
    assert result.tables["distributions"]["aic"][0] == pytest.approx(peer.AIC_)
    observed, fitted = (curves(result)[name] for name in ("Kaplan–Meier", "Weibull"))
    assert fitted.y == pytest.approx(np.interp(fitted.x, observed.x, observed.y), abs=0.03)


def test_the_true_distribution_wins_and_its_residuals_lie_on_the_line():
    result = run(weibull_sample(3000), predictors="x")
    assert result.summary.startswith("Weibull model of 3,000 patients")
    observed, fitted = (curves(result)[name] for name in ("Kaplan–Meier", "Weibull"))
    assert fitted.y == pytest.approx(np.interp(fitted.x, observed.x, observed.y), abs=0.02)
    (points,) = (m for m in result.figures[-1].panels[0].marks if isinstance(m, Points))
    assert points.y[points.x < 2] == pytest.approx(points.x[points.x < 2], abs=0.1)


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans(), st.integers(0, 2)), min_size=1))
def test_degenerate_samples_give_a_sane_result_or_a_message(rows):
    try:
        result = run(pd.DataFrame(rows, columns=["time", "event", "x"]), predictors="x")
    except InputError:
        return
    assert not (result.tables["coefficients"]["estimate"].abs() > 10).any()
    assert (result.tables["distributions"]["scale"] > 0.01).all()
    assert "nan" not in result.summary
    assert all(((line.y >= 0) & (line.y <= 1)).all() for line in curves(result).values())
