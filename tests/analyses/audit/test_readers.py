import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import kitsview
from kitsview.analyses.audit.reliance_simulator import Params, expected_accuracy
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.stats.readers import cohen, fleiss, mean_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
LONG = {"truth": "truth", "unaided": "alone", "aided": "helped", "reader": "reader"}


def readings(model_accuracy=0.9, reliance=0.8, readers=4, cases=150):
    random = np.random.default_rng(3)
    truth = np.arange(cases) % 2
    model = truth ^ (random.random(cases) > model_accuracy)
    alone = truth ^ (random.random((readers, cases)) > 0.78)
    helped = np.where(random.random(alone.shape) < reliance, model, alone)
    shared = {"patient_id": [f"p{n}" for n in range(cases)], "truth": truth, "model": model}
    rows = [
        shared | {"reader": f"R{n}", "alone": alone[n], "helped": helped[n]} for n in range(readers)
    ]
    return pd.concat(map(pd.DataFrame, rows), ignore_index=True)


def test_planted_over_reliance_is_found_and_a_good_model_passes():
    table = readings(model_accuracy=0.55)
    harmed = kitsview.run("readers", table, model_call="model", **LONG)
    assert "Readers did worse" in harmed.summary
    switches = harmed.tables["switches"].set_index("switch")
    assert switches["count"]["harmful"] == len(table.query("alone == truth != helped"))
    assert switches["lower"]["followed_wrong"] < 0.8 < switches["upper"]["followed_wrong"]
    assert harmed.tables["cases"]["harmful"].sum() == switches["count"]["harmful"]
    assert (
        harmed.tables["cases"]["id"]
        .isin(table.query("model != truth or alone != truth")["patient_id"])
        .all()
    )
    helped = kitsview.run("readers", readings(), **LONG)
    assert "worse" not in helped.summary
    assert helped.tables["changes"]["lower"][0] > 0


def test_one_reader_gives_the_paired_t_test():
    gain = np.random.default_rng(0).choice([-1.0, 0, 1], 60, p=[0.1, 0.7, 0.2])
    own, test = mean_of(gain[None]).interval(), stats.ttest_1samp(gain, 0)
    assert (own.lower, own.upper, own.p) == pytest.approx(
        (*test.confidence_interval(), test.pvalue)
    )


def test_several_readers_give_the_two_way_analysis_of_variance():
    random = np.random.default_rng(0)
    gain = 0.1 * (random.normal(size=(5, 80)) + random.normal(size=80) + random.normal(size=(5, 1)))
    by_reader, by_case = gain.mean(axis=1), gain.mean(axis=0)
    readers, cases = 80 * by_reader.var(ddof=1), 5 * by_case.var(ddof=1)
    rest = ((gain - by_reader[:, None] - by_case + gain.mean()) ** 2).sum() / (4 * 79)
    square = readers + cases - rest
    assert mean_of(gain).spread() == pytest.approx(
        (gain.mean(), square / 400, 4 * (square / readers) ** 2)
    )


def test_readers_who_copy_each_other_add_no_evidence():
    gain = np.random.default_rng(0).choice([-1.0, 0, 1], (1, 50))
    assert mean_of(np.tile(gain, (6, 1))).spread() == pytest.approx(mean_of(gain).spread())


def test_no_switch_or_no_miss_still_leaves_doubt():
    assert mean_of(np.zeros((3, 100))).interval().upper == pytest.approx(0.03, abs=0.001)
    assert mean_of(np.ones((3, 100))).share().lower == pytest.approx(0.963, abs=0.002)


def test_cohens_kappa_matches_a_worked_example():
    # They agree on 0.7 of the cases, and would on 0.5 by chance.
    first, second = np.repeat([[1.0, 1, 0, 0], [1, 0, 1, 0]], [20, 5, 10, 15], axis=1)
    assert cohen(first[None], second).values == pytest.approx([0.4])


def test_fleiss_kappa_matches_statsmodels():
    from statsmodels.stats.inter_rater import fleiss_kappa

    calls = readings()["helped"].to_numpy(float).reshape(4, -1)
    counts = np.column_stack([calls.sum(axis=0), 4 - calls.sum(axis=0)])
    found = fleiss(calls)
    assert found.values[0] == pytest.approx(fleiss_kappa(counts))
    assert found.without[0, 0] == pytest.approx(fleiss_kappa(counts[1:]))


@given(st.lists(st.tuples(*[st.sampled_from([0.0, 1.0, np.nan])] * 3), min_size=1, max_size=12))
def test_intervals_hold_their_estimate_whatever_was_left_unread(rows):
    calls = np.array(rows).T
    for own in (
        mean_of(calls).share(),
        fleiss(calls).interval(),
        cohen(calls, calls[0]).interval(),
    ):
        assert (
            np.isnan(own.lower)
            or -1
            <= own.lower - 1e-9 * (own.lower > -0.9)
            <= own.estimate + 1e-9
            <= own.upper + 2e-9
        )


def test_wide_tables_words_and_scores_give_the_same():
    table = readings()
    usual = kitsview.run("readers", table, **LONG).tables["changes"]
    wide = table.pivot(index=["patient_id", "truth"], columns="reader", values=["alone", "helped"])
    wide.columns = [*map("_".join, wide.columns)]
    names = list(wide.columns)
    words = {0: "benign", 1: "Malignant"}
    spelt = table.assign(
        truth=table["truth"].map(words), alone=table["alone"].map(words).str.lower()
    )
    scored = table.assign(helped=0.2 + 0.6 * table["helped"])
    for other in (
        kitsview.run(
            "readers", wide.reset_index(), truth="truth", unaided=names[:4], aided=names[4:]
        ),
        kitsview.run("readers", spelt.sample(frac=1, random_state=0), **LONG),
        kitsview.run("readers", scored, threshold=0.5, **LONG),
    ):
        pd.testing.assert_frame_equal(other.tables["changes"], usual)
    with pytest.raises(ChoiceNeededError, match="--threshold"):
        kitsview.run("readers", scored, **LONG)


def test_a_readers_columns_pair_by_name_in_any_order():
    table = readings()
    wide = table.pivot(index=["patient_id", "truth"], columns="reader", values=["alone", "helped"])
    wide.columns = names = [*map("_".join, wide.columns)]
    options = {"truth": "truth", "unaided": names[:4], "aided": names[:3:-1]}
    switches = kitsview.run("readers", wide.reset_index(), **options).tables["switches"]
    harmful = switches.set_index("switch")["count"]["harmful"]
    assert harmful == len(table.query("alone == truth != helped"))


def test_tables_that_cannot_be_paired_are_refused():
    table = readings()
    for changed, options, message in [
        (table, {"reader": None}, "who read each"),
        (pd.concat([table, table[:1]], ignore_index=True), {}, "“p0” has several rows from one"),
        (table.assign(truth=table["truth"].mask(table.index == 0, 1)), {}, "differs between"),
        (table.assign(alone=np.where(table["alone"], "unsure", "no")), {}, "holds “unsure”"),
        (table.drop(columns="patient_id"), {}, "which rows are one case"),
        (table, {"aided": ["helped", "model"]}, "do not pair up"),
    ]:
        with pytest.raises(InputError, match=message):
            kitsview.run("readers", changed, **LONG | options)


def test_the_simulation_is_marked_and_follows_its_formula(demo):
    options = {"cases": 4000, "model_accuracy": 0.6, "reliance": 0.9}
    result = kitsview.run("reliance-simulator", demo, **options)
    assert result.summary.startswith("Simulation")
    assert all(figure.title.startswith("Simulated") for figure in result.figures)
    aided = result.tables["accuracy"]["estimate"][1]
    assert aided == pytest.approx(expected_accuracy(Params(**options), 0.9), abs=0.01)
    assert "Readers did worse" in result.summary
    assert not kitsview.restate(result, demo, reliance=0).tables["switches"]["count"].any()
