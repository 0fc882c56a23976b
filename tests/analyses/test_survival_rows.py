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


@pytest.mark.parametrize("name", ["kaplan-meier", "cox", "aft"])
def test_start_stop_rows_ask_for_their_entry(stretches, name):
    chosen = OUTCOME | ({} if name == "kaplan-meier" else {"predictors": ["age"]})
    with pytest.raises(ChoiceNeededError) as asked:
        kitsview.run(name, stretches, **chosen)
    assert (asked.value.parameter, asked.value.options) == ("entry", ("begin",))
    assert "in 120 rows" in kitsview.run(name, stretches, **chosen, entry="begin").summary


@pytest.mark.parametrize("name", ["predict-survival", "competing-risks"])
def test_start_stop_rows_are_refused_where_there_is_no_entry(stretches, name):
    with pytest.raises(InputError, match="These are start–stop rows"):
        kitsview.run(name, stretches, **OUTCOME, predictors=["age"])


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


def test_no_volumes_ticked_is_a_question(patients):
    with pytest.raises(ChoiceNeededError, match="“Serial volumes” is needed"):
        kitsview.run("growth", patients, values=[])
