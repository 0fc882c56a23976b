"""Each shortcut is found where it is planted, and not in sound data."""

import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.core.errors import InputError
from tests.analyses.audit.studies import KINDS, alarms, examined, findings, fit, study


def shortcuts(data, kind="classes", **given):
    return examined("shortcuts", data, kind, **{"shuffles": 39} | given)


@pytest.mark.parametrize("kind", KINDS)
def test_sound_data_pass(kind):
    data = study()
    data.loc[::7, "f2"] = np.nan
    result = shortcuts(data.assign(corner=data["f3"].to_numpy()[::-1]), kind, controls=["corner"])
    assert {own.severity for own in findings(result).values()} == {"passed"}
    assert len(findings(result)) == 6


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_that_learns_the_site_is_caught(kind):
    data = study(signal=0, site_effect=3, site_trace=3)
    result = shortcuts(data, kind)
    assert alarms(result) == {"Acquisition alone": "serious", "Scanner from features": "warning"}
    sites = data.set_index("id").loc[list(findings(result)["Acquisition alone"].cases), "site"]
    assert sites.nunique() == 1
    assert len(sites) == (data["site"] == sites.iloc[0]).sum()
    scores = result.tables["controls"].set_index("control")["estimate"]
    assert scores["group_held_out"] < scores["model"] - 0.1
    assert result.tables["shuffles"].set_index("shuffled")["p"]["within"] > 0.05


def test_a_site_that_predicts_but_is_not_used_is_only_a_warning():
    assert alarms(shortcuts(study(site_effect=3))) == {"Acquisition alone": "warning"}


def test_features_that_show_the_site_are_caught_though_it_predicts_nothing():
    data = study(site_trace=3)
    numbered = data.assign(site=np.where(data["site"] == "North", 7, 12))
    result = shortcuts(numbered)
    assert alarms(result) == {"Scanner from features": "warning"}
    # Normals 3 SD apart are in order with a chance of Φ(3/√2).
    assert result.tables["scanner"]["auc"].item() == pytest.approx(0.983, abs=0.02)
    assert list(result.figures[2].panels[0].x.ticks.values()) == ["7", "12"]
    assert not alarms(shortcuts(data, fitting={"harmonise_by": "site"}))


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_of_noise_cannot_be_told_from_chance(kind):
    assert alarms(shortcuts(study(signal=0, seed=2), kind)) == {"Shuffled outcomes": "warning"}


def test_a_background_that_tells_the_outcome_is_caught():
    data = study()
    result = shortcuts(data.assign(corner_mean=data["y"] + data["f5"]), controls=["corner_*"])
    assert alarms(result) == {"Negative controls": "warning"}


def test_gaps_that_tell_the_outcome_are_caught_with_their_patients():
    data = study()
    data.loc[(data["y"] == 1) & (data.index % 2 == 0), "f2"] = np.nan
    result = shortcuts(data)
    assert alarms(result) == {"Missing values": "warning"}
    assert set(findings(result)["Missing values"].cases) == set(data["id"][data["f2"].isna()])


def test_a_sorted_table_gets_a_note_and_no_alarm():
    result = shortcuts(study().sort_values("y"))
    assert findings(result)["Place in the table"].severity == "note"
    assert not alarms(result)


def test_without_a_scanner_column_it_says_so_and_runs_the_rest():
    found = findings(shortcuts(study().drop(columns="site")))
    assert found["Acquisition alone"].severity == "not checked"
    assert "site, scanner or protocol" in found["Acquisition alone"].sentence
    assert found["Shuffled outcomes"].severity == "passed"


def test_the_outcome_is_no_control():
    with pytest.raises(InputError, match="the model’s outcome"):
        shortcuts(study(), controls=["y"], quick=True)


def test_on_new_patients_the_frozen_model_is_what_is_tested():
    new = study(seed=1, prefix="N")
    result = kitsview.run("shortcuts", new, model=fit(study()))
    shuffles = result.tables["shuffles"].set_index("shuffled").loc["free"]
    assert shuffles["observed"] == pytest.approx(result.tables["controls"]["estimate"][0])
    assert shuffles["p"] == 0.001


def test_repeating_each_patient_does_not_make_noise_significant():
    once = study(100, signal=0, seed=2).rename(columns={"id": "patient_id"})
    repeated = pd.concat([once] * 4, ignore_index=True)
    tops = [
        shortcuts(own, shuffles=199, quick=True).tables["shuffles"]["top"][0]
        for own in (once, repeated)
    ]
    assert tops[1] == pytest.approx(tops[0], abs=0.05)
