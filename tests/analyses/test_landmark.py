"""Values from R are those of coxph in survival 3.5.3, on rows that were built by hand."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kitsview
from kitsview.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def run(table, **params):
    return kitsview.run("landmark", table, **{"time": "time", "event": "event", **params})


@pytest.fixture(scope="module")
def visits(shared):
    table = pd.read_csv(shared / "data/rdatasets/pbcseq.csv")
    return table.assign(time=table["futime"], event=table["status"] == 2)


PBC = {"marker": "bili", "predictors": "age", "landmarks": [365, 730], "window": 1000}


def test_a_table_of_visits_matches_r(visits):
    tables = run(visits, **PBC).tables
    comparison = tables["marker_ratios"]
    assert comparison["analysis"].tolist() == ["naive", "landmark", "landmark", "time-varying"]
    estimates = [0.08908026637, 0.20678645183, 0.1692595494, 0.17871429279]
    assert comparison["estimate"].tolist() == pytest.approx(estimates)
    assert comparison["std_error"][1:].tolist() == pytest.approx(
        [0.01828087, 0.01365247, 0.0092207]
    )
    assert comparison[["patients", "events"]][1:3].to_numpy().tolist() == [[290, 118], [278, 107]]
    assert tables["coefficients"]["estimate"].tolist() == pytest.approx([0.17276076, 0.05776942])
    assert tables["coefficients"]["std_error"].tolist() == pytest.approx([0.01918911, 0.01235492])
    first = tables["landmarks"].iloc[0]
    assert first["survival"] == pytest.approx(0.8282247897)
    assert first["predicted"] == pytest.approx(first["survival"], abs=0.02)
    assert first["brier"] < first["brier_null"]
    assert first["brier_null"] == pytest.approx(first["survival"] * (1 - first["survival"]))


def test_nothing_measured_after_a_landmark_reaches_it(visits):
    changed = visits.assign(bili=visits["bili"].mask(visits["day"] > 730, 99))
    before, after = (run(table, **PBC).tables for table in (visits, changed))
    for name in ("landmarks", "coefficients", "predictions"):
        pd.testing.assert_frame_equal(before[name], after[name])


def test_the_order_of_rows_does_not_matter(visits):
    before, after = (run(t, **PBC).tables for t in (visits, visits.sample(frac=1, random_state=0)))
    for name in ("marker_ratios", "coefficients"):
        pd.testing.assert_frame_equal(before[name], after[name])


def useless_treatment(count=3000):
    random = np.random.default_rng(0)
    time, wait = random.exponential(300, (2, count))
    table = pd.DataFrame({"time": np.minimum(time, 900), "event": time < 900})
    return table.assign(wait=np.where(wait < table["time"], wait, np.nan))


def test_a_useless_treatment_fools_only_the_naive_analysis():
    table = useless_treatment()
    result = run(table, exposed_from="wait")
    naive, *sound = result.tables["exposed_ratios"].itertuples()
    assert naive.hazard_ratio_upper < 0.45
    assert all(abs(row.estimate) < 3 * row.std_error for row in sound)
    share = table["wait"].sum() / table.loc[table["wait"].notna(), "time"].sum()
    assert any(f"{share:.0%} of their follow-up is immortal" in note for note in result.notes)


def test_dates_and_other_units_mean_the_same():
    table = useless_treatment(200).round()
    days = table.rename(columns={"time": "time_days"}).assign(wait_weeks=table["wait"] / 7 + 0.01)
    start = pd.Timestamp("2020-01-01")
    dated = table.assign(
        start=start, **{n: start + pd.to_timedelta(table[n], "D") for n in ("time", "wait")}
    )
    options = {"landmarks": [100.5], "window": 300}
    expected = run(table, exposed_from="wait", **options).tables["coefficients"]
    for result in (
        run(days, time="time_days", exposed_from="wait_weeks", **options),
        run(dated, start="start", exposed_from="wait", **options),
    ):
        pd.testing.assert_frame_equal(result.tables["coefficients"], expected)


def test_in_kits_being_measured_only_seems_to_protect(shared):
    result = kitsview.run("landmark", kitsview.open_cohort(shared / "data/kits19"))
    measured = result.tables["measured_ratios"].set_index("analysis")
    assert (
        measured.loc["naive", "hazard_ratio_upper"]
        < 1
        < measured.loc["time-varying", "hazard_ratio"]
    )
    assert any("after the end of follow-up in 5 rows" in note for note in result.notes)
    counts = result.tables["landmarks"][["patients", "ended", "unmeasured"]]
    assert counts.sum(axis=1).tolist() == [210] * 3


def test_a_patients_own_outcome_does_not_reach_their_prediction():
    table = useless_treatment(60).assign(x=np.arange(60) % 7, event=True, id=np.arange(60))
    changed = table.assign(time=table["time"].mask(table.index == 0, 60))
    options = {"predictors": "x", "landmarks": [50], "window": 300}
    before, after = (run(t, **options).tables["predictions"]["predicted"] for t in (table, changed))
    assert before[0] == pytest.approx(after[0])
    assert not np.allclose(before, after)


def test_what_cannot_work_is_refused(demo, visits):
    with pytest.raises(InputError, match="not known from the start"):
        kitsview.run("landmark", demo, predictors=["last_postop_egfr"])
    with pytest.raises(InputError, match="No event follows"):
        kitsview.run("landmark", demo, landmarks=[1e5])
    with pytest.raises(InputError, match="differs between the rows"):
        run(visits.assign(time=visits["day"] + 1), marker="bili", visit_times="day")


@given(
    st.lists(
        st.tuples(
            st.integers(0, 6), st.booleans(), st.integers(0, 2), st.sampled_from([0, 1, 3, None])
        ),
        min_size=1,
    ),
    st.sampled_from(
        [{"marker": "x"}, {"exposed_from": "x_days", "predictors": "x"}, {"predictors": "x"}]
    ),
)
def test_degenerate_samples_give_a_sane_result_or_a_message(rows, options):
    try:
        result = run(pd.DataFrame(rows, columns=["time", "event", "x", "x_days"]), **options)
    except InputError:
        return
    assert result.tables["predictions"]["predicted"].dropna().between(0, 1).all()
    assert not (result.tables["coefficients"]["estimate"].abs() > 20).any()
    assert "nan" not in result.summary
    assert all(field in result.columns for table in result.tables.values() for field in table)
