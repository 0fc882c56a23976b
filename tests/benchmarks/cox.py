"""A cross-validated and a bootstrapped Cox model, against R's survival package and lifelines.

All get the same rows, folds and resamples, and must agree on the concordance. R's best is
coxph.fit with concordancefit, started from the whole sample's estimate, as ours is. Times are
CPU seconds, so that a second core is no advantage. lifelines runs only the first few fits.
"""

import subprocess
import sys
import tempfile
import time as clock
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index
from threadpoolctl import threadpool_limits

from kitsview.core.context import LocalContext
from kitsview.stats.survival import validation
from kitsview.stats.survival.cox import CoxProblem, fit_cox
from kitsview.stats.survival.risk_sets import RiskSets
from tests.benchmarks.timing import run_process

FOLDS = 10
R_SCRIPT = """
suppressMessages(library(survival))
a <- commandArgs(TRUE); d <- read.csv(a[1]); repeats <- as.integer(a[3])
draws <- as.matrix(read.csv(a[2], header = FALSE)) + 1
x <- as.matrix(d[grep("^x", names(d))]); y <- Surv(d$time, d$event); control <- coxph.control()
plain <- unclass(y)
lean <- function(i, init = NULL) coxph.fit(x[i, ], plain[i, ], NULL, NULL, init, control, NULL,
                                           "efron", NULL, resid = FALSE)$coefficients
usual <- function(i, init = NULL) coef(coxph(y[i] ~ x[i, ]))
score <- function(i, b) concordancefit(y[i], drop(x[i, ] %*% b), reverse = TRUE, timefix = FALSE,
                                       std.err = FALSE)$concordance
all <- seq_len(nrow(d))
jobs <- list(
  function(fit) fit(all)[1],
  function(fit) {
    init <- fit(all)
    mean(sapply(unique(d$fold), function(k) score(d$fold == k, fit(d$fold != k, init))))
  },
  function(fit) {
    init <- fit(all)
    mean(apply(draws, 2, function(i) { b <- fit(i, init); score(i, b) - score(all, b) }))
  })
for (job in 1:3) for (fit in c(lean, usual)) {
  inner <- if (job < 3) repeats else 1
  best <- min(replicate(3, sum(system.time(for (k in 1:inner) v <<- jobs[[job]](fit))[1:2])))
  cat(best / inner, format(v, digits = 12), "\n")
}
"""


def cpu(function, repeats):
    """The least CPU time, and the result."""
    times = []
    for _ in range(repeats):
        start = clock.process_time()
        result = function()
        times.append(clock.process_time() - start)
    return min(times), result


def sample(patients, columns):
    """Whole days, so that there are ties, and about half censored."""
    random = np.random.default_rng(0)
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

    bootstrapped()  # so that the kernels are loaded
    jobs = [lambda: fit_cox(time, event, matrix).estimate[0], cross_validated, bootstrapped]
    return [cpu(job, 5) for job in jobs]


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
        cpu(lambda: fit(table), 2)[0],
        FOLDS * cpu(lambda: score(table[folds == 0], fit(table[folds != 0])), 2)[0],
        len(draws) * cpu(lambda: resample(draws[0]), 2)[0],
    ]


def compare(patients, columns, resamples, folder):
    time, event, matrix = sample(patients, columns)
    folds = validation.patient_folds(event, np.arange(patients), FOLDS, 0)
    draws = np.array([validation.draw(patients, 0, number) for number in range(resamples)])
    table = pd.DataFrame(matrix).add_prefix("x").assign(time=time, event=event.astype(int))
    files = [folder / f"{patients}.csv", folder / "draws.csv"]
    table.assign(fold=folds).to_csv(files[0], index=False)
    np.savetxt(files[1], draws.T, "%d", ",")
    (script := folder / "peer.R").write_text(R_SCRIPT)
    output = subprocess.check_output(
        ["Rscript", script, *files, str(20_000 // patients)], text=True
    )
    in_r = np.array(output.split(), float).reshape(3, 2, 2)
    names = ["one fit", f"{FOLDS} folds", f"{resamples} resamples"]
    found = ours(time, event, matrix, folds, resamples), in_r, with_lifelines(table, folds, draws)
    print(f"{patients:,} patients, {event.sum():,} events, {columns} terms")
    for name, (seconds, value), (lean, usual), slow in zip(names, *found, strict=True):
        assert abs(value - lean[1]) < 1e-6, (value, lean[1])
        print(
            f"  {name:14} {1000 * seconds:8.1f} ms: {lean[0] / seconds:5.1f} × coxph.fit, "
            f"{usual[0] / seconds:5.1f} × coxph, {slow / seconds:6.0f} × lifelines"
        )


def whole_commands(path):
    predictors = ["x0", "x1", "x2", "x3"]
    options = ["--time", "time", "--event", "event", "--predictors", *predictors]
    in_r = (
        f"library(survival); f <- coxph(Surv(time, event) ~ {'+'.join(predictors)}, "
        f"read.csv('{path}')); print(summary(f)); print(cox.zph(f))"
    )
    in_python = (
        f"import lifelines, pandas; t = pandas.read_csv('{path}').drop(columns='fold'); "
        "lifelines.CoxPHFitter().fit(t, 'time', 'event').print_summary()"
    )
    for name, command in {
        "kitsview run cox": [sys.executable, "-m", "kitsview", "run", "cox", path, *options],
        "R": ["Rscript", "-e", in_r],
        "lifelines": [sys.executable, "-c", in_python],
    }.items():
        print(f"{name:17} {min(run_process(*command)[0] for _ in range(3)):.2f} s in all")


def main():
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        compare(210, 4, 200, Path(folder))
        compare(20_000, 10, 20, Path(folder))
        whole_commands(Path(folder) / "210.csv")


if __name__ == "__main__":
    main()
