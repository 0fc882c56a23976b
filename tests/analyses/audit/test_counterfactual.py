import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kitsview
from kitsview.core.errors import InputError
from kitsview.stats.explanation.counterfactual import Search, Space

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def space(count):
    no, examples = np.zeros(count, bool), np.random.default_rng(0).uniform(-3, 3, (200, count))
    return Space(np.full(count, -3.0), np.full(count, 3.0), np.ones(count), no, no, ~no, examples)


def anything(rows):
    return np.ones(len(rows), bool)


def clinic(by, count=200):
    random = np.random.default_rng(0)
    age, size = random.normal(60, 10, count), random.normal(5, 1, count)
    table = pd.DataFrame({"patient_id": [f"p{n}" for n in range(count)], "age": age, "size": size})
    table["girth"] = 3 * size + random.normal(0, 0.1, count)
    signal = (table[by] - table[by].mean()) / table[by].std()
    table["ill"] = 3 * signal + random.logistic(size=count) > 0
    return kitsview.open_cohort(table)


def fitted(cohort, *predictors):
    options = {"outcome": "ill", "predictors": predictors, "models": ["logistic"], "repeats": 2}
    return kitsview.run("classify", cohort, **options).artefacts["model"]


@given(st.lists(st.floats(0.2, 2), min_size=1, max_size=4), st.floats(0.05, 1.6))
def test_a_linear_rule_is_flipped_at_close_to_the_least_cost(slopes, need):
    slopes = np.sort(slopes)[::-1]
    gap = need * 3 * slopes[0]
    found = Search(
        space(len(slopes)), 0 * slopes, lambda rows: rows @ slopes - gap, anything
    ).changes()
    # The steepest input is the cheapest, until it meets its limit.
    used = np.clip((gap - 3 * (slopes.cumsum() - slopes)) / slopes, 0, 3)
    assert all(row @ slopes > gap and np.abs(row).max() <= 3 for row in found)
    if gap < 2.8 * slopes[:2].sum():
        assert np.abs(found[0]).sum() == pytest.approx(used.sum(), rel=0.12)
    if gap > 3 * slopes.sum():
        assert not found


def test_inputs_that_go_together_are_changed_together():
    cohort = clinic("size")
    model = fitted(cohort, "size", "girth")
    flips = kitsview.run("counterfactual", cohort, model=model, patients=1).artefacts["search"][
        "flips"
    ]
    x = flips.sample.x
    for row in np.flatnonzero(np.abs(np.abs(x[:, 0] - 5) - 1.5) < 0.1)[:6]:
        size, girth = flips.changes(row)[0]
        assert abs(girth - 3 * size) < 1.5


def test_a_change_flips_the_held_out_call_and_leaves_age_alone():
    cohort = clinic("size")
    model = fitted(cohort, "age", "size")
    result = kitsview.run("counterfactual", cohort, model=model, case="p7", patients=15)
    assert result.artefacts["findings"][0].severity == "passed"
    assert "p7" in result.summary
    assert "associates" in result.summary
    flips = result.artefacts["search"]["flips"]
    x, folds = flips.sample.x, flips.sample.folds
    for row in result.artefacts["search"]["sampled"]:
        for changed in flips.changes(row)[:1]:
            assert changed[0] == x[row, 0]
            assert x[:, 1].min() <= changed[1] <= x[:, 1].max()
            nearly = x[row] + 0.95 * (changed - x[row])
            chances = model.predict(np.array([x[row], nearly, changed]), folds[:, row])[:, 1]
            before, short, after = chances >= model.cuts(folds[:, row])[0, 0]
            assert before == short != after
    assert "p9" in kitsview.restate(result, cohort, case="p9").summary


def test_calls_that_rest_on_age_are_said_to_have_no_counterfactual():
    cohort = clinic("age")
    oldest = cohort.record["patient_id"][cohort.record["age"].rank() == 180].item()
    options = {"model": fitted(cohort, "age", "size"), "case": oldest, "patients": 10}
    result = kitsview.run("counterfactual", cohort, **options)
    assert "No plausible change was found" in result.summary
    assert result.artefacts["findings"][0].severity == "note"
    assert "age from" in kitsview.run("counterfactual", cohort, free=["age"], **options).summary
    assert (
        "every input is fixed"
        in kitsview.run("counterfactual", cohort, fixed=["s*"], **options).summary
    )
    with pytest.raises(InputError, match="no input “girth”"):
        kitsview.run("counterfactual", cohort, fixed=["girth"], **options)


@pytest.mark.parametrize(
    ("analysis", "options"),
    [
        ("regress", {"models": ["linear"]}),
        ("predict-survival", {"models": ["cox"]}),
        ("classify", {"outcome": "pathology_t_stage", "models": ["logistic"]}),
    ],
)
def test_numbers_risk_groups_and_several_classes_flip_too(demo, analysis, options):
    fit = kitsview.run(analysis, demo, repeats=1, **options)
    result = kitsview.run("counterfactual", demo, model=fit, patients=6)
    case = result.tables["patients"].dropna()["case"][0]
    recorded, *changed = kitsview.restate(result, demo, case=case).tables["changes"]["call"]
    assert changed
    assert recorded not in changed
