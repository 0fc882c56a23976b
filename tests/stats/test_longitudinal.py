from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from kitsview.stats.longitudinal import growth, shortcuts
from kitsview.stats.longitudinal.joint import fit_joint, forecast
from kitsview.stats.longitudinal.joint_likelihood import Likelihood, Parameters
from kitsview.stats.longitudinal.mixed import fit_mixed
from tests.stats.simulated_visits import RANDOM, TRUTH, joint_estimates, series_of, simulate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SOMEWHERE = Parameters(
    *map(np.array, ([0.4, 0.2], [-0.4], [0.3, 0.2, 0.9], [0.7], [-0.3], [-3.0, -2.5]))
)


def fit_one(time, volume, log=True):
    return growth.fit_growth(np.zeros(len(time), int), np.array(time, float), volume, log)


@pytest.mark.parametrize("model", growth.MODELS)
@pytest.mark.parametrize("plateau", [-1.0, 3.0])
def test_curves_solve_their_differential_equations(model, plateau):
    capacity, times = np.exp(plateau), np.linspace(0, 3, 7)
    laws = {
        "exponential": lambda _, v: 0.8 * v,
        "logistic": lambda _, v: 0.8 * v * (1 - v / capacity),
        "gompertz": lambda _, v: 0.8 * v * np.log(capacity / v),
    }
    (solved,) = integrate.solve_ivp(laws[model], (0, 3), [2.0], t_eval=times, rtol=1e-10).y
    logs = growth.log_curve(model, np.log(2), 0.8, plateau, times)
    assert np.exp(logs) == pytest.approx(solved, rel=1e-5)
    slopes = growth.relative_growth(model, 0.8, plateau, logs)
    assert slopes == pytest.approx(laws[model](0, solved) / solved, rel=1e-4)
    assert growth.time_to_reach(model, np.log(2), 0.8, plateau, logs) == pytest.approx(times)


@given(st.sampled_from([1, 2]), st.floats(0.5, 4), st.sampled_from([-2, 1, 4]), st.booleans())
def test_a_curve_without_noise_is_found_again(model, rate, plateau, log):
    time = np.linspace(0, 2, 9)
    fits = fit_one(
        time, np.exp(growth.log_curve(growth.MODELS[model], 0, rate, plateau, time)), log
    )
    assert fits.plateau[0, model] == pytest.approx(plateau, abs=1e-3)
    assert fits.rate[0, model] == pytest.approx(rate, rel=1e-3)
    assert fits.weights.argmax() == model


@given(st.lists(st.integers(0, 300), min_size=2, max_size=9), st.sampled_from([1e-6, 1e7]))
def test_any_volumes_give_fits_that_do_not_depend_on_the_units(volumes, unit):
    assume(any(volumes))
    time, volume = np.arange(len(volumes)), np.array(volumes, float)
    fits, other = fit_one(time, volume), fit_one(5 + 30 * time, unit * volume)
    assert other.rate[0, 0] * 30 == pytest.approx(fits.rate[0, 0], rel=1e-3, abs=1e-6)
    if len(volumes) > 3:
        values = np.log(volume) if volume.all() else volume
        assert (fits.squares <= len(values) * values.var() * (1 + 1e-6) + 1e-12).all()
        assert (fits.plateau_lower <= fits.plateau_upper)[0, 1:].all()


def test_intervals_of_the_rate_and_the_capacity_cover_the_truth():
    rng, time, patients = np.random.default_rng(0), np.linspace(0, 4, 10), 600
    patient = np.repeat(np.arange(patients), len(time))

    def fitted(model):
        logs = rng.normal(growth.log_curve(model, 0, 1.2, 3, time), 0.1, (patients, len(time)))
        return growth.fit_growth(patient, np.tile(time, patients), np.exp(logs).ravel())

    fits = fitted("exponential")
    assert 0.92 < (np.abs(fits.rate[:, 0] - 1.2) < fits.rate_margin).mean() < 0.98
    assert fits.identified.mean() < 0.03
    fits = fitted("gompertz")
    assert 0.92 < ((fits.plateau_lower < 3) & (fits.plateau_upper > 3))[:, 2].mean() < 0.98


def test_doubling_times_of_growing_shrinking_and_unclear_tumours():
    rates = np.log(2) * np.array([[2, -2, 1, -1], [1, -4, -1, -4], [4, -1, 4, 1]])
    expected = [[0.5, -0.5, 1, -1], [0.25, -1, 0.25, -np.inf], [1, -0.25, np.inf, -0.25]]
    assert growth.doubling_times(*rates) == pytest.approx(np.array(expected))


@pytest.mark.parametrize("count", [6, 17, 100])
def test_the_medians_interval_is_the_sign_tests(count):
    values = np.random.default_rng(count).normal(size=count)
    expected = stats.quantile_test(values).confidence_interval()
    assert growth.median_interval(values) == pytest.approx([np.median(values), *expected])


def test_the_mixed_model_agrees_with_statsmodels():
    from statsmodels.regression.mixed_linear_model import MixedLM

    series, _ = simulate(1, 60)
    fit = fit_mixed(series)
    peer = MixedLM(series.value, series.design, series.patient, series.design).fit(gtol=1e-8)
    assert fit.estimate == pytest.approx(peer.fe_params, abs=1e-4)
    assert fit.random == pytest.approx(peer.cov_re, abs=1e-3)
    assert fit.log_likelihood == pytest.approx(peer.llf, abs=1e-5)
    assert fit.effects[3] == pytest.approx(peer.random_effects[3].to_numpy(), abs=1e-3)


@given(st.integers(0, 99), st.sampled_from([1e-3, 365.25]), st.sampled_from([1e-6, 1e6]))
def test_the_mixed_model_does_not_depend_on_units_or_origins(seed, day, unit):
    series, _ = simulate(seed, 25)
    moved = series_of(series.patient, (series.time + 2000) * day, (series.value + 500) * unit)
    fit, other = fit_mixed(series), fit_mixed(moved)
    assert other.converged
    assert other.estimate[1] * day / unit == pytest.approx(fit.estimate[1], rel=1e-4)
    assert other.std_error[1] * day / unit == pytest.approx(fit.std_error[1], rel=1e-4)


def small_cohort():
    """With bounds of both kinds, and a last patient who was never seen."""
    series, survival = simulate(2, 12)
    bound = (series.value > 2).astype(int) - (series.value < -0.5)
    series = replace(series, value=series.value.clip(-0.5, 2), bound=bound)
    seen = series.patient < 11
    kept = {name: part[seen] for name, part in vars(series).items() if name != "patients"}
    return replace(series, **kept), replace(survival, knots=np.array([1.0, 5.0]), centre=0.3)


def summed_likelihood(series, survival, at, patient, end=None):
    """The definition, summed over a plain grid of intercepts and slopes."""
    axes = np.linspace(-6, 6, 121), np.linspace(-1.8, 1.8, 91)
    own = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    total = stats.multivariate_normal(cov=at.loadings @ at.loadings.T).logpdf(own)
    intercept, slope = (own + at.fixed).T[..., None]
    seen = series.patient == patient
    normal = stats.norm(intercept + slope * series.time[seen], np.exp(at.log_sd))
    y, bound = series.value[seen], series.bound[seen]
    parts = np.select([bound > 0, bound < 0], [normal.logsf(y), normal.logcdf(y)], normal.logpdf(y))
    times = np.linspace(0, survival.time[patient] if end is None else end, 201)
    log_hazard = np.interp(times, survival.knots, at.baseline)
    log_hazard = log_hazard + at.association * (intercept + slope * times - survival.centre)
    log_hazard += survival.predictors[patient] @ at.hazards
    total += parts.sum(axis=1) - integrate.simpson(np.exp(log_hazard), x=times)
    total += log_hazard[:, -1] * (survival.event[patient] and end is None)
    return special.logsumexp(total) + np.log(0.1 * 0.04)


def test_the_quadrature_gives_the_likelihood_as_it_is_defined():
    series, survival = small_cohort()
    assert set(series.bound) == {-1, 0, 1}
    expected = [summed_likelihood(series, survival, SOMEWHERE, patient) for patient in range(12)]
    found = Likelihood(series, survival).integrate(SOMEWHERE, 25).log_likelihood
    assert found == pytest.approx(expected, abs=2e-4)


def test_the_score_is_the_slope_of_the_likelihood():
    model, flat = Likelihood(*small_cohort()), np.concatenate(SOMEWHERE)

    def at(point):
        return model.integrate(SOMEWHERE.like(point), 41)

    slopes = [
        (at(flat + step).log_likelihood - at(flat - step).log_likelihood) / 2e-5
        for step in 1e-5 * np.eye(len(flat))
    ]
    assert at(flat).score == pytest.approx(np.transpose(slopes), abs=1e-4)


def test_a_forecast_is_the_chance_of_lasting_given_the_earlier_visits():
    series, survival = simulate(3, 150)
    fit = fit_joint(series, survival, fit_mixed(series))
    patient, times = int(np.bincount(series.patient).argmax()), np.array([2.5, 4, 8])
    ahead = forecast(fit, series, survival, patient, times)
    earlier = series.time <= 2.5
    known = series_of(series.patient[earlier], series.time[earlier], series.value[earlier])
    logs = np.array([summed_likelihood(known, survival, fit.parameters, patient, t) for t in times])
    assert ahead.survival == pytest.approx(np.exp(logs - logs[0]), abs=2e-4)

    draws = np.random.default_rng(0).multivariate_normal(
        np.concatenate(fit.parameters), fit.covariance, 300
    )
    drawn = (replace(fit, parameters=fit.parameters.like(draw)) for draw in draws)
    chances = [forecast(each, series, survival, patient, times).survival[2] for each in drawn]
    assert [ahead.lower[2], ahead.upper[2]] == pytest.approx(
        np.quantile(chances, [0.025, 0.975]), abs=0.03
    )


def test_the_joint_model_recovers_what_was_simulated():
    found = np.array([joint_estimates(*simulate(seed, 200)) for seed in range(30)])
    z = (found[:, 0] - list(TRUTH.values())) / found[:, 1]
    assert np.abs(z.mean(axis=0)).max() < 3 / np.sqrt(len(z))
    assert 0.9 <= (np.abs(z) < 1.96).mean() <= 0.99


def test_the_last_value_shrinks_the_association_and_dropout_the_slope():
    series, survival = simulate(0, 3000)
    mixed = fit_mixed(series)
    carried = shortcuts.last_value(series, survival.time, survival.event, survival.predictors)
    assert carried.estimate[0] < TRUTH["association"] - 3 * carried.std_error[0]
    assert mixed.estimate[1] < TRUTH["slope"] - 3 * mixed.std_error[1]
    estimate, error = joint_estimates(series, survival)
    assert (np.abs(estimate - list(TRUTH.values())) < 3 * error).all()


def test_two_stages_in_runs_of_events_are_close_to_the_exact_fit(monkeypatch):
    series, survival = simulate(0, 400)
    mixed = fit_mixed(series)
    data = mixed.estimate + mixed.effects, survival.time, survival.event, survival.predictors
    exact = shortcuts.two_stage(*data)
    monkeypatch.setattr(shortcuts, "_MOST_ROWS", 1)
    assert shortcuts.two_stage(*data).estimate == pytest.approx(exact.estimate, abs=0.02)


def test_capped_values_bias_the_slope_unless_they_count_as_censored():
    series, _ = simulate(0, 1500, association=0)
    capped = replace(series, value=np.minimum(series.value, 2), bound=(series.value > 2) * 1)
    plain = fit_mixed(capped)
    fit = fit_joint(capped, None, plain).trajectory
    assert plain.estimate[1] < 0.6 * TRUTH["slope"]
    assert abs(fit.estimate[1] - TRUTH["slope"]) < 3 * fit.std_error[1] < 0.05
    assert fit.random == pytest.approx(RANDOM, rel=0.25)
