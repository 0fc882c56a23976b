import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.core.errors import InputError
from tests.analyses.audit.clinics import KINDS, alarms, finding, patients, severities, trained

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LATE = np.arange(720) >= 480


def dated(table):
    return table.assign(scan_date=pd.date_range("2021-01-01", periods=len(table)))


def watched(table, kind="classes", **given):
    return kitsview.run("monitor", table, model=trained(kind)[1], **given)


def drifts(result):
    return {own.removeprefix("Drift of ") for own in alarms(result) if own.startswith("Drift")}


@pytest.mark.parametrize("kind", KINDS)
def test_a_steady_stream_passes(kind):
    result = watched(dated(patients(720, 1)), kind)
    assert not alarms(result)
    assert result.tables["drift"]["chart"].nunique() == 4
    assert result.tables["batches"]["batch"][:2].tolist() == [
        "Baseline: 2021-01 to 2021-08",
        "2021-09",
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_a_change_that_only_outcomes_show_is_found(kind):
    result = watched(dated(patients(720, 2, lift=2.0 * LATE)), kind)
    assert drifts(result) == {"outcomes", "calibration"}
    assert result.tables["drift"].query("alarm")["batch"].min() >= "2022-04"


@pytest.mark.parametrize("kind", ["classes", "survival"])
def test_larger_tumours_move_all_but_the_calibration(kind):
    table = dated(patients(720, 3, moved=1.5 * LATE))
    result = watched(table.sample(frac=1, random_state=0), kind)
    assert drifts(result) == {"inputs", "predictions", "outcomes"}
    first = finding(result, "Drift of inputs")
    assert "“size”" in first.sentence
    assert set(first.cases) <= set(table["patient_id"][450:])


def test_a_link_that_fades_is_found_though_the_rates_stay():
    table = dated(patients(720, 4, slope=1.0 - LATE, lift=-0.3 * LATE))
    assert drifts(watched(table)) == {"calibration"}


def test_brief_follow_up_in_the_latest_batches_is_no_drift():
    table = dated(patients(720, 5))
    until = 1200 - 1.6 * np.arange(720)
    table["dead"] *= table["days"] <= until
    table["days"] = np.minimum(table["days"], until)
    assert not drifts(watched(table, "survival"))


def test_an_input_that_stops_arriving_is_found_without_outcomes():
    table = dated(patients(720, 6)).drop(columns="ill")
    table.loc[650:, "density"] = np.nan
    result = watched(table)
    assert "density: missing" in set(result.tables["drift"].query("alarm")["term"])
    assert severities(result)["Drift of calibration"] == "not checked"
    assert "nothing of its accuracy" in result.summary


def test_training_patients_are_the_baseline_and_batches_keep_their_natural_order():
    new = patients(240, 7, moved=1.0).assign(lot=np.repeat([f"lot {n}" for n in range(5, 13)], 30))
    result = watched(pd.concat([trained()[0], new]), order="lot")
    assert result.tables["batches"]["batch"].tolist()[-4:] == [
        "lot 9",
        "lot 10",
        "lot 11",
        "lot 12",
    ]
    assert result.tables["batches"]["patients"][0] == 600
    assert "inputs" in drifts(result)


def test_new_patients_among_the_training_ones_are_charted_with_them():
    table = pd.concat([trained()[0], patients(120, 11)]).sample(frac=1, random_state=0)
    batches = watched(dated(table), false_alarms=0.2).tables["batches"]
    assert batches["batch"][0] == "Baseline: 2021-01 to 2021-08"


def test_no_date_is_invented():
    table = patients(100, 8).assign(birth_date=pd.date_range("1950-01-01", periods=100))
    result = watched(table)
    assert severities(result)["Drift"] == "not checked"
    assert "no column with the date" in result.summary
    assert list(result.tables) == ["findings", "abstention", "patients"]
    with pytest.raises(InputError, match="“sex” does not part"):
        watched(table.assign(sex="male"), order="sex")


@pytest.mark.parametrize("kind", ["classes", "number"])
def test_abstaining_on_garbled_inputs_lowers_the_error(kind):
    garbled = np.arange(1000) < 200
    table = patients(1000, 9)
    table.loc[garbled, "size"] = np.resize([-9.0, 9.0], 200)
    result = watched(table, kind)
    assert alarms(result) == {"Unfamiliar patients"}
    assert np.mean(result.tables["patients"]["unfamiliar"] == garbled) > 0.95


def test_the_curve_is_the_error_of_those_who_are_answered():
    table = patients(400, 10)
    cohort, model = kitsview.open_cohort(table), trained()[1]
    result = kitsview.restate(watched(cohort), cohort, coverage=0.6)
    own = result.tables["patients"]
    wrong = (own["score"] >= model.cuts()[0, 0]) != table["ill"]
    curve = result.tables["abstention"].query("rule == 'uncertain'").set_index("coverage")
    assert own["uncertain"].sum() == 160
    assert curve["estimate"][0.6] == pytest.approx(wrong[~own["uncertain"]].mean())
    assert curve["estimate"][1.0] == pytest.approx(wrong.mean())
    assert curve["estimate"][0.6] < curve["estimate"][1.0]
