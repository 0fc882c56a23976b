"""What an analysis takes for the columns that were not named."""

import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.analyses.feature_choice import FeatureChoice, chosen_features
from kitsview.core.context import LocalContext
from kitsview.study.result_file import pack_result, unpack_result
from tests.cohort.test_structures import block, write_export
from tests.imaging.formats.samples import write_rtstruct


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    rng, count = np.random.default_rng(0), 160
    table = pd.DataFrame(
        {
            "age": rng.integers(30, 80, count),
            "sex": rng.choice(["male", "female"], count),
            "size": rng.normal(5, 1, count),
            "scanner": rng.choice(["A", "B"], count),
            "scan_date": pd.date_range("2020-01-01", periods=count, freq="3D"),
        }
    )
    table["ill"] = table["size"] + rng.normal(0, 1, count) > 5
    table.to_csv(path := tmp_path_factory.mktemp("clinic") / "clinic.csv", index=False)
    fitted = kitsview.run("classify", path, outcome="ill", predictors=["age", "size"], repeats=1)
    return path, fitted.artefacts["model"]


def assert_filled_gives_the_same(name, data, fields, **given):
    usual = kitsview.run(name, data, **given)
    filled = unpack_result(pack_result(usual)).artefacts["filled"]
    assert {field for field, value in filled.items() if value} == set(fields)
    again = kitsview.run(name, data, **given, **{field: filled[field] for field in fields})
    assert again.summary == usual.summary
    for title, table in usual.tables.items():
        pd.testing.assert_frame_equal(again.tables[title], table)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("cox", ["curves_by"]),
        ("partition", ["stratify"]),
        ("cluster", ["scanner"]),
        ("privacy", ["known"]),
        ("sensitivity", ["acquisition"]),
        ("harmonise", ["by", "preserve"]),
    ],
)
def test_the_columns_filled_in_give_the_same_result(name, fields):
    assert_filled_gives_the_same(name, "demo", fields)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("transport", ["by"]),
        ("monitor", ["order"]),
        ("fairness", ["subgroups"]),
        ("audit", ["subgroups", "order"]),
    ],
)
def test_the_columns_filled_in_give_the_same_audit(clinic, name, fields):
    assert_filled_gives_the_same(name, clinic[0], fields, model=clinic[1])


def test_a_private_release_fills_nothing_in(clinic, tmp_path):
    released = kitsview.run("privacy", clinic[0], release=tmp_path / "counts.csv")
    assert released.private
    assert "filled" not in unpack_result(pack_result(released)).artefacts


def test_the_body_and_the_couch_are_features_only_by_name(tmp_path):
    def structures_of(given):
        rows = chosen_features(cohort, given, FeatureChoice(), LocalContext(), lambda *_: True)
        ending = "_total_volume_cm3" if given else "_volume_cm3"
        return {name.removesuffix(ending) for name in rows.columns if name.endswith(ending)}

    export = write_export(tmp_path / "export")
    rois = {"BODY": block(0, 14), "CouchSurface": block(14, 16), "PTV": block(1, 5)}
    for case in ("007", "012"):
        write_rtstruct(export / case / "rs.dcm", rois | {"GTV": block(2, 4), "Aorta": block(6, 8)})
    cohort = kitsview.open_cohort(export)
    assert structures_of(None) == structures_of(["*"]) == {"gtv", "aorta"}
    assert structures_of(["*", "body_*"]) == {"gtv", "aorta", "body"}
