"""Every metric and curve in 2,000 resamples, against scikit-learn; and a threshold move."""

import time

import numpy as np
import pandas as pd
from sklearn import metrics as peer
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression

import kitsview
from kitsview.analyses import registry
from kitsview.core.context import LocalContext
from kitsview.stats.evaluation import calibration, decisions, ranking
from kitsview.stats.evaluation.metrics import TWO_CLASSES
from kitsview.stats.evaluation.resampling import DRAWS, resample, resamples
from kitsview.stats.threads import one_blas_thread
from tests.benchmarks.timing import cpu_seconds
from tests.stats.held_out import classes

PEER_DRAWS = 200
CURVES = (
    ranking.roc,
    ranking.precision_recall,
    calibration.calibration_curve,
    decisions.net_benefit,
    decisions.confusion,
)


def ours(truth, scores):
    held_out = classes(truth, scores)
    weights = resamples(held_out.patients)
    for metric in TWO_CLASSES.values():
        metric.interval(held_out, weights)
    for curve in CURVES:
        resample(curve, held_out, weights).interval()


def loop(truth, scores, slope):
    random, odds = np.random.default_rng(0), decisions.THRESHOLDS / (1 - decisions.THRESHOLDS)
    for _ in range(PEER_DRAWS):
        rows = random.integers(len(truth), size=len(truth))
        y, p = truth[rows], scores[rows]
        peer.roc_auc_score(y, p)
        peer.average_precision_score(y, p)
        peer.brier_score_loss(y, p)
        peer.log_loss(y, p)
        np.interp(ranking.RATES, *peer.roc_curve(y, p)[:2])
        precision, recall, _ = peer.precision_recall_curve(y, p)
        np.interp(ranking.RECALLS, recall[::-1], precision[::-1])
        calibration_curve(y, p, n_bins=10, strategy="quantile")
        peer.confusion_matrix(y, p >= 0.5)
        treated = p >= decisions.THRESHOLDS[:, None]
        _ = (treated @ y - odds * (treated @ (1 - y))) / len(y)
        if slope:
            LogisticRegression(C=np.inf).fit(calibration.log_odds(p)[:, None], y)


def cohort(rows):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 4))
    truth = random.random(rows) < calibration.expit(2.6 + x[:, 0])
    table = pd.DataFrame(x, columns=[*"abcd"]).assign(y=truth, site=np.resize([*"pq"], rows))
    return table, truth.astype(int), calibration.expit(2.6 + x[:, 0] + x[:, 1] / 2)


def main():
    _, truth, scores = cohort(210)
    with one_blas_thread():
        own = cpu_seconds(lambda: ours(truth, scores))
        print(f"kitsview, {DRAWS:,} resamples of 210 patients: {1000 * own:.0f} ms")
        for slope, name in ((True, "with"), (False, "without")):
            taken = cpu_seconds(lambda slope=slope: loop(truth, scores, slope), 1)
            taken *= DRAWS / PEER_DRAWS
            print(f"scikit-learn {name} the slope, scaled: {taken:.1f} s, {taken / own:.0f} times")
    for rows in (210, 20_000):
        opened, start = kitsview.open_cohort(cohort(rows)[0]), time.process_time()
        result = kitsview.run(
            "classify", opened, outcome="y", models=["logistic"], subgroups=["site", "b"]
        )
        whole = time.process_time() - start
        move = cpu_seconds(
            lambda r=result, c=opened: registry.restate(r, c, {"threshold": 0.9}, LocalContext())
        )
        print(f"{rows:,} rows: classify {whole:.1f} s, a threshold move {1000 * move:.0f} ms")


if __name__ == "__main__":
    main()
