"""Each family's short cuts against its own predictions, and SHAP against its definition."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitsview.stats.explanation import shapley as shapley_module
from kitsview.stats.explanation.dependence import expectations, grid_of
from kitsview.stats.explanation.mixing import Mixer, Route
from kitsview.stats.explanation.shapley import shapley
from tests.stats.explanation.fitted import FAMILIES, by_definition, last, pipeline, sample

VARIANTS = [
    *((name, kind, False, None) for name, kind in FAMILIES),
    ("random-forest", "classes", False, "platt"),
    ("logistic", "classes", True, "isotonic"),
    ("random-forest", "number", True, None),
]
every_pipeline = pytest.mark.parametrize("variant", VARIANTS, ids=lambda own: str(own))


def complete(kind):
    """Late fusion weighs its parts by what a row has, which mixing in gaps would change."""
    x = sample(kind)[0]
    return x[~np.isnan(x).any(axis=1)]


def rows_for(variant):
    return complete(variant[1]) if variant[2] else sample(variant[1])[0]


@every_pipeline
def test_exact_values_are_those_of_the_definition(variant):
    fitted, x = pipeline(*variant), rows_for(variant)
    rows, background = x[:4], x[4:74]  # more than one word of bits
    found = shapley(Mixer(fitted), rows, background, last)
    expected = [by_definition(lambda z: last(fitted.predict(z)), row, background) for row in rows]
    assert found.exact
    np.testing.assert_allclose(found.pushes, expected, atol=1e-10)
    np.testing.assert_allclose(found.base, last(fitted.predict(background)).mean(), atol=1e-10)


@every_pipeline
def test_sampled_values_add_up_and_lie_near_the_exact_ones(variant, monkeypatch):
    fitted, x = pipeline(*variant), rows_for(variant)
    mixer = Mixer(fitted)
    exact = shapley(mixer, x[:10], x[10:50], last)
    mixer.straight, mixer.row_cost = False, 1e30
    monkeypatch.setattr(shapley_module, "_ALWAYS_EXACT", 0)
    sampled = shapley(mixer, x[:10], x[10:50], last, budget=1e12)
    assert sampled.exact == (variant[0] == "baseline")
    np.testing.assert_allclose(sampled.predictions, last(fitted.predict(x[:10])), atol=1e-10)
    assert np.abs(sampled.pushes - exact.pushes).max() <= 0.06 * np.abs(exact.pushes).max()


@every_pipeline
def test_a_swap_predicts_as_the_swapped_rows_do(variant):
    fitted, x = pipeline(*variant), rows_for(variant)
    picks, groups = np.arange(24).reshape(12, 2) + 30, np.array([0, 1, -1, 0, 2])
    found = Mixer(fitted).swap(x[:12], x, picks, groups, 3)
    for pick in range(2):
        for group in range(3):
            expected = fitted.predict(np.where(groups == group, x[picks[:, pick]], x[:12]))
            np.testing.assert_allclose(found[:, pick, group], expected, atol=1e-10)


def test_a_row_without_a_block_is_explained_by_the_other_alone():
    fitted, x = pipeline("random-forest", "number", True), sample("number")[0]
    lacking = x[np.isnan(x[:, 1])]
    found = shapley(Mixer(fitted), lacking, x, last)
    assert not found.pushes[:, 1].any()
    np.testing.assert_allclose(found.predictions, last(fitted.predict(lacking)))


@dataclass(frozen=True)
class Product:
    def predict(self, x):
        return x[:, :1] * x[:, 2:3]


def test_an_unknown_kind_of_predictor_is_explained_too():
    known, x = pipeline("linear", "number"), sample("number")[0]
    fitted = replace(known, parts=(replace(known.parts[0], predictor=Product()),))
    mixer, expected = Mixer(fitted), by_definition(lambda z: last(fitted.predict(z)), x[0], x[:20])
    np.testing.assert_allclose(shapley(mixer, x[:1], x[:20], last).pushes[0], expected, atol=1e-10)
    turns = np.array([[2, 1, 4, 3]])
    np.testing.assert_allclose(
        mixer.walk(x[:1], x[1:2], turns)[0, 0, [0, -1]], fitted.predict(x[1::-1])
    )
    swapped = mixer.swap(x[:1], x, np.array([[5]]), np.zeros(5, int), 1)
    np.testing.assert_allclose(swapped[0, 0], fitted.predict(x[5:6]))


cells = st.one_of(st.floats(-50, 50), st.just(np.nan))


@given(st.sampled_from(VARIANTS), cells, cells, cells, st.sampled_from([-1, 0, 1, 2, np.nan]))
def test_values_add_up_for_any_row_and_ignore_a_constant(variant, a, b, c, level):
    fitted, row = pipeline(*variant), np.array([[a, b, c, level, 7.0]])
    found = shapley(Mixer(fitted), row, sample(variant[1])[0][:12], last)
    np.testing.assert_allclose(found.predictions, last(fitted.predict(row)), atol=1e-9)
    assert found.pushes[0, 4] == 0


@pytest.mark.parametrize("name", ["logistic", "random-forest", "svm"])
def test_conditional_curves_are_predictions_for_altered_rows(name):
    fitted, x = pipeline(name, "classes"), sample("classes")[0]
    values = np.array([[-1.0, 0], [0.3, 2], [2.0, 1]])
    route = Route(Mixer(fitted), np.arange(len(x)), [0])
    found = expectations([route], x, [1, 3], values, last)
    for setting, curve in zip(values, found.T, strict=True):
        changed = x.copy()
        changed[:, [1, 3]] = setting
        np.testing.assert_allclose(curve, last(fitted.predict(changed)), atol=1e-10)


def test_a_grid_is_the_values_if_they_are_few_and_stays_inside_them_otherwise():
    assert grid_of(np.array([2, 1, np.nan, 2.0]), 5).tolist() == [1, 2]
    assert grid_of(np.arange(101.0), 3).tolist() == [1, 50, 99]
