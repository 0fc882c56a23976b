import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from kitsview.stats.codebook import Histogram
from kitsview.stats.intensity_mixture import fit_mixture

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_it_matches_scikit_learn_on_the_voxels(dtype):
    rng = np.random.default_rng(0)
    parts = [rng.normal(*own) for own in ((-90, 12, 4000), (50, 35, 9000), (160, 18, 5000))]
    values = np.concatenate(parts).astype(dtype)
    peer = GaussianMixture(3, tol=1e-7, max_iter=500, random_state=0).fit(values[:, None] * 1.0)
    order, histogram = peer.means_[:, 0].argsort(), Histogram.of(values)
    fit = fit_mixture(histogram, 3)
    assert fit.means == pytest.approx(peer.means_[order, 0], abs=0.1)
    assert fit.deviations == pytest.approx(peer.covariances_.ravel()[order] ** 0.5, abs=0.1)
    assert fit.shares == pytest.approx(peer.weights_[order], abs=1e-3)
    theirs = order.argsort()[peer.predict(values[:, None] * 1.0)]
    assert (fit.likeliest(values, histogram) == theirs).mean() > 0.998


def test_a_wild_value_or_a_spike_takes_a_component_and_spoils_no_other():
    tissue = np.random.default_rng(0).normal([[0], [100]], 10, (2, 3000)).ravel()
    values = np.concatenate([tissue, np.full(2000, -3024), [1e7]])
    fit = fit_mixture(Histogram.of(values), 4)
    assert fit.means == pytest.approx([-3024, 0, 100, 1e7], abs=1)
    assert fit.deviations[1:3] == pytest.approx(10, abs=0.5)
