from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import kitsview
from kitsview.cohort.kept_features import KeptFeatures
from kitsview.cohort.presets import find_preset
from kitsview.core.columns import Column
from kitsview.core.context import LocalContext
from kitsview.core.errors import InputError
from tests.analyses.modelling.tables import fitted, patients

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def model():
    return fitted(patients())[0].model


@pytest.fixture
def others():
    return patients(60, seed=1, prefix="Q")


def applied(data, model, **given):
    return kitsview.run("apply-model", data, model=model, **given)


def is_new(data, model, **given):
    return applied(data.drop(columns="outcome"), model, **given).tables["patients"]["new"]


def test_only_new_patients_are_scored(model, others):
    result = applied(pd.concat([patients()[:30], others]), model)
    each, scores = result.tables["patients"], result.tables["performance"]
    assert list(each["new"]) == [False] * 30 + [True] * 60
    auc = scores.query("model == 'logistic' and metric == 'auc'")["estimate"].item()
    assert auc == pytest.approx(roc_auc_score(others["outcome"], each["probability"][30:]))
    assert "trained on 30 of this cohort’s patients" in result.summary
    assert "performance" not in applied(patients(), model).tables


def test_a_threshold_restates_both_tables(model, others):
    result = kitsview.restate(applied(others, model), others, threshold=0.8)
    each, scored = (
        result.tables["patients"],
        result.tables["predictions"].query("model != 'baseline'"),
    )
    assert list(each["predicted"] == "1") == list(each["probability"] >= 0.8)
    assert list(each["predicted"]) == list(scored["predicted"])
    assert list(each["conformal_set"]) == list(scored["conformal_set"])


def test_kits23_repeats_kits19s_patients_and_the_demo_only_its_ids(shared, demo, tmp_path):
    given = {"predictors": ["radiographic_size", "body_mass_index"], "save_model": tmp_path / "m"}
    fitted(shared / "data/kits19", outcome="malignant", **given)
    result = applied(shared / "data/kits23", tmp_path / "m")
    assert result.tables["patients"]["new"].value_counts().to_dict() == {True: 279, False: 210}
    assert "Read bmi as body_mass_index." in result.notes
    assert applied(demo, tmp_path / "m").tables["patients"]["new"].all()


@pytest.mark.parametrize("has_ids", [True, False])
def test_numbers_from_one_are_not_identities(has_ids):
    def table(rows, seed):
        return patients(rows, seed, prefix="").iloc[:, 0 if has_ids else 1 :]

    model = fitted(table(80, 0))[0].model
    assert is_new(table(200, 1), model).all()
    grown = pd.concat([table(80, 0), table(500, 1)[80:]])
    assert list(is_new(grown, model)) == [False] * 80 + [True] * 420
    shuffled = applied(table(80, 0).sample(frac=1, random_state=0), model)
    assert not shuffled.tables["patients"]["new"].any()


def test_detailed_values_give_a_patient_away_under_any_id():
    table = patients().assign(
        **dict(zip("abc", np.random.default_rng(0).random((3, 80)), strict=True))
    )
    renamed = table[:5].assign(id=[f"X{number}" for number in range(5)])
    assert not is_new(renamed, fitted(table)[0].model).any()


def test_the_same_ids_may_be_declared_other_people(model):
    namesakes = patients(seed=1)
    assert not is_new(namesakes, model).any()
    assert is_new(namesakes, model, other_people=True).all()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda table: table.drop(columns=["age", "sex"]), "lacks 2 columns.*age and sex"),
        (lambda table: table.assign(size=table["size"] * 10), "“size” ran from.*--same-units"),
        (lambda table: table.assign(sex=[1, 2] * 30), "values such as 1 and 2.*F, M"),
        (lambda table: table.assign(age=["old", "young"] * 30), "“old” for Q1"),
        (lambda table: table.assign(outcome=table["outcome"] + 1), "Recode it"),
    ],
)
def test_a_table_that_does_not_fit_the_model_is_refused(model, others, change, reason):
    with pytest.raises(InputError, match=reason):
        applied(change(others), model)


def test_other_spellings_give_the_same_predictions(model, others):
    respelt = others.assign(sex=others["sex"].str.lower(), outcome=others["outcome"] == 1)
    first, second = applied(others, model), applied(respelt.rename(columns={"age": "Age"}), model)
    for name in ("patients", "performance"):
        pd.testing.assert_frame_equal(first.tables[name], second.tables[name])


def test_an_unseen_level_is_named_and_an_empty_row_gets_no_prediction(model, others):
    others.loc[0, "sex"], others.loc[1, ["size", "age", "sex"]] = "X", np.nan
    result = applied(others, model)
    assert any("never saw: “X”" in note for note in result.notes)
    each = result.tables["patients"]
    assert (len(each), each["missing"].sum(), each["probability"].hasnans) == (59, 1, False)


def test_declared_units_must_agree(others):
    def in_unit(table, unit):
        cohort = kitsview.open_cohort(table)
        return replace(cohort, dictionary={**cohort.dictionary, "size": Column("Size", unit)})

    model = fitted(in_unit(patients(), "cm"))[0].model
    with pytest.raises(InputError, match=r"in cm, but .* has mm"):
        applied(in_unit(others, "mm"), model)


def test_late_fusion_does_without_a_whole_block(others):
    fits = fitted(patients(), imaging=["size"], blocks=["late-fusion", "clinical"])
    fused, clinical = (applied(others.drop(columns="size"), own.model) for own in fits[:2])
    np.testing.assert_allclose(
        *(own.tables["patients"]["probability"] for own in (fused, clinical))
    )


def test_an_export_with_other_radiomics_settings_is_refused(others):
    model = fitted(patients().assign(radiomics_settings="s1"))[0].model
    assert len(applied(others.assign(radiomics_settings="s1"), model).tables["patients"]) == 60
    with pytest.raises(InputError, match=r"settings s1, but .* with s2"):
        applied(others.assign(radiomics_settings="s2"), model)


def test_features_are_extracted_with_the_models_own_settings(demo, tmp_path):
    def extracted(width, count):
        few = demo.subset(np.arange(len(demo)) < count, "a few")
        few = replace(few, features=KeptFeatures(), origin="")
        preset = find_preset()[0].changed(families=["histogram"], bin_width=width, resample_mm=0)
        few.features.extract(few, preset, LocalContext(), labels=(2,))
        return few

    trained, other = extracted(25, 10), extracted(5, 2)
    given = {"outcome": "age_at_nephrectomy", "predictors": ["tumor_ih_entropy"]}
    first = fitted(trained, ["linear"], numeric=True, save_model=tmp_path / "m", **given)[0]
    result = applied(other, tmp_path / "m")
    expected = first.held_out.predictions.mean(axis=0)[:2, 0]
    np.testing.assert_allclose(result.tables["patients"]["predicted"], expected)
    assert other.features.preset.settings.bin_width == 5


def test_a_survival_model_reads_another_unit_of_time_and_coding_of_events(others):
    def followed(table):
        days = np.random.default_rng(0).exponential(5000 / table["size"])
        return table.drop(columns="outcome").assign(time_days=days, status=table["age"] % 3 > 0)

    trained = kitsview.run("predict-survival", followed(patients()), models=["cox"], repeats=1)
    new = followed(others)
    recoded = new.assign(months=new["time_days"] / (365.25 / 12), status=new["status"] * 1)
    in_days = applied(new, trained)
    in_months = applied(recoded.drop(columns="time_days"), trained, outcome="months")
    pd.testing.assert_frame_equal(in_days.tables["performance"], in_months.tables["performance"])
    assert set(in_days.tables["patients"]["risk_group"]) == {"low", "high"}
