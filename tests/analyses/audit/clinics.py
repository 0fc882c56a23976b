"""Simulated patients, in which one fault at a time can be planted."""

from functools import cache

import numpy as np
import pandas as pd

import kitsview
from kitsview.analyses.modelling.fitting import fit_models
from kitsview.analyses.modelling.params import ClassParams, NumberParams
from kitsview.analyses.modelling.reading import read_task
from kitsview.core.context import LocalContext

PREDICTORS = ["size", "density", "smoker"]
KINDS = ("classes", "number", "survival", "grades")


def patients(count, seed, moved=0.0, lift=0.0, slope=1.0, noise=0.0):
    """`moved` shifts the sizes; `lift` and `slope` change what they mean; `noise` spoils their
    measurement. Each is one value, or one for each patient."""
    random = np.random.default_rng(seed)
    size, density = random.normal(size=count) + moved, random.normal(size=count)
    smoker = random.random(count) < 0.3
    risk = lift + slope * (1.2 * size + 0.8 * density + 0.5 * smoker - 0.5)
    latent = risk + random.logistic(size=count)
    death, lost = random.exponential(1500 * np.exp(-0.7 * risk)), random.uniform(300, 3000, count)
    return pd.DataFrame(
        {
            "patient_id": [f"P{seed}-{n:05}" for n in range(count)],
            "size": size + noise * random.normal(size=count),
            "density": density + noise * random.normal(size=count),
            "smoker": smoker,
            "sex": np.resize(["female", "male"], count),
            "ill": (latent > 0).astype(int),
            "grade": np.array(["a", "b", "c"])[np.digitize(latent, [-1.2, 0.8])],
            "marker": 50 + 5 * (risk + random.normal(size=count)),
            "days": np.ceil(np.minimum(death, lost)),
            "dead": (death < lost).astype(int),
        }
    )


def fitted(table, kind="classes", predictors=PREDICTORS, **given):
    given |= {"predictors": predictors, "repeats": 2}
    if kind == "survival":
        given |= {"time": "days", "event": "dead", "models": ["cox"]}
        return kitsview.run("predict-survival", table, **given).artefacts["model"]
    outcome = {"classes": "ill", "grades": "grade", "number": "marker"}[kind]
    params = (NumberParams if kind == "number" else ClassParams)(outcome=outcome, **given)
    task = read_task(kitsview.open_cohort(table), params, context := LocalContext())
    return fit_models(task, ["linear" if kind == "number" else "logistic"], params, context)[
        0
    ].model


@cache
def trained(kind="classes"):
    table = patients(600, 0)
    return table, fitted(table, kind)


def severities(result):
    return {own.check: own.severity for own in result.artefacts["findings"]}


def finding(result, check):
    return next(own for own in result.artefacts["findings"] if own.check == check)


def alarms(result):
    return {check for check, own in severities(result).items() if own in ("serious", "warning")}
