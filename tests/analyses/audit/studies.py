"""Sound tables to plant faults in, and the way from one to its findings."""

import numpy as np
import pandas as pd

import kitsview

FEATURES = [f"f{n}" for n in range(6)]
KINDS = {
    "classes": ("classify", {"outcome": "y", "models": ["logistic"]}),
    "number": ("regress", {"outcome": "value", "models": ["linear"]}),
    "survival": ("predict-survival", {"time": "days", "event": "died", "models": ["cox"]}),
}


def study(rows=200, seed=0, signal=1.5, site_effect=0.0, site_trace=0.0, prefix="P"):
    """`f0` drives the outcomes. The site may drive them too, and may leave a trace in `f1`."""
    random = np.random.default_rng(seed)
    x, site = random.normal(size=(rows, len(FEATURES))), random.integers(2, size=rows)
    x[:, 1] += site_trace * site
    risk = signal * x[:, 0] + site_effect * (site - 0.5)
    time, end = (random.exponential(size=rows) * 500 for _ in range(2))
    time *= np.exp(-0.6 * risk)
    return pd.DataFrame(x, columns=FEATURES).assign(
        id=[f"{prefix}{n:04}" for n in range(rows)],
        site=np.array(["North", "South"])[site],
        y=(risk + random.logistic(size=rows) > 0).astype(int),
        value=risk + random.normal(size=rows),
        days=np.minimum(time, 3 * end),
        died=(time < 3 * end).astype(int),
    )[["id", *FEATURES, "site", "y", "value", "days", "died"]]


def fit(data, kind="classes", **given):
    analysis, usual = KINDS[kind]
    given = usual | {"predictors": FEATURES, "repeats": 2} | given
    return kitsview.run(analysis, data, **given).artefacts["model"]


def examined(analysis, data, kind="classes", fitting=(), **given):
    cohort = kitsview.open_cohort(data)
    return kitsview.run(analysis, cohort, model=fit(cohort, kind, **dict(fitting)), **given)


def findings(result):
    return {own.check: own for own in result.artefacts["findings"]}


def alarms(result):
    found = result.artefacts["findings"]
    return {own.check: own.severity for own in found if own.severity in ("serious", "warning")}
