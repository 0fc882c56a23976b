"""How often the default rule finds clusters, in populations that have none and that have some.

`python -m tests.benchmarks.cluster_rates [RUNS [METHOD [ROWS]]]`
"""

import sys
from functools import partial

import numpy as np
import pandas as pd

import kitsview


def correlated(random, rows, columns=5):
    return random.normal(size=(rows, columns)) + 1.5 * random.normal(size=(rows, 1))


def sizes(random, rows):
    diameter = random.lognormal(1.4, 0.6, (rows, 1))
    return diameter ** np.array([1, 1, 2, 3]) * random.lognormal(0, 0.1, (rows, 4))


def parabola(random, rows):
    return random.uniform(-1, 1, (rows, 1)) ** np.array([1, 2]) + random.normal(0, 0.1, (rows, 2))


def mixture(random, rows, apart, shares=(0.5, 0.5), columns=5):
    """Round groups, each `apart` SDs from every other, turned at random."""
    corners = np.eye(columns)[: len(shares)] * apart / np.sqrt(2)
    values = random.normal(size=(rows, columns)) + random.choice(corners, rows, p=shares)
    return values @ np.linalg.qr(random.normal(size=(columns, columns)))[0]


POPULATIONS = {
    "Gaussian, 500 columns": (1, lambda random, rows: random.normal(size=(rows, 500))),
    "Correlated Gaussian": (1, correlated),
    "Uniform line": (1, lambda random, rows: random.random((rows, 1))),
    "Uniform square": (1, lambda random, rows: random.random((rows, 2))),
    "Uniform box": (1, lambda random, rows: random.random((rows, 5))),
    "Log-normal sizes": (1, sizes),
    "Skewed, with no logarithm": (1, lambda random, rows: sizes(random, rows) - 5),
    "Independent log-normals": (1, lambda random, rows: random.lognormal(size=(rows, 5))),
    "Parabola": (1, parabola),
    "Heavy tails": (1, lambda random, rows: random.standard_t(3, (rows, 5))),
    "Rounded scores": (1, lambda random, rows: np.round(correlated(random, rows, 2) / 2)),
    "Capped values": (1, lambda random, rows: np.minimum(correlated(random, rows, 2), 0.5)),
    "Two, 6 SD apart": (2, partial(mixture, apart=6)),
    "Two, 5 SD apart": (2, partial(mixture, apart=5)),
    "Two, 4 SD apart": (2, partial(mixture, apart=4)),
    "Two, 3 SD apart": (2, partial(mixture, apart=3)),
    "Two, 6 SD apart, 85% and 15%": (2, partial(mixture, apart=6, shares=(0.85, 0.15))),
    "Two, 8 SD apart, 500 columns": (2, partial(mixture, apart=8, columns=500)),
    "Four, 6 SD apart": (4, partial(mixture, apart=6, shares=[0.25] * 4)),
    "Three, 4 SD apart": (3, partial(mixture, apart=4, shares=[1 / 3] * 3)),
}


def found(population, seed, method="k-means", rows=210, **options):
    """The number of clusters that is reported. The gap statistic has no say in it."""
    values = POPULATIONS[population][1](np.random.default_rng(seed), rows)
    table = pd.DataFrame(values).add_prefix("x")
    result = kitsview.run("cluster", table, method=method, references=2, seed=seed, **options)
    return result.tables["patients"]["cluster"].max()


def main(runs="100", method="k-means", rows="210"):
    for population, (truth, _) in POPULATIONS.items():
        ks = np.array([found(population, seed, method, int(rows)) for seed in range(int(runs))])
        print(f"{population:32} any {np.mean(ks > 1):4.0%}   right k {np.mean(ks == truth):4.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
