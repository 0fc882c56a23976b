import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.core.errors import ChoiceNeededError, InputError
from tests.analyses.audit.clinics import KINDS, alarms, fitted, patients, severities, trained

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def carried(new, kind="classes", **given):
    old, model = trained(kind)
    return kitsview.run("transport", pd.concat([old, new]), model=model, **{"linear": True} | given)


def found(result):
    return set(result.tables["shifts"].query("verdict == 'Found'")["shift"])


def score(result, metric, population):
    table = result.tables["performance"].set_index(["metric", "population"])
    return table.loc[(metric, population), "estimate"]


@pytest.mark.parametrize("kind", KINDS)
def test_like_patients_pass(kind):
    assert set(severities(carried(patients(500, 1), kind)).values()) == {"passed"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_weaker_link_is_a_calibration_shift(kind):
    result = carried(patients(800, 2, slope=0.3), kind)
    assert {"Calibration shift", "Loss of performance"} <= alarms(result)
    assert "covariate" not in found(result)


@pytest.mark.parametrize("kind", ["classes", "number", "survival"])
def test_a_higher_level_is_a_prevalence_shift(kind):
    assert found(carried(patients(800, 3, lift=1.0), kind)) - {"performance"} == {"prevalence"}


def test_larger_tumours_are_a_covariate_shift_that_weighting_explains():
    result = carried(patients(800, 4, moved=0.9))
    assert found(result) == {"covariate"}
    assert alarms(result) == {"Covariate shift"}
    target = score(result, "observed", "target")
    assert target - score(result, "observed", "source") > 0.15
    assert score(result, "observed", "weighted") == pytest.approx(target, abs=0.05)
    # Between two unit normals d apart, the AUC is Φ(d/√2) and the weights keep exp(−d²).
    assert result.tables["shifts"]["estimate"][0] == pytest.approx(0.738, abs=0.03)
    assert result.tables["weighting"]["effective_size"][0] / 600 == pytest.approx(0.445, abs=0.1)
    assert result.tables["inputs"]["input"][0] == "size"
    assert abs(result.tables["inputs"]["weighted"][0]) < 0.15


def test_enriching_one_class_moves_the_inputs_yet_is_only_a_prevalence_shift():
    new = patients(2400, 5)
    result = carried(new[(new["ill"] == 1) | (new.index % 8 == 0)])
    assert result.tables["shifts"]["lower"][0] > 0.55
    assert found(result) == {"prevalence"}


def test_only_the_forest_sees_a_new_correlation():
    new = patients(300, 6)
    new["density"] = new["size"] + new["density"] / 5
    assert "covariate" not in found(carried(new))
    assert "covariate" in found(carried(new, linear=False))


def test_either_cohort_may_be_the_open_one_and_shared_patients_are_not_tested():
    old, model = trained()
    home, away = (kitsview.open_cohort(t) for t in (old, pd.concat([old[:50], patients(200, 7)])))
    there = kitsview.run("transport", away, model=model, other=home, linear=True)
    back = kitsview.run("transport", home, model=model, other=away, linear=True)
    pd.testing.assert_frame_equal(there.tables["performance"], back.tables["performance"])
    assert there.tables["weighting"].iloc[0, :2].tolist() == [600, 200]
    assert any("50 are in the source cohort" in note for note in there.notes)
    assert len(there.artefacts["findings"][0].cases) == 200
    assert not back.artefacts["findings"][0].cases


def test_without_the_training_patients_it_compares_with_the_ideal():
    model = trained()[1]
    shifted = kitsview.run("transport", patients(400, 8, moved=2.0, lift=-1.5), model=model)
    assert {"covariate", "prevalence"} <= found(shifted)
    assert severities(shifted)["Loss of performance"] == "not checked"
    assert not alarms(kitsview.run("transport", patients(400, 8), model=model))


def test_without_outcomes_the_inputs_are_still_compared():
    result = carried(patients(300, 9, moved=1.0).drop(columns="ill"))
    assert found(result) == {"covariate"}
    assert severities(result)["Calibration shift"] == "not checked"
    assert set(result.tables["performance"]["population"]) == {"source", "weighted"}


def test_a_stratum_that_was_in_training_is_held_out_of_a_new_fit():
    site = np.resize(["a", "b", "c"], 600)
    table = patients(600, 10, slope=np.where(site == "c", -1, 1)).assign(site=site)
    given = {"model": fitted(table), "by": "site", "linear": True}
    result = kitsview.run("transport", table, stratum="C", **given)
    assert "calibration" in found(result)
    # Trained on all three sites, the slope in the other two would be about 4.
    assert score(result, "calibration_slope", "source") == pytest.approx(1, abs=0.2)
    with pytest.raises(InputError, match="a, b and c"):
        kitsview.run("transport", table, stratum="d", **given)


def test_patients_who_only_lack_the_outcome_are_not_the_target():
    table = patients(200, 11).assign(site=np.resize(["a", "b"], 200))
    holed = kitsview.open_cohort(table.assign(ill=table["ill"].where(table.index % 5 > 0)))
    given = {"model": fitted(holed), "linear": True}
    assert "site a" in kitsview.run("transport", holed, **given).summary
    later = pd.concat([table, patients(70, 12)])
    assert "(70 patients)" in kitsview.run("transport", later, other=holed, **given).summary


def test_with_nowhere_to_go_it_asks():
    old, model = trained()
    with pytest.raises(ChoiceNeededError, match="site, scanner"):
        kitsview.run("transport", old, model=model)


def test_kits19_to_the_new_patients_of_kits23(shared):
    old, new = (kitsview.open_cohort(shared / "data" / name) for name in ("kits19", "kits23"))
    model = kitsview.run("classify", old, models=["logistic"]).artefacts["model"]
    result = kitsview.run("transport", new, model=model, other=old, linear=True)
    assert set(result.artefacts["findings"][0].cases) == set(new.record["case_id"]) - set(old.cases)
    applied = kitsview.run("apply-model", new, model=model).tables["performance"]
    assert score(result, "auc", "target") == pytest.approx(applied["estimate"][0])
