"""What KiTS does not record: a cause of death, and serial volumes of a tumour left in place.

Both are drawn given the patient's survival, so they change nothing else in the record.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from kitsview.cohort.demo import planted
from kitsview.cohort.demo.patients import YEAR, Patient, logistic

_CANDIDATES = 500
_STEPS_A_YEAR = 6
_DAYS_OFF_SCHEDULE = 30
_MISSED = 0.06


@dataclass(frozen=True)
class Course:
    cancer_death_probability: float
    """Given that the patient dies."""
    watched_log_volume: float
    """On the day of surgery, of cm³."""
    watched_rate_per_year: float


def draw_course(patient: Patient) -> Course:
    log_odds = planted.CANCER_DEATH.predict(vars(patient))
    return Course(logistic(log_odds) * patient.malignant, *_growth(patient))


def follow_up_of(patient: Patient) -> dict[str, Any]:
    course, rng = draw_course(patient), patient.stream("follow-up")
    cause = "kidney_cancer" if rng.random() < course.cancer_death_probability else "other_cause"
    fields: dict[str, Any] = {"cause_of_death": cause if patient.died else "censored"}
    for scan, month in enumerate(planted.SCAN_MONTHS, 1):
        off_schedule = int(rng.integers(-_DAYS_OFF_SCHEDULE, _DAYS_OFF_SCHEDULE + 1))
        day = round(month * YEAR / 12) + off_schedule if month else 0
        mean = course.watched_log_volume + course.watched_rate_per_year * day / YEAR
        volume = float(f"{rng.lognormal(mean, planted.WATCHED_ERROR):.3g}")
        came = day <= 0 or (day < patient.followed and rng.random() > _MISSED)
        fields[f"watched_volume_{scan}"] = volume if came else None
        fields[f"watched_volume_{scan}_days"] = day if came else None
    return fields


def _growth(patient: Patient) -> tuple[float, float]:
    """One of many candidate curves, picked by how likely each makes this patient's survival.

    A candidate's hazard is the patient's, times its risk over the mean risk of those still
    alive. So the planted link holds among the curves, and the planted hazard over all of them.
    """
    rng = patient.stream("growth")
    start = rng.normal(*planted.WATCHED_LOG_VOLUME, _CANDIDATES)
    rate = rng.normal(*planted.WATCHED_RATE, _CANDIDATES)

    def risk(years: float) -> np.ndarray:
        return np.exp(planted.WATCHED_ASSOCIATION * (start + rate * years))

    end = patient.followed / YEAR
    steps = math.ceil(end * _STEPS_A_YEAR)
    alive = np.ones(_CANDIDATES)
    for step in range(steps):
        now = risk((step + 0.5) * end / steps)
        alive *= np.exp(-patient.hazard_per_year * end / steps * alive.sum() / (alive @ now) * now)
    weights = alive * risk(end) if patient.died else alive
    chosen = rng.choice(_CANDIDATES, p=weights / weights.sum())
    return float(start[chosen]), float(rate[chosen])
