"""How often tests reject a true hypothesis when patients have several lesions.

`python -m tests.benchmarks.clustered_alarms [RUNS [PATIENTS [FEW]]]`

With a FEW of 0, any number of patients gets the sandwich.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtr

from kitsview.stats import few_clusters
from kitsview.stats.few_clusters import Reference
from kitsview.stats.fitting import wald_test
from kitsview.stats.least_squares import fit_least_squares
from kitsview.stats.logistic import fit_logistic
from kitsview.stats.survival.accelerated import fit_accelerated
from kitsview.stats.survival.cox import CoxProblem, fit_cox
from kitsview.stats.survival.fine_gray import fit_fine_gray
from kitsview.stats.survival.firth import Firth
from kitsview.stats.survival.hazard import cumulative_hazard
from kitsview.stats.survival.incidence import aalen_johansen, gray_test
from kitsview.stats.survival.kaplan_meier import kaplan_meier, log_rank
from kitsview.stats.survival.proportional_hazards import proportional_hazards
from kitsview.stats.survival.risk_sets import RiskSets
from kitsview.stats.survival.robust_incidence import incidence_error, robust_gray_test

MEDIAN = np.log(2)
"""Of the true times. Bands are checked there."""


def lesions(seed, patients, effect=0.0):
    """One to five each. A Gaussian copula ties their times, and leaves hazards proportional."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), random.integers(1, 6, patients))

    def alike(share):
        own = random.normal(size=len(patient))
        return share**0.5 * random.normal(size=patients)[patient] + (1 - share) ** 0.5 * own

    x = np.column_stack([random.integers(2, size=patients)[patient], alike(0.5)])
    time = -np.log(ndtr(alike(0.8))) * np.exp(-effect * x.sum(axis=1))
    end = random.uniform(0.3, 3, patients)[patient]
    return np.minimum(time, end), time <= end, x, patient, alike(0.8) > 0


def trend_p(seed, patients):
    """For all terms together, with rows taken as independent and as clustered."""
    time, event, x, patient, _ = lesions(seed, patients, effect=0.5)
    fit, overall = CoxProblem.of(RiskSets(time, event), x).fit(), kaplan_meier(time, event)
    return [proportional_hazards(fit, overall, [[0, 1]], own)[0].p for own in (None, patient)]


def cox_p(time, event, x, patient):
    fit = fit_cox(time, event, x)
    return Reference.of(patient).test(wald_test(fit.estimate, fit.covariance(patient), [0, 1])).p


def fine_gray_p(time, event, competing, x, patient):
    """Of the term that is the same for all of a patient's lesions."""
    if not event.any():
        return np.nan
    fit = fit_fine_gray(time, event, competing, x, clusters=patient)
    return Reference.of(patient).p(fit.estimate[0] / fit.std_error[0])


def logistic_p(positive, x, patient):
    if positive.all() or not positive.any():
        return np.nan
    fit = fit_logistic(positive, x, patient)
    return np.nan if fit.separating.any() else fit.test.p


def covers(truth, lower, upper):
    """In place of a p-value: 0 if the band misses."""
    return float(lower <= truth <= upper) if lower < upper else np.nan


def hazard_p(time, event, patient):
    curve = kaplan_meier(time, event, clusters=patient)
    reached = cumulative_hazard(curve)[1:, curve.time <= MEDIAN]
    return covers(MEDIAN, *reached[:, -1]) if time.min() <= MEDIAN < time.max() else np.nan


def incidence_p(time, event, competing, patient):
    curve = aalen_johansen(time, event, competing)
    if patient is not None:
        errors = incidence_error(time, event, competing, None, patient)
        curve = replace(curve, std_error=errors, reference=Reference.of(patient))
    bounds = (bound[curve.step_at(MEDIAN)] for bound in curve.bounds())
    return covers(0.25, *bounds) if time.max() > MEDIAN else np.nan


def band_p(time, event, patient):
    _, lower, upper = kaplan_meier(time, event, clusters=patient).estimates_at([MEDIAN])[:, 0]
    return covers(0.5, lower, upper)


def p_values(seed, patients):
    time, event, x, patient, is_first = lesions(seed, patients)
    if not event.any() or not np.ptp(x[:, 0]):
        return {}
    problem, arm = CoxProblem.of(RiskSets(time, event), x), x[:, 0].astype(int)
    fit, both = problem.fit(), (None, patient)
    causes = time, event & is_first, event & ~is_first, arm
    return {
        "Proportional hazards": trend_p(seed, patients),
        "Log-rank": [log_rank(time, event, arm, clusters=own).p for own in both],
        "Gray": [gray_test(*causes).p, robust_gray_test(*causes, patient).p],
        "Cox, all terms": [fit.likelihood_ratio.p, cox_p(time, event, x, patient)],
        "Firth, all terms": [Firth(problem, clusters=own).test.p for own in both],
        "Weibull, all terms": [
            fit_accelerated(time, event, x, "weibull", clusters=own).regression.test.p
            for own in both
        ],
        "Fine–Gray, one term": [fine_gray_p(*causes[:3], x, own) for own in both],
        "Logistic, all terms": [logistic_p(is_first, x, own) for own in both],
        "Linear, all terms": [fit_least_squares(np.log(time), x, own).test.p for own in both],
        "Kaplan–Meier band": [band_p(time, event, own) for own in both],
        "Cumulative hazard band": [hazard_p(time, event, own) for own in both],
        "Incidence band": [incidence_p(*causes[:3], own) for own in both],
    }


def main(runs="1000", patients="100", few=few_clusters.FEW):
    """A rate is among the runs in which the test gave an answer."""
    few_clusters.FEW = int(few)
    found = [own for seed in range(int(runs)) if (own := p_values(seed, int(patients)))]
    tests = {name: np.array([own[name] for own in found]) for name in found[0]}
    rates = {name: (p < 0.05).sum(0) / np.isfinite(p).sum(0) for name, p in tests.items()}
    print(pd.DataFrame(rates, ["As independent", "As clustered"]).T.map("{:.1%}".format))


if __name__ == "__main__":
    main(*sys.argv[1:])
