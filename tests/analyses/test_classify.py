"""`classify` as a whole: its tables agree with each other, and with what was planted."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as peer

import kitsview
from kitsview.analyses import registry
from kitsview.analyses.modelling.reports.discrimination import delong_tables
from kitsview.analyses.modelling.saving import load_model
from kitsview.core.context import LocalContext
from kitsview.core.errors import InputError
from kitsview.core.figures import HeatMap, Rule
from tests.stats import held_out as by_hand

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
QUICK = {"models": ["logistic"], "repeats": 2}


@pytest.fixture(scope="module")
def result(demo):
    found = kitsview.run("classify", demo, models=["logistic", "knn"], repeats=2)
    return pickle.loads(pickle.dumps(found))


@pytest.fixture
def restate(result, demo, monkeypatch):
    monkeypatch.setattr("kitsview.stats.learning.validation.fit_pipeline", pytest.fail)
    return lambda **changes: registry.restate(result, demo, changes, LocalContext())


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 400))
    latent, part = 1.5 * x + random.logistic(size=400), np.resize(["train", "test"], 400)
    grade = np.array(["low", "middle", "high"])[np.digitize(latent, [-1, 1])]
    return pd.DataFrame({"y": latent > 0, "grade": grade, "x": x, "noise": noise, "part": part})


def row(result, name, **keys):
    table = result.tables[name]
    (place,) = table.index[np.all([table[key] == value for key, value in keys.items()], axis=0)]
    return table.loc[place]


def marks(result, name, kind):
    (figure,) = (own for own in result.figures if own.name == name)
    return [mark for panel in figure.panels for mark in panel.marks if isinstance(mark, kind)]


def test_the_demos_planted_effects_are_found_and_its_idle_columns_are_not(result, demo):
    assert row(result, "performance", model="logistic", metric="auc")["lower"] > 0.5
    gain = row(result, "differences", model="logistic", reference="baseline", metric="auc")
    assert gain["lower"] > 0
    assert gain["p"] < 0.05
    idle = kitsview.run("classify", demo, predictors=["smoking_history", "alcohol_use"], **QUICK)
    assert "may be no better than chance" in idle.summary


def test_the_baseline_stands_beside_the_models_at_chance(result):
    auc = result.tables["performance"].query("metric == 'auc'")
    assert auc["model"].tolist() == ["best", "logistic", "knn", "baseline"]
    assert auc.iloc[-1][["estimate", "lower", "upper"]].tolist() == pytest.approx([0.5] * 3)
    assert result.artefacts["model"].name == "best"


def test_the_scores_can_be_computed_again_from_the_exported_predictions(result):
    own = result.tables["predictions"].query("model == 'best'")
    own = own.assign(y=own["observed"].cat.codes, called=own["predicted"].cat.codes)
    assert own.groupby("repeat")["case"].nunique().tolist() == [120, 120]
    aucs = []
    for _, repeat in own.groupby("repeat"):
        folds = [fold for _, fold in repeat.groupby("fold")]
        each = [peer.roc_auc_score(fold["y"], fold["probability"]) for fold in folds]
        aucs.append(np.average(each, weights=[f["y"].sum() * (1 - f["y"]).sum() for f in folds]))
    scores = result.tables["performance"].query("model == 'best'").set_index("metric")["estimate"]
    assert scores["auc"] == pytest.approx(np.mean(aucs))
    assert scores["brier"] == pytest.approx(peer.brier_score_loss(own["y"], own["probability"]))
    assert own["called"].tolist() == (own["probability"] >= own["threshold"]).tolist()
    specificity = peer.recall_score(own["y"], own["called"], pos_label=0)
    assert row(result, "threshold", metric="specificity")["estimate"] == pytest.approx(specificity)
    held = [
        name in text
        for name, text in zip(np.take(["No", "Yes"], own["y"]), own["conformal_set"], strict=True)
    ]
    assert result.tables["conformal"]["estimate"][0] == pytest.approx(np.mean(held))


def test_by_default_each_fold_has_the_threshold_that_its_training_rows_chose(result):
    thresholds = result.tables["predictions"].query("model == 'best'").groupby(["repeat", "fold"])
    assert thresholds["threshold"].nunique().eq(1).all()
    assert thresholds["threshold"].first().nunique() > 1


def test_a_threshold_moves_the_patients_between_cells_and_refits_nothing(result, restate, demo):
    moved = restate(threshold=0.7)
    first = moved.tables["predictions"].query("model == 'best' and repeat == 1")
    malignant = demo.table.set_index(demo.id_column)["malignant"][first["case"]].to_numpy(bool)
    missed = first["case"][malignant & (first["probability"] < 0.7)]
    assert marks(moved, "threshold", HeatMap)[0].members[0][0] == missed.tolist()
    assert row(moved, "confusion", observed="True", predicted="False")["count"] == len(missed) > 0
    assert [(rule.x, rule.sets) for rule in marks(moved, "threshold", Rule)] == [(0.7, "threshold")]
    assert moved.tables["performance"] is result.tables["performance"]


def test_a_restated_result_is_that_of_a_fresh_run(result, demo):
    changes = {"show": "knn", "miss_cost": 0.2, "prevalence": 0.3, "coverage": 0.8}
    changes |= {"subgroups": ["radiographic_size"], "cut": [4, 7]}
    restated = registry.restate(result, demo, changes, LocalContext())
    fresh = kitsview.run("classify", demo, **result.params | changes)
    assert (restated.summary, restated.notes) == (fresh.summary, fresh.notes)
    for name, own in fresh.tables.items():
        pd.testing.assert_frame_equal(restated.tables[name], own)
    assert restated.artefacts["model"].name == "knn"


def test_a_cost_sets_the_threshold_and_a_prevalence_the_predictive_values(restate):
    assert restate(miss_cost=0.25).tables["threshold"]["threshold"][0] == pytest.approx(0.8)
    rates = restate(threshold=0.8, prevalence=0.1).tables["threshold"].set_index("metric")
    hits, alarms = (
        0.1 * rates["estimate"]["sensitivity"],
        0.9 * (1 - rates["estimate"]["specificity"]),
    )
    assert rates["estimate"]["ppv_at_prevalence"] == pytest.approx(hits / (hits + alarms))


@pytest.mark.parametrize("threshold", [0, 1])
def test_calling_everyone_or_no_one_leaves_blanks_and_no_error(restate, threshold):
    rates = restate(threshold=threshold, prevalence=0.2).tables["threshold"].set_index("metric")
    assert rates["estimate"]["sensitivity"] == 1 - threshold
    assert np.isnan(rates["estimate"]["ppv" if threshold else "npv"])


def test_subgroups_and_intersections_have_their_sizes_and_say_when_too_small(result, demo):
    auc = result.tables["subgroups"].query("metric == 'auc'").set_index("subgroup")
    men = demo.table.query("gender == 'male'")
    assert auc.loc["gender: male", ["patients", "rests_on"]].tolist() == [
        len(men),
        (~men["malignant"].astype(bool)).sum(),
    ]
    assert auc[auc.index.str.contains("&")]["patients"].sum() == 120
    assert (auc["verdict"] == "Too small to judge").tolist() == (auc["rests_on"] < 10).tolist()
    assert auc["verdict"].nunique() == 2


def test_blocks_are_compared_in_pairs(table):
    blocks = {"blocks": ["both", "clinical", "imaging"], "imaging": ["x"]}
    result = kitsview.run(
        "classify", table, outcome="y", predictors=["x", "noise"], **blocks, **QUICK
    )
    against = {"model": "logistic:both", "metric": "auc"}
    assert row(result, "differences", reference="logistic:clinical", **against)["lower"] > 0.1
    same = row(result, "differences", reference="logistic:imaging", **against)
    assert -0.04 < same["lower"] < 0 < same["upper"] < 0.04


def test_a_test_set_gets_delong_and_recalibration(table):
    result = kitsview.run(
        "classify", table, outcome="y", predictors=["x"], partition="part", **QUICK
    )
    test = table[table["part"] == "test"]
    exact = row(result, "delong", model="logistic")
    resampled = row(result, "performance", model="logistic", metric="auc")
    assert exact["estimate"] == pytest.approx(peer.roc_auc_score(test["y"], test["x"]))
    for bound in ("estimate", "lower", "upper"):
        assert resampled[bound] == pytest.approx(exact[bound], abs=0.015)
    assert abs(row(result, "recalibration", metric="brier")["estimate"]) < 0.01


def test_delong_under_cross_validation_is_as_wide_as_the_resampled_interval(result):
    exact = row(result, "delong", model="knn")
    resampled = row(result, "performance", model="knn", metric="auc")
    pair = {"model": "logistic", "reference": "knn"}
    gaps = row(result, "delong_tests", **pair), row(result, "differences", metric="auc", **pair)
    for ours, theirs in ((exact, resampled), gaps):
        assert ours["estimate"] == pytest.approx(theirs["estimate"])
        width = theirs["upper"] - theirs["lower"]
        assert ours["upper"] - ours["lower"] == pytest.approx(width, rel=0.2)


def test_delong_does_not_call_a_cross_validated_model_worse_than_chance():
    y = np.arange(60) % 2
    held_out = by_hand.classes(y, np.arange(60) % 7 / 10 - y / 2, folds=np.arange(60) // 20)
    tables = delong_tables({"model": held_out}, [])
    assert tables["delong"]["estimate"][0] < 0.2
    assert tables["delong"].loc[0, ["upper", "p"]].tolist() == pytest.approx([0.5, 0.05])


def test_the_model_that_is_shown_is_the_one_that_is_saved(table, tmp_path):
    given = {"outcome": "y", "predictors": ["x"], "repeats": 1, "save_model": tmp_path / "m"}
    with pytest.raises(InputError, match=": logistic, baseline"):
        kitsview.run("classify", table, models=["logistic"], show="best", **given)
    assert not (tmp_path / "m").exists()
    kitsview.run("classify", table, models=["logistic", "knn"], show="knn", **given)
    assert load_model(tmp_path / "m").name == "knn"


def test_saving_a_result_never_replaces_the_table_that_it_came_from(table, tmp_path):
    for name in ("t.csv", "u-predictions.csv"):
        table.to_csv(path := tmp_path / name, index=False)
        before = path.read_bytes()
        result = kitsview.run("classify", path, outcome="y", predictors=["x"], **QUICK)
        with pytest.raises(InputError, match="It is an input"):
            kitsview.save(
                kitsview.restate(result, path, threshold=0.3), tmp_path / f"{name[0]}.csv"
            )
        assert path.read_bytes() == before


def test_the_decision_curve_claims_a_gain_only_where_there_is_one(table):
    def verdict(predictor):
        result = kitsview.run("classify", table, outcome="y", predictors=[predictor], **QUICK)
        return next(note for note in result.notes if "treating all or none" in note)

    assert verdict("x").startswith("At a threshold of 0.")
    assert verdict("noise").startswith("There is no threshold")


def test_a_test_set_of_one_class_says_so(table):
    part = np.where(table["y"] & (table.index < 20), "test", "train")
    given = {"outcome": "y", "predictors": ["x"], "partition": "part", **QUICK}
    assert (
        "too little to score" in kitsview.run("classify", table.assign(part=part), **given).summary
    )


def test_three_classes_get_each_ones_scores_and_sets_that_keep_their_promise(table):
    given = {"outcome": "grade", "predictors": ["x"], **QUICK}
    result = kitsview.run("classify", table, subgroups=["part"], **given)
    halves = result.tables["subgroups"].query("metric == 'accuracy'")["estimate"][1:]
    accuracy = row(result, "performance", model="logistic", metric="accuracy")["estimate"]
    assert halves.mean() == pytest.approx(accuracy)
    each = result.tables["classes"].query("metric == 'auc'").set_index("class")["estimate"]
    assert each["middle"] < 0.7 < min(each["low"], each["high"])
    mean = row(result, "performance", model="logistic", metric="auc")["estimate"]
    assert mean == pytest.approx(each.mean())
    assert result.tables["conformal"]["estimate"].tolist() == pytest.approx([0.9] * 4, abs=0.03)
    assert (
        sum(len(cell) for own in marks(result, "confusion", HeatMap)[0].members for cell in own)
        == 400
    )
    with pytest.raises(InputError, match="two classes"):
        kitsview.run("classify", table, threshold=0.3, **given)


def test_showing_a_model_that_was_not_fitted_names_those_that_were(restate, demo):
    with pytest.raises(InputError, match="best, logistic, knn, baseline"):
        restate(show="svm")
    with pytest.raises(InputError, match="not among “Models”"):
        kitsview.run("classify", demo, show="svm", **QUICK)
