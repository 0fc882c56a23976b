"""Embeddings cannot be made again for another contour, so nothing may pretend that they were."""

import numpy as np
import pytest

import kitsview
from kitsview.cohort.kept_embeddings import Choice, Embedded, source_of
from kitsview.core.errors import InputError
from tests.networks.phantoms import phantom_cohort

NAME = "embedding_abcdef_1"


@pytest.fixture
def cohort(tmp_path):
    cohort, random = phantom_cohort(tmp_path, range(24)), np.random.default_rng(0)
    values = {case.id: [n % 2 + random.normal()] for n, case in enumerate(cohort)}
    by_case = {case.id: Embedded(source_of(case), values[case.id]) for case in cohort}
    cohort.embeddings.keep(cohort, Choice("abcdef", "test", 1), by_case)
    return cohort


def fitted(cohort, *names):
    options = {"models": ["logistic"], "folds": 3, "repeats": 1}
    return kitsview.run("classify", cohort, predictors=names, **options).artefacts["model"]


def test_an_ensemble_gives_no_prediction_and_says_why(cohort):
    model = fitted(cohort, NAME, "tumor_volume_cm3")
    result = kitsview.run("ensemble", cohort, case="p01", model=model, draws=20)
    assert "embeddings, which do not follow" in result.summary
    assert "prediction" not in result.tables["draws"]
    with pytest.raises(InputError, match="changes with the contour"):
        kitsview.run("ensemble", cohort, case="p01", columns=[NAME], draws=20)


def test_sensitivity_claims_no_robustness_to_the_contour(cohort):
    result = kitsview.run("sensitivity", cohort, of=f"logistic --predictors {NAME}")
    assert "Contour bias" not in result.tables["estimates"]["choice"].tolist()
    reasons = result.tables["not_applied"].set_index("choice").loc["Contour bias", "reason"]
    assert reasons.str.contains("embeddings, which do not follow").all()


@pytest.mark.parametrize(
    ("name", "table"), [(NAME, "not_applied"), ("tumor_volume_cm3", "estimates")]
)
def test_sensitivity_reads_the_inputs_of_a_model_that_it_is_given(cohort, name, table):
    cohort.record["site"] = ["a"] * 12 + ["b"] * 12
    options = {"of": "fairness --subgroups site", "model": fitted(cohort, name)}
    result = kitsview.run("sensitivity", cohort, **options)
    assert "Contours 1 mm inwards" in result.tables[table]["alternative"].tolist()
