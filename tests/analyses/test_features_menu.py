from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA

import kitsview
from kitsview.cohort.demo import write_demo
from kitsview.core.context import LocalContext
from kitsview.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

METHODS = ["screening", "lasso", "elastic-net", "group-lasso", "ridge", "stability"]
IDLE = ["smoking_history", "alcohol_use", "surgical_approach", "body_mass_index"]
SIZES = ["radiographic_size", "pathologic_size"]


@pytest.fixture(scope="module")
def kits19(shared):
    return kitsview.open_cohort(shared / "data" / "kits19")


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "many"
    write_demo(folder, LocalContext(), images=False, patients=400)
    return kitsview.open_cohort(folder)


def noise(seed=0, rows=150, columns=40):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("f")
    return table.assign(outcome=rng.random(rows) < 0.4, part=np.resize(["train", "test"], rows))


@pytest.mark.parametrize(
    ("method", "published"), [("pearson", 0.931), ("spearman", 0.930), ("kendall", 0.797)]
)
def test_the_two_sizes_of_kits19_correlate_as_published(kits19, method, published):
    result = kitsview.run("correlation", kits19, features=SIZES, method=method)
    view = kitsview.run("copula", kits19).tables["correlations"].set_index("method")
    assert round(result.tables["pairs"]["estimate"][0], 3) == published
    assert round(result.artefacts["matrix"].iloc[0, 1], 3) == published
    assert round(view.loc[method, "estimate"], 3) == published


def test_sizes_form_one_group_and_shape_stands_apart(demo):
    groups = kitsview.run("correlation", demo).tables["features"].set_index("feature")["group"]
    assert groups["tumor_volume_cm3"] == groups["tumor_max_diameter_mm"] == 1
    assert groups["tumor_elongation"] > 1


def test_filled_gaps_do_not_weaken_a_correlation():
    table = noise(columns=2)
    table["f2"] = (2 * table["f0"]).where(table.index % 3 > 0)
    result = kitsview.run("correlation", table, method="pearson")
    assert result.artefacts["matrix"].loc["f0", "f2"] == pytest.approx(1)
    assert result.tables["pairs"]["patients"][0] == 100


def test_the_map_of_patients_keeps_each_value_with_its_patient(demo):
    result = kitsview.run("correlation", demo, features=[*SIZES, "gender"])
    cells = result.figures[1].panels[0].marks[0]
    record = demo.record.set_index("case_id").loc[cells.columns]
    drawn = cells.values[cells.rows.index("Radiographic size")]
    assert np.corrcoef(drawn, record["radiographic_size"])[0, 1] == pytest.approx(1)
    assert (record["gender"] != record["gender"].shift()).sum() <= 4


def test_pca_projects_other_rows_with_the_training_fit():
    table = noise(columns=4)
    x, train = table.iloc[:, :4], table["part"] == "train"
    x = (x - x[train].mean()) / x[train].std()
    scores = kitsview.run("pca", table, partition="part").tables["scores"]
    assert scores.iloc[:, 2:].to_numpy() == pytest.approx(PCA().fit(x[train]).transform(x))


@pytest.mark.parametrize("name", ["select", "correlation"])
def test_held_out_rows_change_nothing(name):
    table = noise(columns=5).assign(f0=lambda own: np.exp(own["f0"] + 2 * own["outcome"]))
    spoilt = table.copy()
    spoilt.iloc[1::2, :5] = -999
    spoilt.iloc[1::4, 1] = np.nan
    first, second = (kitsview.run(name, own, partition="part", log=True) for own in (table, spoilt))
    assert "75 training patients" in first.summary
    assert (first.summary, first.notes) == (second.summary, second.notes)
    pd.testing.assert_frame_equal(first.tables["features"], second.tables["features"])


@pytest.mark.parametrize("method", METHODS)
def test_the_planted_effects_on_kidney_function_lead(many, method):
    planted = ["last_preop_egfr", "surgical_procedure", "age_at_nephrectomy"]
    features = [*planted, *IDLE, "*_disease"]
    result = kitsview.run(
        "select", many, outcome="first_postop_egfr", features=features, method=method
    )
    table = result.tables["features"].set_index("feature").drop("chronic_kidney_disease")
    leaders = table.iloc[:3].rename(lambda name: name.split("=")[0]).loc[planted]
    assert leaders["selected"].all()
    assert np.sign(leaders.get("coefficient", leaders["effect"])).tolist() == [1, -1, -1]


@pytest.mark.parametrize("method", ["screening", "lasso", "stability"])
def test_the_planted_effects_on_malignancy_are_kept(many, method):
    features = ["radiographic_size", "gender", "age_at_nephrectomy", *IDLE]
    result = kitsview.run("select", many, features=features, method=method)
    kept = result.artefacts["selected"]
    assert kept[:2] == ["radiographic_size", "gender=male"]
    assert len(kept) == 2 or method == "lasso"  # which has no control of false selections


@pytest.mark.parametrize("method", METHODS)
def test_nothing_is_selected_from_noise(method):
    result = kitsview.run("select", noise(), method=method)
    assert result.artefacts["selected"] == []
    assert "keeps none of 40" in result.summary


def test_the_lasso_seldom_keeps_noise_but_finds_what_only_a_difference_shows():
    runs = [kitsview.run("select", noise(seed, 210, 9)) for seed in range(40)]
    assert sum(bool(result.artefacts["selected"]) for result in runs) <= 3
    table = noise(columns=9)
    table = table.assign(outcome=table["f1"], f1=table["f0"] + 0.05 * table["f1"])
    result = kitsview.run("select", table)
    assert "none passes" in result.summary
    assert set(result.artefacts["selected"][:2]) == {"f0", "f1"}


def test_noise_has_no_groups_and_no_components():
    assert "no two of 40 features are redundant" in kitsview.run("correlation", noise()).summary
    assert "None holds more" in kitsview.run("pca", noise()).summary


def test_the_outcome_its_copies_and_later_columns_are_not_candidates(demo):
    cohort = replace(demo, record=demo.record.assign(benign=~demo.record["malignant"]))

    def candidates(**options):
        table = kitsview.run("select", cohort, method="screening", **options).tables["features"]
        return {name.split("=")[0] for name in table["feature"]}

    leaks = {"case_id", "malignant", "benign", "tumor_histologic_subtype", "vital_status"}
    assert not leaks & candidates(features=["*"])
    named = ["gender", "malignant", "first_postop_egfr"]
    assert candidates(features=named) == {"gender"}
    assert candidates(features=named, allow_later=True) == {"gender", "first_postop_egfr"}


def test_the_outcomes_unit_does_not_change_an_elastic_net():
    table = noise(columns=8).assign(outcome=lambda own: own["f0"] + own["f1"] + np.sin(own.index))
    small, large = (
        kitsview.run("select", own, method="elastic-net").tables["features"]["coefficient"]
        for own in (table, table.assign(outcome=1000 * table["outcome"]))
    )
    assert large.to_numpy() == pytest.approx(1000 * small.to_numpy())


def test_a_copula_ignores_a_rising_transformation_and_follows_a_falling_one(demo):
    table = demo.record[SIZES]
    plain, *others = (
        kitsview.run("copula", table.assign(pathologic_size=change(table["pathologic_size"])))
        for change in (np.array, np.exp, np.negative)
    )
    for other in others:
        pd.testing.assert_frame_equal(plain.tables["tails"], other.tables["tails"])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("select", {"outcome": "tumor_histologic_subtype"}, "has 5 levels"),
        ("select", {"outcome": "aids"}, "“AIDS” is constant"),
        ("select", {"features": ["vital_status"]}, "known too late: “Vital status”"),
        ("select", {"partition": "gender"}, "No row of “Gender” is “train”"),
        ("pca", {"features": SIZES, "y": 3}, "no component 3"),
        ("correlation", {"features": SIZES[:1]}, "at least 2 features"),
    ],
)
def test_what_cannot_be_done_is_explained(demo, name, options, message):
    with pytest.raises(InputError, match=message):
        kitsview.run(name, demo, **options)


def test_a_table_of_visits_is_selected_on_one_row_for_each_patient(shared):
    result = kitsview.run("select", shared / "data/rdatasets/pbcseq.csv", outcome="sex")
    assert "in 312 patients" in result.summary
    assert any("first row" in note for note in result.notes)
