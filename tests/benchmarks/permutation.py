"""The permutation test of a logistic model on KiTS19, against scikit-learn's on the same pipeline.

Both scale, select if asked, and fit with a ridge of 1 in the same five folds, shuffling within
them. The peer is spared the logarithm and the filling of gaps, which kitsview repeats. Its AUC
is the mean of the folds', where kitsview weighs each fold by its pairs.
"""

import time

import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kitsview
from kitsview.analyses.audit._shuffles import Shuffles
from kitsview.analyses.audit._subject import subject_of
from kitsview.core.context import LocalContext
from kitsview.stats.threads import one_blas_thread
from tests.benchmarks.timing import DATA

SHUFFLES = 199


def cpu_seconds(function):
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def compare(cohort, keep):
    context = LocalContext()
    model = kitsview.run("classify", cohort, models=["logistic"], keep=keep).artefacts["model"]
    subject = subject_of(model, cohort, context)
    x, folds = subject.scored.x.copy(), subject.scored.folds[0]
    x[:, 0] = np.log(x[:, 0])
    steps = [StandardScaler(), *([SelectKBest(k=keep)] if keep else []), LogisticRegression()]
    with one_blas_thread():
        peer, (score, _, p) = cpu_seconds(
            lambda: permutation_test_score(
                make_pipeline(*steps),
                x,
                subject.target.values,
                groups=folds,
                cv=list(PredefinedSplit(folds).split()),
                scoring="roc_auc",
                n_permutations=SHUFFLES,
            )
        )
    ours, found = cpu_seconds(lambda: Shuffles(subject, SHUFFLES, False, 0).run(context))
    print(f"{SHUFFLES} shuffles, {f'selecting {keep} terms' if keep else 'all terms'}")
    print(f"  scikit-learn {peer:6.2f} s of CPU, AUC {score:.3f}, p {p:.3f}")
    print(f"  kitsview     {ours:6.2f} s of CPU, AUC {found.observed:.3f}, p {found.p:.3f}")
    print(f"  {peer / ours:.1f} times as fast")


if __name__ == "__main__":
    kits19 = kitsview.open_cohort(DATA / "kits19")
    for keep in (None, 2):
        compare(kits19, keep)
