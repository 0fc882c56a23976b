import numpy as np
import pytest

from kitsview.stats.combat import fit_combat

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def scans():
    random, batch = np.random.default_rng(0), np.repeat([0.0, 1, 2], [10, 14, 6])
    age = random.normal(60, 10, (30, 1))
    x = random.normal(size=(30, 8)) * (1 + batch[:, None] * random.random(8))
    return x + batch[:, None] * random.normal(1, 1, 8) + 0.05 * age, batch, age


@pytest.mark.parametrize(
    ("keeps_age", "neurocombat"),
    [(False, [0.20559, 0.34496, 3.17229]), (True, [0.28742, 0.31763, 3.14186])],
)
def test_it_matches_neurocombat(scans, keeps_age, neurocombat):
    x, batch, age = scans
    covariates = age if keeps_age else None
    corrected = fit_combat(x, batch, covariates).apply(x, batch, covariates)
    assert corrected[[0, 12, 29], [0, 3, 7]] == pytest.approx(neurocombat, abs=3e-5)


def test_what_it_cannot_correct_stays_as_it_is(scans):
    x, batch, _ = scans
    batch[:2], batch[2] = 7, np.nan
    x[batch == 1, 0], x[batch == 2, 1], x[15, 2] = 4.0, np.nan, np.nan
    corrected = fit_combat(x, batch).apply(x, batch)
    np.testing.assert_allclose(corrected[:3], x[:3])
    np.testing.assert_allclose(corrected[:, :2], x[:, :2])
    assert np.array_equal(np.isnan(corrected), np.isnan(x))
    assert not np.allclose(corrected[3:, 3], x[3:, 3])


@pytest.mark.parametrize("batches", [0, 1])
def test_without_two_batches_nothing_changes(scans, batches):
    x, batch = scans[0], np.full(30, 1.0 if batches else np.nan)
    np.testing.assert_allclose(fit_combat(x, batch).apply(x, batch), x)


def test_one_feature_is_simply_centred_and_scaled(scans):
    x, batch = scans[0][:, :1], scans[1]
    corrected = fit_combat(x, batch).apply(x, batch)
    assert [corrected[batch == own].mean() for own in range(3)] == pytest.approx([x.mean()] * 3)
