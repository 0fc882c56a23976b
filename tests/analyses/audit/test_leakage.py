"""Real leaks are found, planted ones inflate the score, and no leaky model gets out."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.core.columns import Column
from kitsview.core.errors import InputError
from tests.analyses.audit.studies import FEATURES, KINDS, alarms, examined, findings, fit, study


def claims(result):
    return result.tables["claims"].set_index("leak")


@pytest.mark.parametrize("kind", KINDS)
def test_sound_data_pass_and_selecting_first_finds_signal_in_noise(kind):
    result = examined("leakage", study(100, signal=0), kind)
    assert not alarms(result)
    assert findings(result)["Copied patients"].severity == "passed"
    chance, selection = 0 if kind == "number" else 0.5, claims(result).loc["selection"]
    assert selection["honest_lower"] < chance < selection["claimed"] - 0.15
    assert abs(claims(result)["inflation"]["preparation"]) < 0.01
    assert result.artefacts.keys() == {"findings", "links"}


def test_both_arms_of_selection_match_scikit_learn():
    from sklearn.feature_selection import SelectKBest
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import PredefinedSplit, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    x, y = np.random.default_rng(1).normal(size=(100, 60)), np.arange(100) % 2
    cohort = kitsview.open_cohort(pd.DataFrame(x).add_prefix("f").assign(y=y))
    model = fit(cohort, predictors=["f*"], keep=5, repeats=1)
    found = claims(kitsview.run("leakage", cohort, model=model)).loc["selection"]
    split = PredefinedSplit(model.folds_of(cohort, x)[0])
    steps = SelectKBest(k=5), StandardScaler(), LogisticRegression(tol=1e-10)
    for arm, pipeline, given in [
        ("honest", make_pipeline(*steps), x),
        ("claimed", make_pipeline(*steps[1:]), SelectKBest(k=5).fit_transform(x, y)),
    ]:
        expected = cross_val_score(pipeline, given, y, cv=split, scoring="roc_auc").mean()
        assert found[arm] == pytest.approx(expected, abs=1e-9)


def test_a_named_late_variable_is_added_to_the_leaky_arm_alone():
    data = study()
    result = examined("leakage", data.assign(report=data["y"] + data["f5"] / 9), late=["report"])
    late = claims(result).loc["late_variable"]
    assert (
        late["honest"] == claims(result)["honest"]["training_rows"] < 0.9 < 0.99 < late["claimed"]
    )
    assert not alarms(result)
    with pytest.raises(InputError, match="outcome itself"):
        examined("leakage", data, late=["y"])


def test_a_predictor_from_pathology_is_caught_and_the_honest_score_given(demo):
    given = {"predictors": ["radiographic_size", "pathology_t_stage"], "models": ["logistic"]}
    leaky = kitsview.run("classify", demo, decision_time="at pathology", **given)
    sound = kitsview.run("classify", demo, **given | {"predictors": ["radiographic_size"]})
    result = kitsview.run("leakage", demo, model=leaky, demonstrate=False)
    assert alarms(result) == {"Late predictors": "serious"}
    assert "T stage" in result.summary
    scores = [own.tables["performance"]["estimate"][0] for own in (sound, leaky)]
    assert claims(result).loc["late_predictors", ["honest", "claimed"]].tolist() == scores
    passed = findings(kitsview.run("leakage", demo, model=sound, demonstrate=False))
    assert passed["Late predictors"].severity == "passed"


def test_a_dictionary_that_was_written_after_the_fit_counts():
    cohort = kitsview.open_cohort(study())
    model = fit(cohort, decision_time="before surgery")
    dated = replace(cohort, dictionary={"f0": Column("Margin", known="during surgery")})
    found = findings(kitsview.run("leakage", dated, model=model, demonstrate=False))
    assert found["Late predictors"].sentence.startswith("“f0” is known only during surgery")


def test_a_giveaway_that_the_user_insisted_on_is_flagged():
    data = study()
    given = {"predictors": [*FEATURES, "treated"], "known_in_time": ["treated"]}
    result = examined("leakage", data.assign(treated=data["y"]), fitting=given, demonstrate=False)
    assert alarms(result) == {"Late predictors": "warning"}


def test_noisy_copies_under_new_ids_are_found_and_kept_together():
    data = pd.concat([study(60, signal=0, prefix=own) for own in "ABCD"], ignore_index=True)
    data[FEATURES] += np.random.default_rng(0).normal(0, 0.01, (240, len(FEATURES)))
    result = examined("leakage", data, fitting={"models": ["knn"]}, demonstrate=False)
    assert alarms(result) == {"Copied patients": "serious"}
    pairs = result.tables["copies"]
    assert len(pairs) > 0.6 * 6 * 60
    assert (pairs["copy"].str[1:] == pairs["case"].str[1:]).all()
    assert set(findings(result)["Copied patients"].cases) == {*pairs["case"], *pairs["copy"]}
    copied = claims(result).loc["copies"]
    assert copied["honest_lower"] < 0.5 < copied["claimed_lower"]


def test_parting_a_patients_rows_is_shown_to_inflate_the_score():
    once = study(50, signal=0).rename(columns={"id": "patient_id"})
    data = pd.concat([once] * 4, ignore_index=True)
    result = examined("leakage", data, fitting={"models": ["knn"]}, noise=0)
    assert not alarms(result)
    assert claims(result)["inflation"]["rows"] > 0.25


def test_coarse_values_are_not_taken_for_copies():
    data = study()[["id", "f0", "f1", "y"]].round()
    result = examined("leakage", data, fitting={"predictors": ["f0", "f1"]}, demonstrate=False)
    assert findings(result)["Copied patients"].severity == "not checked"
