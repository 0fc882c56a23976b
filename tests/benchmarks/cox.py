"""A cross-validated and a bootstrapped Cox model, against R's survival package and lifelines.

All get the same rows, folds and resamples, and must agree on the concordance. R's best is
coxph.fit with concordancefit, started from the whole sample's estimate, as ours is. Times are
CPU seconds, so that a second core is no advantage. lifelines runs only the first few fits.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index

from kitsview.core.context import LocalContext
from kitsview.stats.survival import validation
from kitsview.stats.survival.cox import CoxProblem
from kitsview.stats.survival.risk_sets import RiskSets
from tests.benchmarks.table import Row
from tests.benchmarks.timing import SEED, WALL, in_r, run_process, timed

FOLDS = 10
R_SETUP = """
draws <- as.matrix(d[grep("^draw", names(d))]) + 1
x <- as.matrix(d[grep("^x", names(d))]); y <- Surv(d$time, d$event); control <- coxph.control()
plain <- unclass(y); all <- seq_len(nrow(d))
lean <- function(i, init = NULL) coxph.fit(x[i, ], plain[i, ], NULL, NULL, init, control, NULL,
                                           "efron", NULL, resid = FALSE)$coefficients
usual <- function(i, init = NULL) coef(coxph(y[i] ~ x[i, ]))
score <- function(i, b) concordancefit(y[i], drop(x[i, ] %*% b), reverse = TRUE, timefix = FALSE,
                                       std.err = FALSE)$concordance
folds <- function(fit) {
  init <- fit(all)
  mean(sapply(unique(d$fold), function(k) score(d$fold == k, fit(d$fold != k, init))))
}
resamples <- function(fit) {
  init <- fit(all)
  mean(apply(draws, 2, function(i) { b <- fit(i, init); score(i, b) - score(all, b) }))
}
"""


def sample(patients, columns):
    """Whole days, so that there are ties, and about half censored."""
    random = np.random.default_rng(SEED)
    matrix = random.normal(size=(patients, columns))
    matrix[:, 1::3] = matrix[:, 1::3] > 0.3
    death = random.exponential(1500 * np.exp(-matrix @ np.linspace(0.6, -0.3, columns)))
    loss = random.uniform(0, 3000, patients)
    return np.ceil(np.minimum(death, loss)), death < loss, matrix


def ours(time, event, matrix, folds, resamples):
    def cross_validated():
        problem = CoxProblem.of(RiskSets(time, event), matrix)
        refit = validation.plain_refit(problem, problem.fit())
        return validation.cross_validate(problem, refit, folds, LocalContext()).mean()

    def bootstrapped():
        problem, patients = CoxProblem.of(RiskSets(time, event), matrix), np.arange(len(time))
        refit = validation.plain_refit(problem, problem.fit())
        drawn = validation.bootstrap(problem, refit, patients, resamples, 0, LocalContext())
        return drawn.optimism.mean()

    bootstrapped()  # so that no repeat holds the loading of the kernels
    return timed(cross_validated), timed(bootstrapped)


def with_lifelines(table, folds, draws):
    def fit(rows):
        return CoxPHFitter().fit(rows, "time", "event").params_

    def score(rows, slopes):
        return concordance_index(rows["time"], -(rows[slopes.index] @ slopes), rows["event"])

    def resample(drawn):
        rows = table.iloc[drawn].reset_index(drop=True)
        slopes = fit(rows)
        return score(rows, slopes) - score(table, slopes)

    return [
        FOLDS * timed(lambda: score(table[folds == 0], fit(table[folds != 0])), 2)[0],
        len(draws) * timed(lambda: resample(draws[0]), 2)[0],
    ]


def table_of(time, event, matrix):
    return pd.DataFrame(matrix).add_prefix("x").assign(time=time, event=event.astype(int))


def compare(patients, columns, resamples):
    time, event, matrix = drawn = sample(patients, columns)
    folds = validation.patient_folds(event, np.arange(patients), FOLDS, 0)
    draws = np.array([validation.draw(patients, 0, number) for number in range(resamples)])
    table = table_of(*drawn)
    for_r = table.assign(fold=folds).join(pd.DataFrame(draws.T).add_prefix("draw"))
    found = ours(time, event, matrix, folds, resamples), with_lifelines(table, folds, draws)
    jobs = {"folds": FOLDS, "resamples": resamples}
    for (job, count), (seconds, value), slow in zip(jobs.items(), *found, strict=True):
        yield Row(f"Cox in {count} {job}, {patients:,} patients", seconds, "lifelines", slow, 5)
        for fit, name, target in (("lean", "coxph.fit", 2), ("usual", "coxph", None)):
            peer, (expected,) = in_r(
                f"{job}({fit})", for_r, ["survival"], R_SETUP, 3 if target else 2
            )
            assert abs(value - expected) < 1e-6, (value, expected)
            yield Row("", seconds, f"R's `{name}`", peer, target)


def whole_commands(path):
    predictors = ["x0", "x1", "x2", "x3"]
    options = ["--time", "time", "--event", "event", "--predictors", *predictors]
    script = (
        f"library(survival); f <- coxph(Surv(time, event) ~ {'+'.join(predictors)}, "
        f"read.csv('{path}')); print(summary(f)); print(cox.zph(f))"
    )
    in_python = (
        f"import lifelines, pandas; t = pandas.read_csv('{path}'); "
        "lifelines.CoxPHFitter().fit(t, 'time', 'event').print_summary()"
    )
    own, *peers = (
        min(run_process(*command)[0] for _ in range(3))
        for command in (
            [sys.executable, "-m", "kitsview", "run", "cox", path, *options],
            [sys.executable, "-c", in_python],
            ["Rscript", "-e", script],
        )
    )
    yield Row("The whole command `kitsview run cox`", own, "lifelines", peers[0], clock=WALL)
    yield Row("", own, "R", peers[1], clock=WALL)


def rows():
    warnings.simplefilter("ignore")
    yield from compare(210, 4, 200)
    yield from compare(20_000, 10, 20)
    with tempfile.TemporaryDirectory() as folder:
        table_of(*sample(210, 4)).to_csv(path := Path(folder, "210.csv"), index=False)
        yield from whole_commands(path)
