import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import kitsview
from kitsview.analyses.audit import privacy
from kitsview.analyses.audit._budget import ledger_path, read_ledger
from kitsview.analyses.audit._cells import cell_sizes
from kitsview.analyses.audit._subject import subject_of
from kitsview.analyses.steps import Step
from kitsview.core.context import LocalContext
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.gui.panels.form import Form
from kitsview.stats import private
from kitsview.stats.private import STEPS, Query, noise_reach

ROWS = 7919
MEAN = {"mean": "weight", "bounds": (40, 160)}


@pytest.fixture
def clinic(tmp_path):
    numbers = np.arange(ROWS)
    table = {
        "patient_id": [f"p{n}" for n in numbers],
        "age": 50 + numbers % 5,
        "sex": np.where(numbers % 2, "F", "M"),
        "weight": 60.0 + numbers % 41,
    }
    pd.DataFrame(table).to_csv(tmp_path / "clinic.csv", index=False)
    return kitsview.open_cohort(tmp_path / "clinic.csv")


def release(cohort, **options):
    return kitsview.run("privacy", cohort, release=cohort.source.with_name("out.csv"), **options)


def test_a_planted_unique_patient_is_found_and_a_clean_table_passes(clinic):
    clean = kitsview.run("privacy", clinic)
    assert clean.tables["anonymity"]["k"][0] == ROWS // 10
    assert clean.tables["patients"].empty
    record = clinic.record.assign(age=clinic.record["age"].mask(clinic.record.index == 3, 104))
    found = kitsview.run("privacy", replace(clinic, record=record.assign(surname="x")))
    assert found.tables["patients"]["case"].tolist() == ["p3"]
    assert found.tables["small_cells"]["cell"].tolist() == ["104, F"]
    assert "k = 1" in found.summary
    assert "remove or recode “surname”" in found.summary


def test_a_large_cell_can_still_give_a_value_away(clinic):
    record = clinic.record.assign(hiv=(clinic.record["age"] == 50) | (clinic.record.index % 3 == 0))
    found = kitsview.run("privacy", replace(clinic, record=record), sensitive="hiv")
    assert len(found.tables["patients"]) == (record["age"] == 50).sum()


@given(st.lists(st.tuples(*[st.sampled_from([1.0, 2.0, None])] * 2, st.integers(0, 5)), min_size=1))
def test_cells_count_patients_and_take_a_gap_as_a_value(rows):
    table = pd.DataFrame([own[:2] for own in rows], dtype=float)
    _, sizes = cell_sizes(table, np.array([own[2] for own in rows]))
    assert sizes.tolist() == [len({o[2] for o in rows if o[:2] == own[:2]}) for own in rows]


@given(st.floats(0.005, 10))
def test_the_reach_of_the_noise_is_the_discrete_laplace_quantile(epsilon):
    assert noise_reach(epsilon) == stats.dlaplace(epsilon).ppf(0.975)


def test_the_noise_is_as_large_as_epsilon_demands():
    query, values = Query(1.0, (0, 10)), np.array([-50.0, 5, 10, 99] * 25)
    drawn = np.array(query.draw([values] * 600))
    # The noise takes no seed, so these limits are over six standard errors wide.
    assert np.abs(drawn[:, 0] - 100).mean() == pytest.approx(1 / np.sinh(0.5), rel=0.3)
    assert np.abs(drawn[:, 1] / STEPS - 25).mean() == pytest.approx(2, rel=0.3)
    for bounds, truth in ((query.counts(drawn), 100), (query.means(drawn), 6.25)):
        assert ((bounds[:, 1] <= truth) & (truth <= bounds[:, 2])).mean() > 0.9
    assert sum(own.map(1) for own in private._measurements(query.share)) <= 1


def test_neither_bounds_nor_groups_come_from_the_data(clinic):
    with pytest.raises(ChoiceNeededError, match="--bounds"):
        release(clinic, mean="weight")
    for by in ("sex", "age"):
        with pytest.raises(ChoiceNeededError, match="--levels"):
            release(clinic, by=by)
    table = release(clinic, by="sex", levels="F, X", **MEAN).tables["release"]
    assert table["group"].tolist() == ["F", "X", "Other or missing"]
    assert table["count"].tolist() == pytest.approx([ROWS / 2, 0, ROWS / 2], abs=60)
    assert table["mean"][0] == pytest.approx(80, abs=2)
    cut = release(clinic, by="age", levels="51").tables["release"]
    assert cut["count"].tolist() == pytest.approx([0.4 * ROWS, 0.6 * ROWS, 0], abs=30)


def test_a_release_depends_on_the_data_only_through_its_noisy_answer(clinic, monkeypatch):
    monkeypatch.setattr(Query, "draw", lambda query, groups: [[500, 12345]] * len(groups))
    options, shown = {"by": "sex", "levels": "F", "budget": 50, **MEAN}, []
    for cohort in (clinic, clinic.subset(clinic.record["weight"] > 77, "the heavy")):
        ledger_path(clinic.origin).unlink(missing_ok=True)
        result = pickle.loads(pickle.dumps(release(cohort, **options)))
        del result.provenance["created"]
        shown.append((result.to_json(), repr(result.figures), result.artefacts))
    assert shown[0] == shown[1]
    assert str(ROWS) not in shown[0][0]


def test_dates_are_counted_by_year(clinic):
    days = pd.Series(pd.to_datetime(["2020-12-31"] * 5000 + ["2021-01-01"] * 2900 + [None] * 19))
    dated = replace(clinic, record=clinic.record.assign(scanned=days))
    with pytest.raises(InputError, match="Give years"):
        release(dated, by="scanned", levels="2020-06")
    counts = release(dated, by="scanned", levels="2020, 2021", epsilon=3).tables["release"]["count"]
    assert counts.tolist() == pytest.approx([5000, 2900, 19], abs=8)


def test_the_noise_takes_no_seed(clinic):
    assert "seed" not in privacy.Params.model_fields
    means = set()
    for _ in range(3):
        ledger_path(clinic.origin).unlink(missing_ok=True)
        means.add(release(clinic, **MEAN).tables["release"]["mean"][0])
    assert len(means) > 1


def test_the_budget_is_kept_across_runs_and_subsets(clinic):
    first = release(clinic, epsilon=2)
    again = release(kitsview.open_cohort(clinic.source), epsilon=2)
    pd.testing.assert_frame_equal(first.tables["release"], again.tables["release"])
    assert (
        pd.read_csv(clinic.source.with_name("out.csv"))["count"][0]
        == first.tables["release"]["count"][0]
    )
    women = clinic.subset(clinic.record["sex"] == "F", "women")
    with pytest.raises(InputError, match="2 of the cohort’s budget of 3 is already spent"):
        release(women, epsilon=2)
    release(women, epsilon=2, budget=4)
    assert (read_ledger(clinic.origin).spent, read_ledger(clinic.origin).budget) == (4, 4)
    assert kitsview.run("privacy", clinic).tables["budget"]["epsilon"].tolist() == [2, 2]


def test_two_filters_that_keep_the_same_patients_get_noise_of_their_own(clinic):
    release(clinic)
    release(clinic.subset(clinic.record["age"] != 104, "not aged 104"))
    assert read_ledger(clinic.origin).spent == 2


def test_only_naming_a_file_spends(clinic, qtbot):
    kitsview.run("privacy", clinic, **MEAN)
    for path in (
        clinic.source,
        clinic.source.with_suffix(".png"),
        clinic.source.parent / "no/a.csv",
    ):
        with pytest.raises(InputError):
            kitsview.run("privacy", clinic, release=path)
    assert not ledger_path(clinic.origin).exists()
    result = release(clinic)
    qtbot.addWidget(form := Form(privacy.ANALYSIS, clinic, None, result.params))
    form.forget_saving()
    assert not form.values()["release"]
    assert "release" not in Step.of(result).given


def test_no_release_is_made_where_its_cost_cannot_be_kept(clinic, tmp_path):
    with pytest.raises(InputError, match="no file to keep a budget"):
        kitsview.run("privacy", clinic.record, release=tmp_path / "out.csv")
    release(clinic)
    ledger_path(clinic.origin).write_text('{"version": 1}')
    with pytest.raises(InputError, match="damaged"):
        release(clinic, epsilon=0.5)


def test_a_patient_with_many_rows_counts_once(tmp_path):
    visits = pd.DataFrame({"patient_id": ["a"] * 500 + ["b", "c"], "age": range(502)})
    visits.to_csv(tmp_path / "visits.csv", index=False)
    assert release(kitsview.open_cohort(tmp_path / "visits.csv")).tables["release"]["count"][0] < 40


@pytest.mark.parametrize(("learner", "severity"), [("knn", "warning"), ("logistic", "passed")])
def test_an_audit_warns_of_a_model_that_holds_rows(demo, learner, severity):
    model = kitsview.run("classify", demo, models=[learner], repeats=1).artefacts["model"]
    result = privacy.examine(subject_of(model, demo, LocalContext()), None, LocalContext())
    assert result.artefacts["findings"][0].severity == severity
