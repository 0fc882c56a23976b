import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.analyses.audit._subject import subject_of
from kitsview.analyses.audit.harmonise import CHECK, Params
from kitsview.analyses.modelling.saving import load_model
from kitsview.core.context import LocalContext
from kitsview.core.errors import ChoiceNeededError, InputError
from tests.analyses.audit.clinics import alarms, fitted, patients, severities

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SECOND = np.arange(300) >= 150
FEATURES = ["size", "density"]


def scanned(seed, offset=0.0, **faults):
    table = patients(300, seed, **faults).assign(scanner=np.where(SECOND, "B", "A"))
    table[FEATURES] += offset * SECOND[:, None]
    return table


def harmonised(table, **given):
    return kitsview.run("harmonise", table, linear=True, **given)


@pytest.mark.parametrize("kind", ["classes", "number", "survival"])
def test_a_scanners_offset_is_found_and_taking_it_out_helps(kind):
    table = scanned(1, offset=4.0)
    result = harmonised(table, model=fitted(table, kind))
    assert alarms(result) == {"Batch effect"}
    before, after = result.tables["batch_prediction"]["estimate"]
    assert before > 0.99
    assert after < 0.6
    change = result.tables["change"].iloc[0]
    assert change["upper"] < 0 if kind == "number" else change["lower"] > 0


def test_like_scanners_pass_and_so_does_a_model_that_harmonises():
    assert severities(harmonised(scanned(2), outcome="ill")) == {"Batch effect": "passed"}
    table = scanned(1, offset=4.0)
    result = harmonised(table, model=fitted(table, harmonise_by="scanner"))
    assert severities(result) == {"Batch effect": "passed"}
    assert result.tables["change"]["lower"][0] > 0


def reference_table():
    random, site = np.random.default_rng(0), np.repeat([0, 1, 2], [20, 26, 14])
    age, sex = random.normal(55 + 5 * site, 10), random.integers(2, size=60)
    x = random.normal(size=(60, 6)) * (1 + site[:, None] * random.random(6))
    x += site[:, None] * random.normal(1, 1, 6) + (0.05 * age + sex - 6)[:, None]
    table = pd.DataFrame(x, columns=[f"f{n}" for n in range(6)])
    return table.assign(site=site, age=age, sex=np.array(["f", "m"])[sex])


def test_one_fit_to_all_rows_is_neurocombats():
    result = harmonised(reference_table(), features=["f*"], preserve=["age", "sex"], all_rows=True)
    values = result.tables["harmonised"].iloc[:, 2:].to_numpy()
    neurocombat = [-2.35426, -1.167, -0.95478, -1.31459]
    assert values[[0, 25, 59, 47], [0, 3, 5, 1]] == pytest.approx(neurocombat, abs=1e-5)


def test_by_default_no_row_helps_to_correct_itself():
    table = reference_table().assign(id=np.arange(60))
    moved = table.assign(f0=table["f0"] + 50 * (table.index == 0))
    first, second = (harmonised(t, features=["f*"]).tables["harmonised"] for t in (table, moved))
    # Only the rows of its own fold are corrected without it.
    assert (
        np.isclose(first["f1_harmonised"], second["f1_harmonised"], rtol=0, atol=1e-12).sum() == 12
    )


def test_preserving_keeps_a_true_difference_between_scanners(tmp_path):
    table = scanned(3, offset=3.0)
    table["age"] = np.random.default_rng(0).normal(50 + 20 * SECOND, 10)
    table[FEATURES] += 0.1 * table[["age"]].to_numpy()

    def gap(values):
        return values[SECOND].mean() - values[~SECOND].mean()

    for preserve, expected in ((None, 0), (["age"], 2)):
        path = tmp_path / "model.kvmodel"
        fitted(
            table, "classes", FEATURES, harmonise_by="scanner", preserve=preserve, save_model=path
        )
        model = load_model(path)
        x = model.encode(kitsview.open_cohort(table), LocalContext())[1]
        (part,) = model.pipelines.final.parts
        assert gap(part.preparation.corrected(x)[:, 0]) == pytest.approx(expected, abs=0.4)
        assert part.preparation.sources.tolist() == [0, 1]


def test_an_imaging_model_preserves_a_clinical_predictor_without_using_it():
    given = {"imaging": FEATURES, "harmonise_by": "scanner", "preserve": ["smoker"]}
    model = fitted(scanned(4, offset=2.0), blocks=["imaging"], **given)
    assert [own.block for own in model.inputs] == ["imaging", "imaging", "batch", "batch"]
    assert model.importance()[2:].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("preserve", "cause"),
    [("ill", "the outcome itself"), ("copy", "afterwards"), ("ward", "cannot be told apart")],
)
def test_what_may_not_be_preserved(preserve, cause):
    table = scanned(5).assign(ward=np.where(SECOND, "east", "west"))
    model, table["copy"] = fitted(table), 2 * table["ill"] + 1
    with pytest.raises(InputError, match=f"{cause}.*Preserve"):
        fitted(table, harmonise_by="scanner", preserve=[preserve])
    with pytest.raises(InputError, match=f"{cause}.*Preserve"):
        harmonised(table, model=model, preserve=[preserve])


@pytest.mark.parametrize("kind", ["classes", "number", "survival"])
def test_a_batch_that_goes_with_the_outcome_is_refused(kind):
    table = scanned(6, moved=2.0 * SECOND)
    with pytest.raises(InputError, match="“scanner” is confounded"):
        fitted(table, kind, harmonise_by="scanner")
    model, context = fitted(table, kind), LocalContext()
    with pytest.raises(InputError, match="“scanner” is confounded"):
        harmonised(table, model=model)
    subject = subject_of(model, kitsview.open_cohort(table), context)
    assert alarms(CHECK.examine(subject, Params(), context)) == {"Confounded batch"}


def test_it_says_which_column_it_lacks():
    with pytest.raises(ChoiceNeededError, match="site, scanner or slice spacing"):
        harmonised(patients(60, 7))
