import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kitsview
from kitsview.cohort.derived import Derived
from kitsview.cohort.editing import add_derived, remove_derived
from kitsview.core.errors import ChoiceNeededError, InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
EGFR_TERMS = ["last_preop_egfr", "radiographic_size", "surgical_procedure"]


@pytest.fixture(scope="module")
def kits(shared):
    return kitsview.open_cohort(shared / "data" / "kits19")


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "reference" / "statistics.json").read_text())


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(3)
    x, arm = rng.normal(size=120), rng.choice(["a", "b", "c"], 120)
    y = 10 + 2 * x + 3 * (arm == "c") + rng.normal(size=120) * 2
    return pd.DataFrame(
        {"x": x, "arm": arm, "y": y, "ill": (y + 4 * rng.normal(size=120) > 11) * 1}
    )


def assert_matches(result, rows):
    expected = [[values[1], values[2], values[4]] for values in ([*row.values()] for row in rows)]
    found = result.tables["coefficients"][["estimate", "std_error", "p"]]
    assert_allclose(found, expected, rtol=1e-4)


def test_malignancy_as_in_r(kits, reference):
    predictors = ["radiographic_size", "age_at_nephrectomy", "gender", "body_mass_index"]
    result = kitsview.run("logistic", kits, predictors=predictors)
    assert_matches(result, reference["kits19_logistic_malignant"])
    assert result.tables["model"]["method"].item() == "maximum-likelihood"


@pytest.mark.parametrize("cap", [None, 90])
def test_capped_egfr_is_a_tobit_as_in_r_even_unasked(kits, reference, cap):
    result = kitsview.run("linear", kits, predictors=EGFR_TERMS, cap=cap)
    expected = reference["kits19_postop_egfr_tobit_capped_at_90"]
    assert_matches(result, expected["coefficients"][:-1])
    assert result.tables["model"]["scale"].item() == pytest.approx(expected["scale"])
    assert result.summary.startswith("Tobit")
    assert any("22 rows" in note and "bound" in note for note in result.notes)


def test_egfr_decline_as_in_r_and_with_a_word_on_its_bounds(kits, reference):
    cohort = add_derived(kits, Derived("decline", "last_preop_egfr - first_postop_egfr"))
    try:
        result = kitsview.run("linear", cohort, outcome="decline", predictors=EGFR_TERMS)
    finally:
        remove_derived(cohort, "decline")
    assert_matches(result, reference["kits19_egfr_decline_least_squares"]["coefficients"])
    assert "In 24 rows it was calculated from a bound" in result.summary


def test_least_squares_on_bounds_says_so(kits):
    result = kitsview.run("linear", kits, predictors=EGFR_TERMS, method="least-squares")
    assert "takes 11 bounds as exact" in result.summary


def test_withheld_values_of_kits23_are_bounds(shared):
    cohort = kitsview.open_cohort(shared / "data" / "kits23")
    result = kitsview.run("linear", cohort, predictors=["age_at_nephrectomy"])
    assert result.tables["model"]["censored"].item() == 60


def test_the_planted_effects_are_found(demo):
    logistic = kitsview.run("logistic", demo).tables["coefficients"].set_index("term")
    assert logistic.lower["radiographic_size"] < 0.55 < logistic.upper["radiographic_size"]
    linear = kitsview.run("linear", demo).tables["coefficients"].set_index("term")
    radical = linear.loc["surgical_procedure=radical_nephrectomy"]
    assert radical.lower < -15 < radical.upper < 0


@pytest.mark.parametrize("name", ["logistic", "linear"])
@pytest.mark.parametrize("field", ["predictors", "splines"])
def test_a_later_column_is_refused_until_the_decision_time_moves(demo, name, field):
    with pytest.raises(InputError, match="known only at pathology"):
        kitsview.run(name, demo, **{field: ["pathologic_size"]})
    options = {"predictors": ["gender"], field: ["pathologic_size"]}
    result = kitsview.run(name, demo, decision_time="at pathology", **options)
    assert result.tables["coefficients"]["term"].str.startswith("pathologic_size").any()


def test_a_recoding_of_the_outcome_is_refused_or_left_out(table):
    leaky = table.assign(label=table["ill"].map({0: "no", 1: "yes"}), twice=2 * table["y"])
    with pytest.raises(InputError, match="under another name"):
        kitsview.run("logistic", leaky, outcome="ill", predictors=["x", "label"])
    with pytest.raises(InputError, match="under another name"):
        kitsview.run("linear", leaky, outcome="y", predictors=["x", "twice"])
    result = kitsview.run("linear", leaky, outcome="y")
    assert "twice" not in result.tables["coefficients"]["term"].tolist()


def test_separation_gets_firths_method_by_name_and_a_doubt():
    rows = pd.DataFrame({"dose": np.arange(30) * 1.5, "ill": np.arange(30) >= 15})
    result = kitsview.run("logistic", rows, outcome="ill", predictors=["dose"])
    slope = result.tables["coefficients"].iloc[1]
    assert 0 < slope.lower < slope.estimate < slope.upper < 10
    assert "Firth" in result.summary
    assert "Firth" in result.figures[0].title
    assert "Check that “dose”" in result.summary


def test_an_unclear_positive_class_is_asked_for(table):
    coded = table.assign(ill=table["ill"] + 1)
    for outcome in ("ill", "arm"):
        with pytest.raises(ChoiceNeededError, match="--positive"):
            kitsview.run("logistic", coded, outcome=outcome, predictors=["x"])
    one, two = (
        kitsview.run("logistic", coded, outcome="ill", predictors=["x"], positive=level)
        for level in (1, 2)
    )
    assert_allclose(*(s * r.tables["coefficients"].estimate for s, r in [(1, one), (-1, two)]))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("logistic", {"outcome": "ill"}),
        ("logistic", {"outcome": "ill", "method": "firth"}),
        ("linear", {"outcome": "y"}),
        ("linear", {"outcome": "y", "cap": 13}),
    ],
)
def test_copying_a_patients_row_adds_no_evidence(table, name, options):
    named = table.assign(patient_id=[f"p{n}" for n in range(len(table))])
    once, often = (
        kitsview.run(name, rows, predictors=["x", "arm"], **options).tables["coefficients"]
        for rows in (named, pd.concat([named] * 4, ignore_index=True))
    )
    assert_allclose(often.estimate, once.estimate, rtol=1e-6)
    assert_allclose(often.std_error, once.std_error, rtol=0.2)


def test_bounds_in_a_users_file_are_read_on_both_sides(table, tmp_path):
    typed = np.select([table.y >= 13, table.y < 8], [">=13", "<8"], table.y.astype(str))
    table.assign(y=typed).to_csv(tmp_path / "own.csv", index=False)
    result = kitsview.run("linear", tmp_path / "own.csv", outcome="y", predictors=["x", "arm"])
    slope = result.tables["coefficients"].set_index("term").loc["x"]
    assert slope.lower < 2 < slope.upper
    assert "at least 13 and" in result.summary
    assert "at most 8" in result.summary


def test_a_group_that_is_all_at_the_cap_gets_no_slope(table):
    rows = table.assign(rare=(table.y > 13) & (table.index % 3 == 0))
    result = kitsview.run("linear", rows, outcome="y", predictors=["x", "rare"], cap=13)
    assert result.tables["coefficients"]["estimate"].isna().tolist() == [False, False, True]
    assert any(note.startswith("Not estimated: “rare") for note in result.notes)


def test_a_predictor_that_is_constant_once_its_gaps_are_gone_is_refused(table):
    rows = table.assign(flag=np.where(table.x > 0, 1, np.nan))
    with pytest.raises(InputError, match="no variation in “flag"):
        kitsview.run("logistic", rows, outcome="ill", predictors=["flag"])


def test_a_spline_finds_a_bend_and_its_curve_follows_it(table):
    bent = table.assign(y=table.y - 2 * table.x + 3 * np.abs(table.x))
    result = kitsview.run("linear", bent, outcome="y", predictors=["arm"], splines=["x"])
    assert result.tables["non_linearity"]["p"].item() < 1e-6
    band = result.figures[1].panels[0].marks[0]
    assert np.interp([-1.5, 1.5], band.x, band.lower).min() > 1.5
    assert list(result.figures[0].panels[0].y.ticks.values()) == ["arm: b vs a", "arm: c vs a"]


def test_an_outlier_is_the_most_influential_point_and_opens_its_patient(table):
    rows = table.assign(
        y=table.y.mask(table.x == table.x.max(), -20), id=[f"p{n}" for n in table.index]
    )
    result = kitsview.run("linear", rows, outcome="y", predictors=["x"])
    points = result.figures[-1].panels[1].marks[1]
    assert points.cases[np.argmax(points.y)] == f"p{table.x.argmax()}"


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (3, {"predictors": ["x", "arm"]}, "only 3 patients|too many"),
        (120, {"predictors": ["x"], "cap": -50}, "constant"),
        (120, {"predictors": ["x"], "splines": ["ill"]}, "too few different values"),
        (120, {"predictors": ["x"], "splines": ["arm"]}, "no curve"),
        (120, {"predictors": ["x"], "cap": 12, "method": "least-squares"}, "cannot allow"),
        (120, {"predictors": ["y"]}, "outcome itself"),
    ],
)
def test_what_cannot_be_fitted_is_named(table, rows, options, message):
    with pytest.raises(InputError, match=message):
        kitsview.run("linear", table[:rows], outcome="y", **options)
