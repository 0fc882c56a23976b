"""Several rows for a patient, and columns that are late or withheld.

Values from R are those of survival 3.5.3 on each patient's first row of pbcseq.
"""

import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.core.errors import ChoiceNeededError, InputError

DEATH = {"time": "futime", "event": "status", "event_value": 2}
OUTCOME = {"time": "stop", "event": "dead"}
QUICK = {"models": ["cox"], "repeats": 1, "folds": 3}


@pytest.fixture
def visits(shared):
    return pd.read_csv(shared / "data/rdatasets/pbcseq.csv").sample(frac=1, random_state=0)


@pytest.fixture
def patients():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(60)],
            "age": random.normal(60, 10, 60),
            "stop": 2.0 * random.integers(1, 500, 60),
            "dead": random.integers(0, 2, 60),
        }
    )


@pytest.fixture
def stretches(patients):
    half = patients["stop"] / 2
    return pd.concat([patients.assign(begin=0, stop=half, dead=0), patients.assign(begin=half)])


def test_a_table_of_visits_gives_the_curves_of_its_patients(visits):
    result = kitsview.run("kaplan-meier", visits, **DEATH, at=[1826.25])
    assert result.summary.startswith("312 patients with 140 events")
    assert result.tables["survival_at"]["survival"][0] == pytest.approx(0.7116946295)
    risks = kitsview.run("competing-risks", visits, time="futime", cause="status", at=[1826.25])
    assert risks.tables["incidence"]["incidence"].tolist() == pytest.approx([0.04825289, 0.2827737])
    assert "rows, not patients" not in risks.summary


def test_models_of_a_table_of_visits_read_no_later_value(visits):
    chosen = DEATH | {"predictors": ["age", "bili"]}
    estimates = kitsview.run("cox", visits, **chosen).tables["coefficients"]["estimate"]
    assert estimates.tolist() == pytest.approx([0.0468449859, 0.1528726194])
    predicted = kitsview.run("predict-survival", visits, **chosen, **QUICK).tables["predictions"]
    assert predicted["case"].nunique() == 312


def test_a_gap_at_the_first_visit_is_not_filled_from_a_later_one(visits):
    known = visits.query("day == 0")["chol"].count()
    result = kitsview.run("cox", visits, **DEATH, predictors=["chol"])
    assert result.tables["model"]["patients"][0] == known < 312


def test_lesions_count_once_unless_they_differ_in_what_is_used(patients):
    second = patients.head(20)
    lesions = pd.concat([patients.assign(t_stage=1), second.assign(t_stage=[1, 2] * 10)])
    curves = [kitsview.run("kaplan-meier", own, **OUTCOME) for own in (patients, lesions)]
    pd.testing.assert_frame_equal(*(own.tables["survival"] for own in curves))
    model = kitsview.run("cox", lesions, **OUTCOME, predictors=["t_stage"])
    assert "60 patients in 80 rows" in model.summary


@pytest.mark.parametrize("name", ["kaplan-meier", "cox", "aft", "competing-risks"])
def test_start_stop_rows_ask_for_their_entry(stretches, name):
    chosen = OUTCOME | ({} if name == "kaplan-meier" else {"predictors": ["age"]})
    with pytest.raises(ChoiceNeededError) as asked:
        kitsview.run(name, stretches, **chosen)
    assert (asked.value.parameter, asked.value.options) == ("entry", ("begin",))
    assert "in 120 rows" in kitsview.run(name, stretches, **chosen, entry="begin").summary


def test_start_stop_rows_are_refused_where_there_is_no_entry(stretches):
    with pytest.raises(InputError, match="These are start–stop rows"):
        kitsview.run("predict-survival", stretches, **OUTCOME, predictors=["age"])


@pytest.mark.parametrize("name", ["kaplan-meier", "cox", "competing-risks", "predict-survival"])
def test_a_column_of_entry_times_is_not_ignored(patients, name):
    chosen = OUTCOME | ({} if name == "kaplan-meier" else {"predictors": ["age"]})
    with pytest.raises(InputError, match="“entry_day” seems to say when each row came under"):
        kitsview.run(name, patients.assign(entry_day=patients["stop"] // 3), **chosen)


def test_an_entry_in_another_unit_is_not_ignored(patients):
    table = patients.assign(entry_day=patients["stop"] // 3, years=patients["stop"] / 365.25)
    with pytest.raises(ChoiceNeededError, match="“entry_day” seems to say"):
        kitsview.run("kaplan-meier", table, time="years", event="dead")


@pytest.mark.parametrize(("name", "option"), [("landmark", "marker"), ("joint-model", "values")])
def test_models_of_visits_refuse_late_entry_but_not_their_own_clock(visits, name, option):
    few = visits.query("id <= 60")
    chosen = DEATH | {option: ["albumin"], "time_unit": "days"}
    with pytest.raises(InputError, match="“entry_day” seems to say") as refused:
        kitsview.run(name, few.assign(entry_day=few["futime"] // 3), **chosen, visit_times=["day"])
    assert ("--entry" if name == "landmark" else "Cox regression") in refused.value.remedy
    clocked = few.rename(columns={"day": "tstart"})
    assert "60 patients" in kitsview.run(name, clocked, **chosen, visit_times=["tstart"]).summary


def test_an_age_or_a_year_of_entry_is_no_entry_time(patients):
    table = patients.assign(stop=patients["stop"] + 100, age_at_entry=60, entry_year=2015, entry=0)
    assert kitsview.run("kaplan-meier", table, **OUTCOME).summary.startswith("60 patients")


def test_competing_risks_on_the_age_scale_match_r(shared):
    table = pd.read_csv(shared / "data/rdatasets/pbc.csv").query("age > 45")
    table = table.assign(begin=(table["age"] * 365.25).round(), stop=lambda t: t.begin + t.time)
    chosen = {"time": "stop", "entry": "begin", "cause": "status", "of": "2", "at": [20000, 24000]}
    result = kitsview.run("competing-risks", table, **chosen, predictors=["bili"])
    incidence, terms = (
        result.tables[own].query("cause == '2'") for own in ("incidence", "coefficients")
    )
    assert incidence["incidence"].tolist() == pytest.approx([0.54914296, 0.79417015])
    assert incidence["at_risk"].tolist() == [
        ((table["begin"] < time) & (time <= table["stop"])).sum() for time in chosen["at"]
    ]
    assert incidence["std_error"].tolist() == pytest.approx([0.07359559444, 0.04057511079])
    assert terms["model"].tolist() == ["cause-specific"]
    assert terms["estimate"].tolist() == pytest.approx([0.13132347])
    grouped = kitsview.run("competing-risks", table, **chosen, by="sex")
    assert grouped.tables["tests"].empty
    assert grouped.figures[0].name == "groups_1"


@pytest.mark.parametrize("name", ["kaplan-meier", "cox", "competing-risks", "predict-survival"])
def test_a_patient_number_with_a_meaningless_name_is_found(visits, name):
    chosen = DEATH | ({} if name == "kaplan-meier" else {"predictors": ["age"]})
    chosen |= QUICK if name == "predict-survival" else {}
    named, nameless = (
        kitsview.run(name, own, **chosen) for own in (visits, visits.rename(columns={"id": "v1"}))
    )
    assert "312 patients" in nameless.summary
    assert nameless.summary == named.summary
    assert sum("“v1” seems to name the patient" in note for note in nameless.notes) == 1


def test_a_number_that_sets_the_time_names_no_patient(patients):
    enrolled = np.arange(60) // 2
    table = patients.assign(enrolled=enrolled, stop=900 - 10 * enrolled)
    assert kitsview.run("kaplan-meier", table, **OUTCOME).summary.startswith("60 patients")


def test_the_kidneys_that_kits23_withholds_stay_in_the_model(shared):
    kits = kitsview.open_cohort(shared / "data/kits23")
    result = kitsview.run("cox", kits, predictors=["last_preop_egfr"])
    (note,) = (own for own in result.notes if own.startswith("KiTS23 withholds"))
    withheld = result.tables["model"]["patients"][0] - kits.record["last_preop_egfr"].count()
    assert withheld > 0
    assert f"in {withheld} rows" in note


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("kaplan-meier", "by"),
        ("competing-risks", "by"),
        ("cox", "predictors"),
        ("aft", "predictors"),
    ],
)
def test_the_summary_owns_up_to_a_later_column(demo, name, option):
    cut = {"cut": [60]} if option == "by" else {}
    late = kitsview.run(name, demo, **{option: "first_postop_egfr"}, **cut)
    assert "not known at the start" in late.summary
    assert "not known" not in kitsview.run(name, demo, **{option: "gender"}).summary


def test_a_flag_that_equals_a_time_is_no_entry(patients):
    eyes = pd.concat([patients.assign(stop=1), patients.assign(stop=2)]).assign(treated=1)
    assert "rows, not patients" in kitsview.run("kaplan-meier", eyes, **OUTCOME).summary


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize(
    ("name", "table", "chosen"),
    [
        ("scatter", "correlations", {"x": "age", "y": "stop"}),
        ("copula", "correlations", {"x": "age", "y": "stop"}),
        ("method-agreement", "agreement", {"x": "age", "y": "stop"}),
        ("correlation", "pairs", {"features": ["age", "stop"]}),
        ("shift", "shift", {"by": "dead", "features": ["age"]}),
    ],
)
def test_more_rows_of_the_same_patients_are_no_more_evidence(
    patients, numbered, name, table, chosen
):
    thrice = pd.concat([patients] * 3).rename(columns={"id": "patient_id"})
    if not numbered:
        thrice.insert(0, "case_id", [f"scan{number}" for number in range(180)])
    once, repeated = (kitsview.run(name, own, **chosen) for own in (patients, thrice))
    pd.testing.assert_frame_equal(once.tables[table], repeated.tables[table])
    assert any("180 rows" in note for note in repeated.notes)


def test_the_log_rank_test_of_two_rows_a_patient_is_rs_robust_score_test(shared):
    table = pd.read_csv(shared / "data/rdatasets/colon.csv")
    result = kitsview.run("kaplan-meier", table, time="time", event="status", by="rx", strata="sex")
    assert result.tables["tests"]["statistic"].tolist() == pytest.approx([18.93437624, 19.59709705])
    assert result.tables["tests"]["df"].tolist() == [2, 2]


def test_no_volumes_ticked_is_a_question(patients):
    with pytest.raises(ChoiceNeededError, match="“Serial volumes” is needed"):
        kitsview.run("growth", patients, values=[])
