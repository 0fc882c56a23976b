import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import kitsview
from kitsview.core.errors import ChoiceNeededError, InputError
from tests.analyses.audit.clinics import KINDS, alarms, finding, patients, severities, trained

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FEMALE = np.arange(1000) % 2 == 0


def audited(table, kind="classes", **given):
    return kitsview.run("fairness", table, model=trained(kind)[1], **given)


@pytest.mark.parametrize("kind", KINDS)
def test_an_even_handed_model_passes(kind):
    assert set(severities(audited(patients(1000, 1), kind)).values()) == {"passed"}


@pytest.mark.parametrize("kind", KINDS)
def test_worse_measurements_in_one_group_are_found_with_its_patients(kind):
    table = patients(1000, 2, noise=2.5 * FEMALE)
    first = finding(audited(table, kind), "Discrimination by group")
    assert first.severity == "warning"
    assert set(first.cases) == set(table["patient_id"][FEMALE])


@pytest.mark.parametrize("kind", KINDS)
def test_a_risk_that_is_understated_in_one_group_is_found(kind):
    assert "Calibration by group" in alarms(audited(patients(1000, 3, lift=1.2 * FEMALE), kind))


def test_unequal_error_rates_are_weighed_by_the_priority_unless_gross():
    cohort = kitsview.open_cohort(patients(1000, 4, moved=-0.8 * FEMALE))
    result = audited(cohort)
    assert severities(result)["Error rates by group"] == "note"
    restated = kitsview.restate(pickle.loads(pickle.dumps(result)), cohort, priority="error-rates")
    assert alarms(restated) == {"Error rates by group"}
    assert "Error rates by group" in alarms(audited(patients(1000, 4, moved=-2.0 * FEMALE)))


def test_the_figures_are_those_of_each_group_alone():
    table = patients(400, 5)
    cohort = kitsview.open_cohort(table)
    result = kitsview.restate(audited(cohort), cohort, threshold=0.3)
    fresh = audited(cohort, threshold=0.3)
    pd.testing.assert_frame_equal(result.tables["gaps"], fresh.tables["gaps"])
    assert result.notes == fresh.notes
    table["risk"] = trained()[1].predict(table[["size", "density", "smoker"]].to_numpy(float))[:, 1]
    expected = {}
    for sex, own in table.groupby("sex"):
        ill, called = own["ill"] == 1, own["risk"] >= 0.3
        expected[f"sex: {sex}"] = {
            "auc": roc_auc_score(ill, own["risk"]),
            "excess": (ill - own["risk"]).mean(),
            "sensitivity": called[ill].mean(),
            "specificity": (~called[~ill]).mean(),
            "ppv": ill[called].mean(),
            "net_benefit": (called & ill).mean() - (called & ~ill).mean() * 3 / 7,
        }
    expected = pd.DataFrame(expected)
    shown = result.tables["performance"].pivot(
        index="metric", columns="subgroup", values="estimate"
    )
    np.testing.assert_allclose(shown.loc[expected.index, expected.columns], expected)
    gaps = result.tables["gaps"].set_index("metric")["estimate"][expected.index]
    np.testing.assert_allclose(gaps, expected["sex: male"] - expected["sex: female"])


def test_a_small_group_is_called_too_small_and_never_tested():
    table = patients(300, 6, slope=np.where(np.arange(300) < 8, -3, 1))
    table.loc[:7, "sex"] = "other"
    result = audited(table)
    small = result.tables["gaps"].query("subgroup == 'sex: other'")
    assert set(small["verdict"]) == {"Too small to judge"}
    assert small["p"].isna().all()
    assert len(finding(result, "Small groups").cases) == 8
    assert not alarms(result)


def test_it_says_which_columns_it_lacks_and_refuses_useless_ones():
    table = patients(100, 7)
    with pytest.raises(ChoiceNeededError, match="sex, gender, age"):
        audited(table.drop(columns="sex"))
    with pytest.raises(InputError, match="outcome"):
        audited(table, subgroups=["ill"])
    with pytest.raises(InputError, match="“sex” does not part"):
        audited(table.assign(sex="male"))
