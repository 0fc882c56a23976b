"""Bias and coverage of the joint model and its two stand-ins, over simulated cohorts."""

import numpy as np

from kitsview.stats.distributions import Z_95
from kitsview.stats.longitudinal.mixed import fit_mixed
from kitsview.stats.longitudinal.shortcuts import last_value, two_stage
from tests.stats.simulated_visits import TRUTH, joint_estimates, simulate

COHORTS = 400


def estimates(seed, patients, association):
    series, survival = simulate(seed, patients, association)
    mixed, outcome = fit_mixed(series), (survival.time, survival.event, survival.predictors)
    coxes = two_stage(mixed.estimate + mixed.effects, *outcome), last_value(series, *outcome)
    others = np.array([(cox.estimate[0], cox.std_error[0]) for cox in coxes])
    return np.hstack([joint_estimates(series, survival), others.T])


def main():
    for patients, association in ((300, 0.8), (60, 0.8), (150, 0.0)):
        truth = TRUTH | dict.fromkeys(("association", "two-stage", "last value"), association)
        found = np.array([estimates(seed, patients, association) for seed in range(COHORTS)])
        converged = np.isfinite(found[:, 1, 0])
        print(f"{patients} patients: {converged.sum()} of {COHORTS} fits converged")
        for (name, true), (estimate, error) in zip(truth.items(), found[converged].T, strict=True):
            covered = (np.abs(estimate - true) < Z_95 * error).mean()
            print(
                f"  {name:12} true {true:5.2f}  bias {estimate.mean() - true:+.3f}  "
                f"SD {estimate.std():.3f}  mean SE {error.mean():.3f}  coverage {covered:.1%}"
            )


if __name__ == "__main__":
    main()
