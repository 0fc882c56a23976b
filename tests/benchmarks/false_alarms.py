"""How often the control charts, and transport, fairness and monitor, alarm on clean data.

Run as `python -m tests.benchmarks.false_alarms [charts|analyses] [RUNS] [KIND...]`.
"""

import sys
from collections import Counter

import numpy as np
import pandas as pd

import kitsview
from kitsview.analyses.audit._findings import ALARM
from kitsview.stats.control_charts import control_chart
from kitsview.stats.threads import one_blas_thread
from tests.analyses.audit.clinics import PREDICTORS, alarms, fitted, patients

BASELINE, BATCHES, SIZE = 100, 10, 30


def charts(runs):
    """One chart at 5%, where a few thousand runs settle the rate."""
    random = np.random.default_rng(0)
    batches = np.repeat(np.arange(-1, BATCHES), [BASELINE, *[SIZE] * BATCHES])
    count, late = len(batches), batches[:, None] >= BATCHES // 2

    def calibration(moved):
        risk = 1 / (1 + np.exp(2 - random.normal(moved * late, size=(count, 1))))
        return (random.random(risk.shape) < risk) - risk, risk * (1 - risk)

    scenes = {
        "five normal terms": lambda: (random.normal(size=(count, 5)), None),
        "five skewed terms": lambda: (random.lognormal(size=(count, 5)), None),
        "a flag in 3%": lambda: ((random.random((count, 1)) < 0.03) * 1.0, None),
        "calibration": lambda: calibration(0),
        "calibration, while patients get sicker": lambda: calibration(1.5),
        "fault: one of five terms rises by half an SD": lambda: (
            random.normal(size=(count, 5)) + late * [0.5, 0, 0, 0, 0],
            None,
        ),
    }
    for name, scene in scenes.items():
        raised = naive = 0
        for _ in range(runs):
            values, variances = scene()
            raised += control_chart(values, batches, BATCHES, 0.05, random, variances).alarms.any()
            first, means = values[:BASELINE], values[BASELINE:].reshape(BATCHES, SIZE, -1).mean(1)
            naive += (abs(means - first.mean(0)) > 3 * first.std(0, ddof=1) / SIZE**0.5).any()
        print(
            f"{name}: {raised / runs:.1%}; with three-sigma limits {naive / runs:.1%}", flush=True
        )


def analyses(runs):
    """Whole analyses at their defaults, each with a new model of 200 patients and 300 new ones."""
    for kind in sys.argv[3:] or ("classes", "number", "survival"):
        raised = Counter()
        for run in range(runs):
            old, new = patients(200, 2 * run), patients(300, 2 * run + 1)
            both = kitsview.open_cohort(
                pd.concat([old, new]).assign(visit=np.arange(500), site=np.arange(500) % 3 == 0)
            )
            model = fitted(old, kind, PREDICTORS)
            for name, given in {
                "transport": {"linear": True},
                "fairness": {"subgroups": ["sex", "site"]},
                "monitor": {"order": "visit"},
            }.items():
                found = alarms(kitsview.run(name, both, model=model, seed=run, **given))
                raised.update([name] * bool(found) + [f"{name}: {own}" for own in found])
        print(
            f"{kind}, alarms in {runs} runs, promised under {ALARM:.0%}: {dict(raised)}", flush=True
        )


if __name__ == "__main__":
    which = {"charts": charts, "analyses": analyses}[sys.argv[1] if sys.argv[1:] else "charts"]
    with one_blas_thread():
        which(int(sys.argv[2]) if sys.argv[2:] else 200)
