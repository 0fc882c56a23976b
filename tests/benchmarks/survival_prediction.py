"""Cross-validated Cox regression against loops over lifelines and R's survival package.

Each does 3 × 5 folds, predicts every held-out patient's survival at the same times, and scores
the concordance. Ours also guards, imputes and scales, and fits a baseline and a final model.
"""

from functools import partial

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index

import kitsview
from kitsview.analyses.modelling.fitting import fit_models
from kitsview.analyses.parameters import resolve
from kitsview.analyses.survival._survival_task import read_survival_task
from kitsview.analyses.survival.predict_survival import Params, risk_cuts
from kitsview.core.context import LocalContext
from kitsview.stats.survival.held_out_scores import survival_metrics
from tests.benchmarks.cox_path import simulate
from tests.benchmarks.survival_peers import cpu_time, in_r

GIVEN = {"time": "time", "event": "event", "models": ["cox"]}
IN_R = """mean(unlist(lapply(folds, function(fold) sapply(unique(fold), function(k) {
  fit <- coxph(Surv(time, event) ~ ., d[fold != k, ], model = TRUE)
  new <- d[fold == k, ]
  linear <- predict(fit, new)
  base <- summary(survfit(fit, se.fit = FALSE), times = times, extend = TRUE)$surv
  curves <- exp(outer(exp(linear), log(base)))
  concordancefit(Surv(new$time, new$event), linear, reverse = TRUE, std.err = FALSE)$concordance
}))))"""


def ours(task, params):
    held_out = fit_models(task, ["cox"], params, LocalContext(), risk_cuts(task, params))[
        0
    ].held_out
    return survival_metrics()["concordance"].value(held_out), held_out.folds


def with_lifelines(table, folds, times):
    scores = []
    for fold in (own == number for own in folds for number in np.unique(own)):
        fit, new = CoxPHFitter().fit(table[~fold], "time", "event"), table[fold]
        survival = fit.predict_survival_function(new, times)
        scores.append(concordance_index(new["time"], survival.sum(), new["event"]))
    return np.mean(scores)


def main():
    for rows in (210, 20_000):
        x, time, event = simulate(rows, 8)
        table = pd.DataFrame(x).add_prefix("x").assign(time=time, event=event.astype(int))
        cohort = kitsview.open_cohort(table)
        params = resolve(Params, cohort, GIVEN)
        task = read_survival_task(cohort, params, LocalContext(), params)
        seconds, (score, folds) = cpu_time(partial(ours, task, params))
        whole, _ = cpu_time(partial(kitsview.run, "predict-survival", cohort, **GIVEN))
        print(f"{rows:,} patients: {seconds:.3f} s, concordance {score:.4f}")
        print(f"  the whole analysis, with every interval and figure: {whole:.2f} s")
        times = task.outcome.times
        setup = f"library(survival); times <- c{times}; folds <- d[, 1:3]; d <- d[, -(1:3)]"
        both = pd.DataFrame(folds.T).add_prefix("fold").join(table)
        for peer, (spent, theirs) in [
            ("lifelines", cpu_time(partial(with_lifelines, table, folds, times))),
            ("R", in_r(IN_R, both, setup)),
        ]:
            print(f"  {peer}: {spent:.3f} s ({spent / seconds:.1f}×), {np.mean(theirs):.4f}")


if __name__ == "__main__":
    main()
