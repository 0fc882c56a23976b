"""The gap statistic and consensus against the plain scikit-learn loop, for the same work.

scikit-learn is given the better of one thread and all. kitsview runs a thread on each core, with
one BLAS thread each, as its command line does.
"""

from functools import partial

import numpy as np
from sklearn.cluster import KMeans as PeerKMeans
from threadpoolctl import threadpool_limits

from kitsview.core.context import LocalContext, core_count
from kitsview.stats.clustering import resampling
from kitsview.stats.clustering.geometry import principal_scores
from kitsview.stats.clustering.methods import KMeans
from tests.benchmarks.table import Row
from tests.benchmarks.timing import (
    SEED,
    WALL,
    once,
)

MOST, RESTARTS = 6, 10
DRAWS = {(210, 500): (20, 50), (2000, 2000): (2, 5)}
"""Reference draws and subsamples. Fewer at the larger size only spares the peer's time."""


def peer_gap(values, draws, random):
    centred = values - values.mean(axis=0)
    axes = np.linalg.svd(centred, full_matrices=False)[2]
    scores = centred @ axes.T
    low, high = scores.min(axis=0), scores.max(axis=0)

    def log_within(rows):
        fits = [PeerKMeans(k, n_init=RESTARTS).fit(rows) for k in range(2, MOST + 1)]
        return np.log([rows.var(axis=0).sum() * len(rows), *(fit.inertia_ for fit in fits)])

    references = [log_within(random.uniform(low, high, scores.shape)) for _ in range(draws)]
    return np.mean(references, axis=0) - log_within(scores)


def own_gap(values, draws, random):
    scores = principal_scores(values)
    return resampling.gap_statistic(scores, MOST, RESTARTS, draws, random, LocalContext()).gap


def peer_consensus(values, draws, random):
    rows, shares = len(values), []
    samples = [random.permutation(rows)[: rows * 4 // 5] for _ in range(draws)]
    drawn = np.zeros((draws, rows), np.float32)
    np.put_along_axis(drawn, np.array(samples), 1, axis=1)
    for k in range(2, MOST + 1):
        members = np.zeros((draws, k, rows), np.float32)
        for own, sample in zip(members, samples, strict=True):
            own[PeerKMeans(k, n_init=RESTARTS).fit_predict(values[sample]), sample] = 1
        members = members.reshape(-1, rows)
        consensus = members.T @ members / np.maximum(drawn.T @ drawn, 1)
        shares.append(((consensus > 0.1) & (consensus <= 0.9)).sum() / (rows * (rows - 1)))
    return np.array(shares)


def own_consensus(values, draws, random):
    method, counts, rounds = KMeans(values, RESTARTS), range(2, MOST + 1), draws // resampling.FOLDS
    labels = resampling.subsample_labels(
        method, len(values), counts, rounds, random, LocalContext()
    )
    return np.array([resampling.ambiguous_share(resampling.consensus_matrix(n)) for n in labels])


def on_threads(threads, function, values, draws):
    with threadpool_limits(threads):
        return once(partial(function, values, draws, np.random.default_rng(SEED)), WALL)


def rows():
    random = np.random.default_rng(SEED)
    own_gap(random.normal(size=(50, 5)), 2, random)  # loads the kernels
    jobs = ("Gap statistic", peer_gap, own_gap), ("Consensus", peer_consensus, own_consensus)
    for (patients, columns), counts in DRAWS.items():
        centres = random.normal(size=(3, columns)) * 6 / np.sqrt(columns)
        values = random.normal(size=(patients, columns)) + random.choice(centres, patients)
        for (job, peer, own), draws in zip(jobs, counts, strict=True):
            ours, answer = on_threads(1, own, values, draws)
            runs = [on_threads(threads, peer, values, draws) for threads in {1, core_count()}]
            theirs, expected = min(runs, key=lambda run: run[0])
            # From k = 3, since which two of three equally distant groups merge is a toss-up.
            assert np.abs(answer - expected)[2 - MOST :].max() < 0.15, (answer, expected)
            yield Row(f"{job}, {patients:,} × {columns:,}", ours, "scikit-learn", theirs, 3, WALL)
