"""Curves, tests and regressions where a patient has several rows at risk.

Values from R are those of survival 3.5.3, with `cluster`. Its curves of several states ignore
that option, so there the values are the slopes of survfit's estimates in each patient's weight.
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import kitsview
from kitsview.stats.distributions import Z_95
from kitsview.stats.few_clusters import FEW
from kitsview.stats.survival import hazard
from kitsview.stats.survival.adjusted import mean_survival
from kitsview.stats.survival.cox import fit_cox
from kitsview.stats.survival.incidence import aalen_johansen
from kitsview.stats.survival.kaplan_meier import kaplan_meier, log_rank
from kitsview.stats.survival.robust_incidence import incidence_error, robust_gray_test
from tests.benchmarks.clustered_alarms import trend_p

COLON = {"time": "time", "event": "status", "at": [365, 1825], "horizon": 2000}
ROWS = st.lists(
    st.tuples(st.integers(0, 6), st.integers(-3, 5), st.integers(0, 2), st.integers(0, 4)),
    min_size=2,
    max_size=25,
).filter(lambda rows: len({row[3] for row in rows}) > 1)
"""Time, entry, cause and patient."""


@pytest.fixture
def colon(shared):
    return pd.read_csv(shared / "data/rdatasets/colon.csv")


@pytest.fixture
def lesions():
    """One to four lesions each, which share a frailty and an end of follow-up."""
    random, patients = np.random.RandomState(0), 120
    patient = np.repeat(np.arange(patients), random.randint(1, 5, patients))
    size, arm = random.normal(size=len(patient)), random.randint(0, 3, patients)[patient]
    frailty = random.gamma(1, size=(2, patients))[:, patient]
    own, other = random.exponential(10, (2, len(patient))) / frailty
    end = random.uniform(2, 30, patients)[patient]
    times = np.array([end, own * np.exp(-0.4 * size), 2 * other])
    time = times.min(axis=0) + np.arange(len(patient)) * 1e-6
    began = np.floor(time * random.uniform(size=len(patient)) ** 3)
    columns = {"time": time, "whole": np.ceil(time), "cause": times.argmin(axis=0), "began": began}
    return pd.DataFrame({"patient_id": patient, "size": size, "arm": arm, **columns})


def test_bands_and_what_follows_from_them_match_r(colon):
    tables = kitsview.run("kaplan-meier", colon, **COLON, by="sex").tables
    lower, upper = (tables["survival_at"][side].tolist() for side in ("lower", "upper"))
    assert lower == pytest.approx([0.7942968957, 0.4824099723, 0.8209571477, 0.4997176050])
    assert upper == pytest.approx([0.8522759063, 0.5703885974, 0.8743982983, 0.5847252995])
    assert tables["groups"]["median_lower"].tolist() == [1607, 1818]
    assert tables["groups"]["median_upper"][1] == 2910
    assert tables["restricted_means"]["std_error"][0] == pytest.approx(33.84945022)
    summed = tables["cumulative_hazard"].query("group == '0' and time <= 1825").iloc[-1]
    assert summed["hazard_upper"] == pytest.approx(
        0.6390842978 * np.exp(Z_95 * 0.04252662885 / 0.6390842978)
    )


def test_a_difference_within_patients_is_paired(colon):
    tables = kitsview.run("kaplan-meier", colon, **COLON, by="etype").tables
    errors, pair = tables["restricted_means"]["std_error"], tables["pairs"].iloc[0]
    assert errors.tolist() == pytest.approx([26.43862415, 21.94680666])
    assert (pair["mean_upper"] - pair["mean_difference"]) / Z_95 == pytest.approx(14.35653776)


def test_bands_with_delayed_entry_match_r(lesions):
    table, chosen = lesions.assign(ended=lesions["cause"] > 0), {"time": "whole", "entry": "began"}
    found = kitsview.run("kaplan-meier", table, **chosen, event="ended", at=[3, 10, 20])
    lower = found.tables["survival_at"]["lower"].tolist()
    assert lower == pytest.approx([0.48933540364, 0.16760307302, 0.06908626476])


@pytest.mark.parametrize(
    ("entry", "errors"),
    [
        (None, [0.02855450002, 0.03600707373, 0.04209275050]),
        ("began", [0.03613645043, 0.03866495782, 0.04073989224]),
    ],
)
def test_errors_of_incidence_match_r(lesions, entry, errors):
    chosen = {"time": "whole", "cause": "cause", "at": [3, 10, 20], "entry": entry}
    table = kitsview.run("competing-risks", lesions, **chosen).tables["incidence"]
    assert table["std_error"][:3].tolist() == pytest.approx(errors)


def test_regressions_match_cifreg_of_mets_and_coxph(lesions):
    chosen = {"time": "time", "cause": "cause", "predictors": ["size", "arm"]}
    errors = kitsview.run("competing-risks", lesions, **chosen).tables["coefficients"]["std_error"]
    from_r = [0.07803745045, 0.12817971322, 0.07677551224, 0.12209121563]
    assert errors[:4].tolist() == pytest.approx(from_r)


def test_grays_test_matches_the_slopes_of_his_score_in_r(lesions):
    result = kitsview.run("competing-risks", lesions, time="whole", cause="cause", by="arm")
    test = result.tables["tests"].iloc[0]
    assert (test["statistic"], test["df"]) == (pytest.approx(0.01600876339), 2)
    assert any("one cluster" in note for note in result.notes)


@pytest.mark.parametrize("name", ["kaplan-meier", "competing-risks"])
def test_a_group_of_one_patient_has_no_interval(lesions, name):
    patient = lesions.query("cause == 1")["patient_id"].mode()[0]
    table = lesions.assign(alone=lesions["patient_id"] == patient, grew=lesions["cause"] == 1)
    result = kitsview.run(name, table, time="whole", event="grew", by="alone")
    curves = result.tables["survival" if name == "kaplan-meier" else "curves"]
    assert curves.filter(like="upper").iloc[-1].isna().all()
    assert any("one patient has none" in note for note in result.notes)


def test_rows_that_go_on_after_an_event_are_clustered_but_a_split_in_time_is_not(lesions):
    once = lesions.drop_duplicates("patient_id").assign(began=0.0, ended=lambda t: t.cause > 0)
    half, chosen = once["time"] / 2, {"time": "time", "event": "ended", "entry": "began"}
    for earlier in (False, True):
        table = pd.concat([once.assign(time=half, ended=earlier), once.assign(began=half)])
        notes = kitsview.run("kaplan-meier", table, **chosen).notes
        assert any("one cluster" in note for note in notes) == earlier


def test_copies_of_a_row_narrow_no_band(lesions):
    time, event, found = lesions["time"].to_numpy(), lesions["cause"].to_numpy() == 1, []
    for rows in (np.arange(len(time)), np.tile(np.arange(len(time)), 3)):
        curve = kaplan_meier(time[rows], event[rows], clusters=rows)
        found.append(hazard.smoothed_hazard(curve, np.array([3.0, 5.0]), 2))
    assert found[1] == pytest.approx(found[0])
    plain = hazard.smoothed_hazard(kaplan_meier(time, event), np.array([3.0, 5.0]), 2)
    assert found[0] == pytest.approx(plain, rel=0.02)


@given(ROWS)
def test_the_error_is_that_of_the_slopes_in_each_patients_weight(rows):
    time, entry, cause, patient = np.array(rows).T
    entry, times = np.minimum(entry, time - 1), np.unique(time)[:, None]
    # An imaginary nudge gives a slope with no rounding.
    weights = 1 + 1e-20j * (patient[:, None] == np.arange(5))
    at_risk = ((entry < times) & (times <= time)) @ weights
    own, ended = (((times == time) & each) @ weights / at_risk for each in (cause == 1, cause > 0))
    free = np.vstack([np.ones(5), np.cumprod(1 - ended, axis=0)[:-1]])
    variance = np.square(np.cumsum(free * own, axis=0).imag * 1e20).sum(axis=1)
    arrays = time, cause == 1, cause == 2, entry
    errors = incidence_error(*arrays, patient)
    assert errors**2 == pytest.approx([0, *variance], abs=1e-12)
    assert errors.shape == aalen_johansen(*arrays).time.shape


@given(ROWS)
def test_with_nothing_competing_grays_test_is_the_robust_log_rank_test(rows):
    # Patients who leave before any event add nothing, but make the clusters many.
    idle = [(-1, 0, 0, 5 + number) for number in range(FEW)]
    time, group, cause, patient = np.array([*rows, *idle]).T
    event, group = (cause > 0) | (time == min(rows)[0]), group % 3
    ours = robust_gray_test(time, event, np.zeros(len(time), bool), group, patient)
    usual = log_rank(time, event, group, clusters=patient)
    assert (ours.statistic, ours.df) == (pytest.approx(usual.statistic, nan_ok=True), usual.df)


def test_proportional_hazards_are_tested_as_by_the_score_residuals_of_coxph(colon):
    """In R, of rows split at every event, with each term times g(t) added at a coefficient of 0."""
    given = {"time": "time", "event": "status", "predictors": ["sex", "age", "node4"]}
    robust, plain = (
        kitsview.run("cox", colon[colon["id"] <= 150], errors=errors, **given).tables
        for errors in ("auto", "model")
    )
    assert robust["proportional_hazards"]["statistic"].tolist() == pytest.approx(
        [0.5850962871, 0.0595291937, 3.2326927634, 3.5306302388]
    )
    assert plain["proportional_hazards"]["statistic"].iloc[-1] == pytest.approx(5.5872869702)


def test_proportional_hazards_are_seldom_doubted_when_they_hold():
    plain, robust = (np.array([trend_p(seed, 40) for seed in range(200)]) < 0.05).mean(axis=0)
    assert plain > 0.15
    assert 0.02 <= robust <= 0.09


@pytest.mark.parametrize("penalty", ["none", "firth"])
def test_copies_of_a_row_add_next_to_no_evidence_to_firths_estimate(lesions, penalty):
    once = lesions.drop_duplicates("patient_id").eval("spared = cause != 1 and patient_id % 5 == 0")
    thrice = pd.concat([once.assign(time=once["time"] + 1e-7 * copy) for copy in range(3)])
    given = {"time": "time", "event": "cause", "event_value": "1", "penalty": penalty}
    one, three = (
        kitsview.run("cox", own, predictors=["size", "spared"], **given).tables["coefficients"]
        for own in (once, thrice)
    )
    assert three["method"][1] == "firth"
    assert np.log(three["p"][1]) == pytest.approx(np.log(one["p"][1]), rel=0.4)
    if penalty == "firth":
        assert three["std_error"][0] == pytest.approx(one["std_error"][0], rel=0.03)


def test_an_adjusted_band_is_that_of_the_slopes_in_each_patients_weight(lesions):
    own = lesions[lesions["patient_id"] < 100]
    patient, time, x = (own[name].to_numpy() for name in ("patient_id", "time", ["size"]))
    event, strata, times = own["cause"].to_numpy() == 1, patient % 2, np.array([3.0, 9.0])

    def curve(weights):
        fit = fit_cox(time, event, x, strata=strata, weights=weights, entry=own["began"].to_numpy())
        return mean_survival(fit, [x], strata, times, fit.covariance(patient), clusters=patient)

    mean, lower, _ = curve(np.ones(len(own)))
    slopes = [(curve(1 + 1e-4 * (patient == each))[0] - mean) / 1e-4 for each in range(100)]
    error = np.log(np.log(lower) / np.log(mean)) * -mean * np.log(mean) / Z_95
    assert error == pytest.approx(np.linalg.norm(slopes, axis=0), rel=2e-3)


def test_copies_of_a_row_narrow_no_band_of_a_risk_group(lesions):
    once = lesions.drop_duplicates("patient_id")
    given = {"time": "time", "event": "cause", "event_value": "1", "predictors": ["size"]}
    one, three = (
        kitsview.run("predict-survival", own, models=["cox"], repeats=1, **given)
        .tables["risk_groups"]
        .eval("upper - lower")
        .mean()
        for own in (once, pd.concat([once] * 3))
    )
    assert three == pytest.approx(one, rel=0.15)


@pytest.mark.parametrize(("patients", "is_few"), [(99, True), (100, False)])
def test_a_cox_model_of_few_clusters_says_so(patients, is_few):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"patient_id": np.arange(120) % patients, "size": random.random(120)})
    table = table.assign(time=random.exponential(size=120), status=1)
    result = kitsview.run("cox", table, time="time", event="status", predictors=["size"])
    assert any("leaving each out" in note for note in result.notes) == is_few


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cox", {"time": "time", "event": "status"}),
        ("aft", {"time": "time", "event": "status"}),
        ("logistic", {"outcome": "long"}),
        ("linear", {"outcome": "time", "cap": 2}),
    ],
)
def test_robust_errors_of_few_patients_follow_t_and_f(name, options):
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(120, 2)), columns=["size", "depth"])
    table = table.assign(patient_id=np.arange(120) % 8, time=random.exponential(size=120), status=1)
    table["long"] = table["time"] > 0.7
    tables = kitsview.run(name, table, predictors=["size", "depth"], **options).tables
    found, model = tables["coefficients"], tables["model"].iloc[0]
    z = found["estimate"] / found["std_error"]
    assert found["p"].tolist() == pytest.approx(2 * stats.t.sf(z.abs(), 7))
    margins = (found["upper"] - found["estimate"]) / found["std_error"]
    assert margins.tolist() == pytest.approx([2.364624] * len(found))
    assert model["p"] == pytest.approx(stats.f.sf(model["statistic"] * 6 / (2 * 7), 2, 6))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cox", {"time": "time", "event": "status"}),
        ("aft", {"time": "time", "event": "status"}),
        ("logistic", {"outcome": "long"}),
        ("linear", {"outcome": "time"}),
    ],
)
def test_a_level_of_one_patient_is_drawn_without_an_interval(name, options):
    random, patient = np.random.default_rng(1), np.arange(120) % 8
    table = pd.DataFrame({"patient_id": patient, "size": random.normal(size=120), "status": 1})
    table = table.assign(time=random.exponential(size=120), kind=np.where(patient, "a", "b"))
    table["long"] = table["time"] > 0.7
    result = kitsview.run(name, table, predictors=["size", "kind"], **options)
    assert result.tables["coefficients"]["p"].isna().tolist()[-2:] == [False, True]
    (panel,) = next(own for own in result.figures if own.name == "forest").panels
    assert [text.endswith("(no interval)") for text in panel.margin.values()] == [False, True]
    assert any("rests on one patient" in note for note in result.notes)


def test_bands_of_incidence_and_hazard_of_few_patients_follow_t(lesions):
    table, t = lesions.query("patient_id < 12"), stats.t.ppf(0.975, 11)
    found = kitsview.run("competing-risks", table, time="time", cause="cause", at=[5])
    value, error, upper = found.tables["incidence"].iloc[0][
        ["incidence", "std_error", "incidence_upper"]
    ]
    assert upper == pytest.approx(value ** np.exp(t * error / (value * np.log(value))))
    time, event, patient = (table[name].to_numpy() for name in ("time", "cause", "patient_id"))
    curve = kaplan_meier(time, event == 1, clusters=patient)
    summed, _, upper = hazard.cumulative_hazard(curve)[:, -1]
    rows, event = curve.clustered
    error = np.linalg.norm(rows.by_patient(event, np.ones(len(curve.time))))
    assert upper == pytest.approx(summed * np.exp(t * error / summed))


def test_restricted_means_of_few_patients_follow_t(lesions):
    table = lesions.query("patient_id < 12").assign(
        late=lambda t: t.patient_id >= 5, ended=lambda t: t.cause > 0
    )
    tables = kitsview.run("kaplan-meier", table, time="time", event="ended", by="late").tables
    means, pair = tables["restricted_means"], tables["pairs"].iloc[0]
    upper = means["restricted_mean"] + stats.t.ppf(0.975, [4, 6]) * means["std_error"]
    lower = (2 * means["restricted_mean"] - upper).clip(lower=0)
    assert means["mean_lower"].tolist() == pytest.approx(lower.tolist())
    assert means["mean_upper"].tolist() == pytest.approx(
        upper.clip(upper=means["horizon"]).tolist()
    )
    z = pair["mean_difference"] / np.linalg.norm(means["std_error"])
    assert pair["mean_p"] == pytest.approx(2 * stats.t.sf(abs(z), 4))


@pytest.mark.parametrize("cap", [None, 15])
def test_the_only_predictor_is_tested_as_all_terms_are(lesions, cap):
    table = lesions.query("patient_id < 12").assign(kind=lambda t: t.cause.map("c{}".format))
    tables = kitsview.run("linear", table, outcome="time", predictors=["kind"], cap=cap).tables
    assert tables["predictors"]["p"][0] == pytest.approx(tables["model"]["p"][0])
