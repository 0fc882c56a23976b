"""Each model family against scikit-learn, on radiomics-like data with two classes.

"Tuning" is one inner fold over the whole grid, where scikit-learn shares what it can: staged
boosting, and only one forest for each number of terms tried. "Predicting" is 50,000 rows, with
models of the same size. Both are CPU time on one thread. "Nested" is 3 repeats of 5×5 folds, as
`classify` runs them. Arguments: rows and terms, 210 by 40 and by 500 if there are none.
"""

import sys
import time
import warnings

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from kitsview.core.context import LocalContext
from kitsview.stats.learning.learners import find_learner, warm_up
from kitsview.stats.learning.validation import repeated_folds
from tests.benchmarks.elastic_net import nested, simulate, timed

# The peer at one of our settings, and the part of a setting that costs it no further fit.
PEERS = {
    "logistic": (lambda s: LogisticRegression(C=1 / s["ridge"]), None),
    "elastic-net": (None, None),
    "knn": (lambda s: KNeighborsClassifier(s["neighbours"]), None),
    "tree": (
        lambda s: DecisionTreeClassifier(max_depth=s["depth"], min_samples_leaf=s["leaf"]),
        "shrinkage",
    ),
    "random-forest": (
        lambda s: RandomForestClassifier(
            s["trees"], max_features=s["tries"], min_samples_leaf=s["leaf"]
        ),
        "shrinkage",
    ),
    "gradient-boosting": (
        lambda s: GradientBoostingClassifier(
            n_estimators=s["trees"],
            max_depth=s["depth"],
            max_features=s["tries"],
            min_samples_leaf=s["leaf"],
            subsample=s["sample"],
        ),
        "trees",
    ),
    "svm": (lambda s: SVC(C=s["cost"], gamma=s["gamma"] / s["terms"], probability=True), None),
    "neural-network": (lambda s: MLPClassifier(s["units"], alpha=s["decay"]), None),
}


def least(function, repeats=3):
    return min(timed(function)[0] for _ in range(repeats))


def ratios(name, x, target):
    learner, (peer, free) = find_learner(name, "classes"), PEERS[name]
    grid, seen = learner.grid(len(x) * 4 // 5, x.shape[1]), np.arange(len(x) * 16 // 25)
    train, known, new = x[seen], target[seen], x[-len(x) * 4 // 25 :]
    needed = [s | {"terms": x.shape[1]} for s in grid if s.get(free) == grid[-1].get(free)]
    share = {"trees": grid[0]["trees"] // 3} if name == "random-forest" else {}
    ours = least(lambda: learner.trial(train, known, grid, 0, new))
    theirs = least(
        lambda: [peer(s | share).fit(train, known.values).predict_proba(new) for s in needed]
    )
    many = x[np.random.default_rng(0).integers(len(x), size=50_000)]
    model, other = learner.fit(train, known, grid[-1], 0), peer(needed[-1]).fit(train, known.values)
    quick, slow = least(lambda: model.predict(many)), least(lambda: other.predict_proba(many))
    return (
        f"; tuning {1000 * ours:.1f} ms, {theirs / ours:.1f} times as fast"
        f"; predicting {1000 * quick:.0f} ms, {slow / quick:.1f} times as fast"
    )


def compare(rows, terms):
    x, target = simulate(rows, terms, correlated=True, classes=2)
    folds = repeated_folds(target, np.arange(rows), 5, 3, 0)
    print(f"{rows}x{terms}")
    total, wall = 0, 0
    for name, (peer, _) in PEERS.items():
        start = time.monotonic()
        seconds, _ = timed(lambda name=name: nested(name, x, target, folds, LocalContext()))
        total, wall = total + seconds, wall + time.monotonic() - start
        print(f"  {name}: nested {seconds:.2f} s{ratios(name, x, target) if peer else ''}")
    print(f"  All eight: {total:.1f} s of CPU, {wall:.1f} s by the clock")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    warm_up()
    with threadpool_limits(1):
        for shape in [map(int, sys.argv[1:])] if sys.argv[1:] else [(210, 40), (210, 500)]:
            compare(*shape)
