import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kitsview
from kitsview.analyses.contract import BaseParams
from kitsview.analyses.feature_matrix import Features, Partition, feature_matrix
from kitsview.core.context import LocalContext
from kitsview.core.errors import InputError


class Params(BaseParams):
    features: Features = None
    partition: Partition = None


def matrix_of(data, features=None, partition=None, **options):
    params = Params(features=features, partition=partition)
    cohort = kitsview.open_cohort(data)
    return feature_matrix(cohort, params, LocalContext(), partition=partition, **options)


def table(**columns):
    values = np.random.default_rng(0).normal(size=(40, 3))
    ids = [f"p{row}" for row in range(40)]
    return pd.DataFrame(values, columns=list("abc")).assign(case_id=ids, **columns)


def test_masks_give_the_tumours_shape_without_its_position(demo):
    names = matrix_of(demo).names
    assert {"tumor_volume_cm3", "tumor_sphericity", "tumor_max_diameter_mm"} <= set(names)
    assert all(name.startswith("tumor_") for name in names)
    assert not [name for name in names if "centroid" in name or "voxels" in name or "isup" in name]


def test_a_table_gives_its_numbers_without_ids_outcomes_or_useless_columns():
    steps = np.arange(40)
    data = table(row=steps + 1, site_id=steps**2, time=steps % 7, outcome=steps % 3, word="x")
    data = data.assign(flat=2.5, rare=data["a"].where(steps < 9), twin=data["b"])
    matrix = matrix_of(data)
    assert matrix.names == ["a", "b", "c"]
    assert matrix.notes == (
        "Dropped as missing in over half the rows: “rare”.",
        "Dropped as constant: “flat”.",
        "Dropped as an exact copy of another: “twin”.",
    )


def test_names_and_patterns_keep_their_order(demo):
    matrix = matrix_of(demo, ["body_mass_index", "KIDNEY_*t_volume_cm3", "body_*"])
    assert matrix.names == ["body_mass_index", "kidney_right_volume_cm3", "kidney_left_volume_cm3"]
    assert matrix.values == pytest.approx(demo.table[matrix.names].to_numpy())


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (["gender"], "“Gender” does not hold numbers"),
        (["case_id"], "identifies patients"),
        (["nothing_*"], "No usable column matches"),
        (["tumour_volume_cm3"], "closest are: tumor_volume_cm3"),
        (["aids"], "constant: “AIDS”"),
    ],
)
def test_a_wrong_column_is_named(demo, features, message):
    with pytest.raises(InputError, match=message):
        matrix_of(demo, features)


def test_a_few_gaps_lose_their_rows():
    data = table()
    data.loc[3, "a"], data.loc[5, "b"] = np.nan, np.inf
    matrix = matrix_of(data)
    assert {"p3", "p5"} == set(data["case_id"]) - set(matrix.cases)
    assert matrix.notes == ("Left out 2 of 40 rows: a feature (“a” and “b”) is missing in 2.",)


def test_many_gaps_take_the_training_median_and_the_training_scale():
    data = table(part=["train", "test"] * 20)
    data.loc[1::2, "a"] += 100
    data.loc[:11, "a"] = np.nan
    matrix = matrix_of(data, partition="part")
    assert matrix.values[:12, 0] == pytest.approx(data["a"][::2].median())
    assert matrix.imputed.sum() == 12
    assert matrix.standardised()[::2].mean(axis=0) == pytest.approx(0)
    assert matrix.standardised()[::2].std(axis=0, ddof=1) == pytest.approx(1)


def test_only_skewed_positive_features_are_logged():
    data = table()
    data = data.assign(a=np.exp(2 * data["a"]), b=np.exp(2 * data["b"]) - 1, c=data["c"] + 9)
    expected = data.assign(a=np.log(data["a"]))[list("abc")].to_numpy()
    assert matrix_of(data, log=True).values == pytest.approx(expected)


@given(st.integers(0, 10_000), st.floats(0, 0.4))
def test_known_values_stay_with_their_patients(seed, share):
    data = table()
    holed = data[list("abc")].mask(np.random.default_rng(seed).random((40, 3)) < share)
    matrix = matrix_of(data.assign(**holed))
    source = holed.set_axis(data["case_id"]).loc[matrix.cases, matrix.names].to_numpy()
    assert np.isfinite(matrix.values).all()
    np.testing.assert_array_equal(np.where(matrix.imputed, np.nan, matrix.values), source)
