"""One patient's growth curves, and the whole cohort's rates and residuals."""

import math
from collections.abc import Iterator

import numpy as np

from kitsview.analyses.survival._visits import Visits
from kitsview.core.figures import Axis, Figure, Line, Mark, Panel, Points, Rule
from kitsview.stats.longitudinal.growth import (
    MODELS,
    PLATEAU_RANGE,
    GrowthFits,
    log_curve,
    plateau_profile,
    relative_growth,
)

MODEL_NAMES = {model: model.capitalize() for model in MODELS}
TRENDS = {"growing": "Growing", "unclear": "No clear change", "shrinking": "Shrinking"}
_BEYOND = 1.25
"""Curves run on past the last scan, where they part."""


def patient_figures(visits: Visits, fits: GrowthFits, patient: int) -> Iterator[Figure]:
    own, name = visits.patient == patient, visits.title(patient)
    time, volume = visits.time[own], visits.value[own]
    since = np.linspace(0, _BEYOND * np.ptp(time), 200)
    curves = {
        place: log_curve(model, *_parameters(fits, patient, place), since)
        for place, model in enumerate(MODELS)
        if np.isfinite(fits.rate[patient, place])
    }
    lines = [_line(place, time[0] + since, np.exp(logs)) for place, logs in curves.items()]
    scans = Points(time, volume, visits.rows.cases[own].tolist(), name="Scans", series=None)
    top = min(max([volume.max(), *(np.exp(c.max()) for c in curves.values())]), 3 * volume.max())
    sizes = Axis(visits.value_column.title, limits=(-0.04 * top, 1.06 * top))
    panel = Panel(Axis(visits.time_column.title), sizes, [*lines, scans])
    yield Figure("fits", f"Growth curves of {name}", [panel])

    if np.isfinite(fits.squares[patient, 1]) and not fits.exact[patient].any():
        yield _profile(visits, fits, patient)
    if curves:
        rates = [
            _line(place, time[0] + since, relative_growth(MODELS[place], rate, plateau, logs))
            for place, logs in curves.items()
            for _, rate, plateau in [_parameters(fits, patient, place)]
        ]
        marks = [Rule(y=0, series=None), *rates]
        panel = Panel(Axis(visits.time_column.title), _rate_axis(visits), marks)
        yield Figure("slowing", f"How fast {name} grows at each time", [panel])


def cohort_figures(visits: Visits, fits: GrowthFits, trends: np.ndarray) -> list[Figure]:
    start, rate, cases = fits.start[:, 0], fits.rate[:, 0], visits.rows.cases
    first, patient = visits.firsts, visits.patient
    since = visits.time - visits.time[first][patient]
    # Error in the first scan would tie a large first volume to a slow rate.
    with np.errstate(invalid="ignore"):
        midway = np.exp(start + rate * np.bincount(patient, since) / visits.counts)
    points = [
        Points(midway[own], rate[own], cases[first[own]].tolist(), name=name, series=place)
        for place, (trend, name) in enumerate(TRENDS.items())
        if (own := (trends == trend) & (midway > 0)).any()
    ]
    sizes = Axis(f"{visits.value_column.title}, fitted midway through the scans", log=True)
    rates = Panel(sizes, _rate_axis(visits), [Rule(y=0, series=None), *points])
    figures = [Figure("rates", "Each patient’s exponential growth rate", [rates])]

    if (judged := (fits.logged & (visits.counts > 2))[patient]).any():
        own = patient[judged]
        ratio = visits.value[judged] / np.exp(start[own] + rate[own] * since[judged])
        through = 100 * since / np.maximum.reduceat(since, first)[patient]
        panel = Panel(
            Axis("From the patient’s first scan to the last (%)"),
            Axis("Measured over fitted volume", log=True),
            [
                Points(through[judged], ratio, cases[judged].tolist()),
                Rule(y=1, series=None),
            ],
        )
        figures.append(Figure("residuals", "What the exponential leaves unexplained", [panel]))
    return figures


def _profile(visits: Visits, fits: GrowthFits, patient: int) -> Figure:
    own = visits.patient == patient
    time, volume = visits.time[own], visits.value[own]
    seen, far = np.log(volume[volume > 0]), math.log(PLATEAU_RANGE)
    low, high = seen.min() - far, seen.max() + far
    bounds = np.array([fits.plateau_lower[patient, 1:], fits.plateau_upper[patient, 1:]])
    left, right = np.clip([bounds[0].min(), bounds[1].max()], low, high)
    room = (right - left) / 4
    plateaus = np.linspace(max(left - room, low), min(right + room, high), 300)
    spare, limit = len(time) - 3, fits.profile_limit[patient]
    marks: list[Mark] = [Rule(y=limit, name="95% limit", series=None)]
    for place in (1, 2):
        squares = plateau_profile(MODELS[place], time, volume, fits.logged[patient], plateaus)
        excess = np.maximum(squares / fits.squares[patient, place] - 1, 0)
        marks.append(_line(place, np.exp(plateaus), np.sqrt(spare * excess)))
    unit = f" ({visits.value_column.unit})" * bool(visits.value_column.unit)
    misfit = Axis("Misfit beyond the best (profile t)", limits=(-0.08 * limit, 2.5 * limit))
    settled = [MODEL_NAMES[MODELS[place]] for place in np.flatnonzero(fits.identified[patient])]
    verdict = {
        0: "Not identifiable: neither curve passes the limit on both sides",
        1: f"Identifiable only under the {''.join(settled)} model",
        2: "Identifiable under both models",
    }[len(settled)]
    panel = Panel(Axis(f"Carrying capacity{unit}", log=True), misfit, marks, verdict)
    return Figure("profile", f"Profile likelihood of {visits.title(patient)}", [panel])


def _parameters(fits: GrowthFits, patient: int, model: int) -> tuple[float, float, float]:
    return fits.start[patient, model], fits.rate[patient, model], fits.plateau[patient, model]


def _line(model: int, x: np.ndarray, y: np.ndarray) -> Line:
    """Dashes keep the curves apart where they coincide."""
    name = MODEL_NAMES[MODELS[model]]
    return Line(x, y, style="dashed" if model else "solid", name=name, series=model)


def _rate_axis(visits: Visits) -> Axis:
    return Axis(f"Growth rate of the log volume ({visits.per_time})")
