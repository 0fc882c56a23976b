"""All 210 leave-one-out fits of BSGC, against refitting with a plain Gibbs sampler.

The lesions are simulated, 114 and 96 as in the method's own study. The sampler has that study's
shorter chain of 10,000 steps. It is timed on a few patients and scaled, and is not charged for its
grey levels and matrices, as the quadrature is. Times are CPU seconds on one thread.
"""

import time

import numpy as np
from scipy.special import logit

from kitsview.stats.bsgc.model import Field, triangle_adjacency
from kitsview.stats.bsgc.pairs import PixelPairs, root_rates
from kitsview.stats.bsgc.validation import Matrices, Splits, predict_bsgc
from kitsview.stats.learning.contract import Target
from kitsview.stats.threads import one_blas_thread
from tests.stats.bsgc import gibbs
from tests.stats.bsgc.lesions import lesions

CLASSES = np.repeat([0, 1], [114, 96])
TIMED = 3
"""Those of whom the model is least sure, where an error in the odds would matter."""


def quadrature(regions, q):
    splits = Splits.of(np.arange(len(CLASSES))[None])
    matrices, target = Matrices.of(regions, splits), Target("classes", CLASSES, 2)
    found = predict_bsgc(Field(triangle_adjacency(36), q), matrices, target, splits, np.ones(2))
    return matrices, logit(found[0, :, 1])


def main():
    rng = np.random.default_rng(0)
    regions = [PixelPairs.of(own) for own in lesions(CLASSES, rng, radii=(6, 30))]
    for q in (0.01, None):
        start = time.process_time()
        matrices, exact = quadrature(regions, q)
        ours, start = time.process_time() - start, time.process_time()
        for row in np.argsort(np.abs(exact))[:TIMED]:
            y, seen = root_rates(matrices.counts[matrices.sets[row]]), np.arange(210) != row
            offsets = [q] if q else gibbs.OFFSETS
            odds, error = gibbs.log_odds(y[seen], CLASSES[seen], y[~seen], 8, offsets, 10_000, rng)
            print(f"  log-odds {exact[row]:.3f}, Gibbs {odds[0]:.3f} ± {error[0]:.3f}")
        theirs = (time.process_time() - start) / TIMED * len(CLASSES)
        print(f"q {q or 'learnt'}: {ours:.3f} s, Gibbs {theirs:.0f} s, {theirs / ours:,.0f} times")


if __name__ == "__main__":
    with one_blas_thread():
        main()
