"""How often the intervals of predict-survival hold the truth, with about 21 events in 210.

The truth is six of the folds' own models, scored on many new patients. Give the number of cohorts.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import kitsview
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.survival.held_out_scores import survival_metrics

HORIZON, NEW_PATIENTS = 3.0, 5000
SCENES = [
    ("Noise, Cox", 210, 0.0, "cox"),
    ("Signal, Cox", 210, 0.8, "cox"),
    ("Noise, penalised Cox", 210, 0.0, "penalised-cox"),
    ("Signal, survival forest", 210, 0.8, "survival-forest"),
    ("Signal, Cox, 1,000 patients", 1000, 0.8, "cox"),
]


def patients(rng, rows, effect):
    x = rng.normal(size=(rows, 4))
    wait = rng.exponential(1 / (0.04 * np.exp(effect * x[:, 0] - effect**2 / 2)))
    lost = np.minimum(rng.exponential(3.0, rows), 8)
    return x, np.minimum(wait, lost), wait <= lost


def truths(model, rng, effect):
    x, time, event = patients(rng, NEW_PATIENTS, effect)
    times = np.array(model.outcome.times)
    predictions = np.array([own.predict(x) for fits in model.pipelines.by_fold for own in fits[:2]])
    none = np.zeros((*predictions.shape[:2], 0))
    target, folds = Target("survival", time, times=times), np.zeros(predictions.shape[:2], int)
    new = HeldOut(replace(target, exact=event), np.arange(len(x)), predictions, folds, none, none)
    metrics = survival_metrics(model.outcome.times.index(HORIZON))
    return {key: metric.value(new) for key, metric in metrics.items()}


def trial(seed, rows, effect, learner):
    rng = np.random.default_rng(seed)
    x, time, event = patients(rng, rows, effect)
    table = pd.DataFrame(x).add_prefix("x").assign(time=time, event=event)
    result = kitsview.run(
        "predict-survival", table, time="time", event="event", models=[learner], horizon=HORIZON
    )
    truth = truths(result.artefacts["model"], rng, effect)
    own = result.tables["performance"].query("model == @learner").set_index("metric").dropna()
    tests = pd.concat([result.tables["tests"], result.tables["calibration_tests"]]).dropna()
    return {
        "events": event.sum(),
        "mean concordance": own.loc["concordance", "estimate"],
        "true concordance": truth["concordance"],
        **{f"covers {k}": own.lower[k] <= truth[k] <= own.upper[k] for k in own.index},
        **{f"{test} p < 0.05": p < 0.05 for test, p in zip(tests.test, tests.p, strict=True)},
    }


def main(cohorts=200):
    for title, *scene in SCENES:
        found = pd.DataFrame([trial(seed, *scene) for seed in range(cohorts)], dtype=float)
        print(f"\n{title}, {cohorts} cohorts\n{found.mean().round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
