"""Cohorts drawn from a known joint model, for the tests and the benchmark."""

import numpy as np

from kitsview.stats.longitudinal.joint import baseline_knots, fit_joint
from kitsview.stats.longitudinal.joint_likelihood import Survival
from kitsview.stats.longitudinal.mixed import Series, fit_mixed

TRUTH = {"association": 0.8, "treatment": -0.5, "intercept": 0.5, "slope": 0.3, "residual_sd": 0.7}
RANDOM = np.array([[1.0, 0.09], [0.09, 0.09]])


def simulate(seed, patients=300, association=TRUTH["association"]):
    """Yearly visits, and a Weibull baseline hazard, which is not of the form that is fitted."""
    rng = np.random.default_rng(seed)
    lines = rng.multivariate_normal([TRUTH["intercept"], TRUTH["slope"]], RANDOM, patients)
    treated = rng.integers(0, 2, (patients, 1)).astype(float)
    grid = np.linspace(0, 10, 501)
    middles = (grid[1:] + grid[:-1]) / 2
    risk = association * (lines[:, :1] + lines[:, 1:] * middles) + TRUTH["treatment"] * treated
    hazard = np.pad(np.cumsum(np.diff(0.03 * grid**1.3) * np.exp(risk), axis=1), ((0, 0), (1, 0)))
    death = np.array([np.interp(rng.exponential(), own, grid) for own in hazard])
    censoring = rng.uniform(2, 10, patients)
    end = np.minimum(death, censoring)
    schedule = np.arange(10) + rng.uniform(-0.2, 0.2, (patients, 10)) * (np.arange(10) > 0)
    patient, visit = np.nonzero(schedule < end[:, None])
    time = schedule[patient, visit]
    value = rng.normal(lines[patient, 0] + lines[patient, 1] * time, TRUTH["residual_sd"])
    return series_of(patient, time, value), survival_of(end, death < censoring, treated)


def series_of(patient, time, value):
    design = np.column_stack([np.ones(len(time)), time])
    return Series(patient, time, value, np.zeros(len(time), int), design, patient.max() + 1)


def survival_of(time, event, predictors, knots=None):
    level, trend = (np.tile(row, (len(time), 1)) for row in np.eye(2))
    return Survival(time, event, predictors, level, trend, baseline_knots(time[event], knots), 0.0)


def joint_estimates(series, survival):
    """Estimates and their standard errors, in the order of TRUTH."""
    fit = fit_joint(series, survival, fit_mixed(series))
    found, error, sd = fit.parameters, fit.std_error, fit.trajectory.residual_sd
    return np.array(
        [
            [*found.association, *found.hazards, *found.fixed, sd],
            [*error.association, *error.hazards, *error.fixed, sd * error.log_sd[0]],
        ]
    )
