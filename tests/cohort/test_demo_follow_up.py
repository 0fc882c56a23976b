import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.analyses.contract import ColumnChoice
from kitsview.analyses.feature_choice import chosen_features
from kitsview.cohort.demo import planted
from kitsview.cohort.demo.follow_up import follow_up_of
from kitsview.cohort.demo.patients import draw_patient
from kitsview.core.context import LocalContext


@pytest.fixture(scope="module")
def large():
    drawn = [draw_patient(2024, number) for number in range(2500)]
    return pd.DataFrame(
        vars(patient) | follow_up_of(patient) | {"time": patient.followed, "event": patient.died}
        for patient in drawn
    )


def test_the_causes_have_their_planted_odds(large):
    assert (large["cause_of_death"] != "censored").equals(large["event"])
    dead = large[large["event"]].assign(cancer=large["cause_of_death"] == "kidney_cancer")
    assert not dead.loc[~dead["malignant"], "cancer"].any()
    slopes = pd.Series(planted.CANCER_DEATH.slopes)
    fit = kitsview.run(
        "logistic", dead[dead["malignant"]], outcome="cancer", predictors=[*slopes.index]
    )
    found = fit.tables["coefficients"].set_index("term").loc[slopes.index]
    assert ((found["estimate"] - slopes).abs() < 3 * found["std_error"]).all()


def test_the_volumes_have_their_planted_growth_and_link_to_death(large, demo):
    options = {"values": demo.defaults["serial_volumes"], "predictors": [*planted.DEATH.slopes]}
    tables = kitsview.run("joint-model", large, **options).tables
    found = pd.concat([tables["hazard"][:1], tables["trajectory"]])
    means, spreads = zip(planted.WATCHED_LOG_VOLUME, planted.WATCHED_RATE, strict=True)
    misses = np.abs(found["estimate"] - [planted.WATCHED_ASSOCIATION, *means])
    assert (misses < 3 * found["std_error"]).all()
    assert tables["variation"]["sd"].tolist() == pytest.approx(
        [*spreads, planted.WATCHED_ERROR], 0.05
    )


def test_no_scan_follows_the_end_of_follow_up(large):
    assert (large.filter(like="_days").max(axis=1) <= large["time"]).all()


def test_the_new_columns_are_never_features_by_default_or_by_pattern(demo):
    new = {"cause_of_death", *demo.record.filter(like="watched")}
    assert all(demo.column(name).known == "in follow-up" for name in new)
    for given in (None, ["*"]):
        numbers = ColumnChoice(("number",))
        rows = chosen_features(demo, given, numbers, LocalContext(), lambda *_: True)
        assert new.isdisjoint(rows.columns)


@pytest.mark.parametrize("release", ["kits19", "kits23"])
def test_real_kits_has_neither(shared, demo, release):
    assert {"cause", "serial_volumes"} <= demo.defaults.keys()
    kits = kitsview.open_cohort(shared / "data" / release)
    assert {"cause", "serial_volumes"}.isdisjoint(kits.defaults)
    assert "cause_of_death" not in kits.record
