"""`propagate` and `robustness`, against cohorts whose masks were really changed on disk."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kitsview
from kitsview.analyses.findings import Finding, keyed_like, renamed_like
from kitsview.analyses.steps import Step
from kitsview.cohort import perturbed
from kitsview.cohort.derived import Derived
from kitsview.cohort.editing import add_derived
from kitsview.cohort.presets import find_preset
from kitsview.cohort.redrawn import families_for
from kitsview.core.context import LocalContext
from kitsview.core.errors import CancelledError, InputError
from kitsview.stats.method_agreement import intraclass
from tests.masks import diagonal, save

PATIENTS = 24
SPACING = (1.0, 1.0, 2.0)
COX = "cox --time days --event died --predictors tumor_equivalent_diameter_mm"
BY_GROUP = "linear --outcome tumor_equivalent_diameter_mm --predictors wide --known-in-time wide"


def write_cohort(folder):
    """Spheres on a kidney. The larger die sooner, and “wide” ones are 6 mm broader."""
    rng = np.random.default_rng(3)
    wide = np.arange(PATIENTS) % 3 == 0
    radii = rng.uniform(6, 9, PATIENTS) + 3 * wide
    x, y, z = np.ogrid[:48, :40, :20]
    for n, radius in enumerate(radii):
        array = ((x - 16) ** 2 + (y - 20) ** 2 + (2 * z - 20) ** 2 < (10 + n / 9) ** 2).astype("u1")
        array[(x - 29) ** 2 + (y - 20) ** 2 + (2 * z - 20) ** 2 < radius**2] = 2
        save(folder / f"case_{n:05}" / "segmentation.nii.gz", array, diagonal(SPACING))
    record = pd.DataFrame(
        {
            "case_id": [f"case_{n:05}" for n in range(PATIENTS)],
            "days": np.ceil(rng.exponential(1000 * np.exp(0.5 * (8 - radii)))),
            "died": rng.random(PATIENTS) < 0.8,
            "wide": wide,
            "large": radii + rng.normal(0, 1.2, PATIENTS) > 8.3,
        }
    )
    record.to_json(folder / "kits.json", orient="records")
    return kitsview.open_cohort(folder)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("spheres"))


def offset_copy(cohort, folder, offset, chosen):
    """The same cohort, with the chosen masks changed by `perturb` and saved."""
    (folder / "kits.json").write_bytes((cohort.source / "kits.json").read_bytes())
    for case, is_chosen in zip(cohort, chosen, strict=True):
        path = folder / case.id / "segmentation.nii.gz"
        kitsview.perturb(case, 2, offset=offset * is_chosen, save=path)
    return kitsview.open_cohort(folder)


def run_step(text, cohort):
    step = Step.parse(text)
    return kitsview.run(step.analysis, cohort, **step.given)


@pytest.mark.parametrize("of", [COX, f"{COX} tumor_kidney_ratio"])
def test_a_biased_run_is_the_analysis_of_masks_that_were_really_changed(cohort, tmp_path, of):
    runs = kitsview.run("propagate", cohort, of=of, draws=4).tables["runs"]
    changed = offset_copy(cohort, tmp_path, -1.5, np.ones(PATIENTS))
    for bias, data in ((0, cohort), (-1.5, changed)):
        expected = run_step(of, data).tables["coefficients"].iloc[0]
        row = runs[(runs["bias_mm"] == bias) & runs["draw"].isna()].iloc[0]
        assert row["estimate"] == pytest.approx(expected["hazard_ratio"])
        assert row["lower"] == pytest.approx(expected["hazard_ratio_lower"])
    assert runs["estimate"][runs["draw"].notna()].nunique() == 4


@pytest.mark.parametrize(
    ("of", "field"),
    [
        ("cox --time days --event died", "hazard_ratio"),
        ("aft --time days --event died", "time_ratio"),
        ("logistic --outcome large", "odds_ratio"),
    ],
)
def test_a_ratio_is_shown_for_its_forests_step_and_tabled_per_unit(cohort, of, field):
    of += " --predictors tumor_sphericity"
    fitted, result = run_step(of, cohort), kitsview.run("propagate", cohort, of=of, draws=0)
    (forest,) = (figure.panels[0] for figure in fitted.figures if figure.name == "forest")
    (label,), row = forest.y.ticks.values(), fitted.tables["coefficients"].iloc[-1]
    step = float(label.removeprefix("Tumour sphericity (per ").rstrip(")"))
    line = result.figures[0].panels[0].marks[1]
    assert result.summary.startswith(label)
    assert result.figures[0].title.startswith(label)
    assert line.y[line.x.index(0)] == pytest.approx(np.exp(step * row["estimate"]))
    assert result.tables["runs"].set_index("bias_mm")["estimate"][0] == row[field]
    findings = result.tables["findings"].set_index("finding")
    assert findings["estimate"]["coefficients tumor_sphericity"] == row[field]


def test_the_overturning_bias_is_where_significance_ends(cohort, tmp_path):
    result = kitsview.run("propagate", cohort, of=BY_GROUP, draws=0, bias_by="wide")
    row = result.tables["findings"].set_index("finding").loc["coefficients wide"]
    assert np.isnan(row["outward_mm"])
    p = []
    for name, margin in (("less", -0.08), ("more", 0.08)):
        (tmp_path / name).mkdir()
        moved = offset_copy(
            cohort, tmp_path / name, -row["inward_mm"] - margin, cohort.record["wide"]
        )
        p.append(run_step(BY_GROUP, moved).tables["coefficients"]["p"].iloc[-1])
    assert p[0] < 0.05 < p[1]


def test_patients_near_a_frozen_threshold_cross_it(cohort):
    predictors = ["tumor_equivalent_diameter_mm"]
    fitted = kitsview.run(
        "classify", cohort, outcome="large", predictors=predictors, models="logistic"
    )
    result = kitsview.run("propagate", cohort, of="apply-model", model=fitted, draws=5, bias=2)
    changed = result.tables["runs"].query("draw.isna()").set_index("bias_mm")["changed"]
    assert changed[0] == 0
    assert changed[0.0:].is_monotonic_increasing
    assert changed[:0.0].is_monotonic_decreasing
    assert min(changed[-2], changed[2]) >= 4
    assert len(result.tables["patients"]) == changed[-2] + changed[2]


def test_derived_columns_follow_and_unrelated_analyses_are_refused(tmp_path):
    cohort = add_derived(write_cohort(tmp_path), Derived("log_volume", "log(tumor_volume_cm3)"))
    result = kitsview.run("propagate", cohort, of=COX.rsplit(" ", 1)[0] + " log_volume", draws=2)
    assert result.tables["runs"]["estimate"].nunique() == 15
    with pytest.raises(InputError, match="uses nothing that is measured") as refusal:
        kitsview.run("propagate", cohort, of="kaplan-meier --time days --event died --by wide")
    assert "--" not in str(refusal.value)  # the window shows it too
    with pytest.raises(InputError, match="reads the masks itself"):
        kitsview.run("propagate", cohort, of="measure")


def test_an_analysis_that_ignores_the_order_of_patients_still_uses_the_masks(cohort):
    of = "correlation --features tumor_volume_cm3 tumor_sphericity"
    assert kitsview.run("propagate", cohort, of=of, draws=2).tables["runs"]["estimate"].std() > 0


def test_a_finding_that_never_moves_is_an_answer_and_a_stale_choice_wastes_no_run(cohort):
    of = "kaplan-meier --time days --event died --by tumor_volume_cm3"
    result = kitsview.run("propagate", cohort, of=of, draws=0, bias=0.01, finding="of another")
    assert result.tables["runs"]["estimate"].nunique() == 1
    assert "stays so under any bias" in result.summary
    assert "There is no “of another”" in result.notes[0]


def test_kaplan_meier_is_followed_by_its_effect_as_well_as_its_p(cohort):
    drawn = kitsview.run("kaplan-meier", cohort, time="days", event="died", by="tumor_volume_cm3")
    result = kitsview.run("propagate", cohort, of=drawn, draws=0, bias_by="died")
    (own,) = result.tables["findings"].query("finding.str.endswith('mean_difference')").itertuples()
    expected = drawn.tables["pairs"].iloc[0][["mean_difference", "mean_lower", "mean_upper"]]
    assert [own.estimate, own.lower, own.upper] == expected.tolist()


def test_only_a_moved_cut_keeps_a_findings_key():
    def findings(*keys):
        return {key: Finding(key, "", 0.0) for key in keys}

    own = findings("pairs > 19.6 cm³", "terms stat_p10", "terms age")
    keyed = keyed_like(findings("pairs > 21 cm³", "terms age", "terms stat_p90"), own)
    assert {key: each.title for key, each in keyed.items()} == {
        "pairs > 19.6 cm³": "pairs > 21 cm³",
        "terms age": "terms age",
        "terms stat_p90": "terms stat_p90",
    }


def test_more_draws_measure_only_what_is_new_and_change_no_value(cohort, monkeypatch):
    kitsview.run("propagate", cohort, of=COX, draws=2, seed=9)
    measure, asked = perturbed._measure, set()

    def counted(cohort, case, redrawing, context):
        asked.update(redrawing.scenarios)
        return measure(cohort, case, redrawing, context)

    monkeypatch.setattr(perturbed, "_measure", counted)
    more = kitsview.run("propagate", cohort, of=COX, draws=3, seed=9)
    assert [scenario.draw for scenario in asked] == [3]
    monkeypatch.setattr(perturbed, "recall", lambda *entry: None)
    fresh = kitsview.run("propagate", cohort, of=COX, draws=3, seed=9)
    pd.testing.assert_frame_equal(more.tables["runs"], fresh.tables["runs"])


def test_a_cancelled_run_resumes_and_reads_each_mask_once(cohort, monkeypatch):
    def cancel_midway(fraction, message):
        if fraction > 0.7:
            context.cancel()

    context = LocalContext(cancel_midway)
    cohort.measure(LocalContext())
    reads, original = [], kitsview.cohort.case.Case.read_mask

    def read_mask(case, *arguments, **options):
        reads.extend([case.id] if case.mask_path else [])
        return original(case, *arguments, **options)

    monkeypatch.setattr(kitsview.cohort.case.Case, "read_mask", read_mask)
    with pytest.raises(CancelledError):
        kitsview.run("robustness", cohort, seed=5, context=context)
    assert len(reads) == len(set(reads))
    reads.clear()
    resumed = kitsview.run("robustness", cohort, seed=5)
    assert len(reads) < PATIENTS / 2
    monkeypatch.setattr(perturbed, "recall", lambda *entry: None)
    fresh = kitsview.run("robustness", cohort, seed=5)
    pd.testing.assert_frame_equal(resumed.tables["features"], fresh.tables["features"])


def test_the_icc_is_that_of_shrout_and_fleiss():
    """Their table of six subjects and four judges. The bounds are those of R's psych::ICC."""
    scores = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    absolute, consistency = intraclass(*np.transpose(scores))
    for own, expected in (
        (absolute, (0.28976, 0.01879, 0.76108)),
        (consistency, (0.71484, 0.34246, 0.94586)),
    ):
        assert (own.estimate, own.lower, own.upper) == pytest.approx(expected, abs=1e-5)


def test_stable_features_become_a_set_that_models_take(tmp_path):
    cohort = write_cohort(tmp_path)
    result = kitsview.run("robustness", cohort, least_icc=0.8, save_as="stable")
    table = result.tables["features"].set_index("feature")
    assert table.loc["tumor_volume_cm3", "stable"]
    assert not table.loc["tumor_elongation", "stable"]  # of a sphere, it is all contour error
    fitted = kitsview.run("classify", cohort, outcome="large", predictors="@stable", repeats=1)
    assert fitted.params["predictors"] == table.index[table["stable"]].tolist()
    biased = kitsview.run("robustness", cohort, bias=2).tables["features"].set_index("feature")
    assert biased.loc["tumor_volume_cm3", "upper"] < table.loc["tumor_volume_cm3", "lower"]
    with pytest.raises(InputError, match="@stable"):
        kitsview.run("pca", cohort, features="@other")


def test_radiomics_is_extracted_again_under_each_contour(demo):
    few = demo.subset(np.arange(len(demo)) < 4, "four")
    table = kitsview.run("robustness", few, features="radiomics", draws=2).tables["features"]
    icc = table.set_index("feature")["icc"]
    assert len(icc) > 100
    assert icc["tumor_stat_min"] < icc["tumor_stat_median"] < 1


def test_only_the_radiomic_families_in_use_are_extracted_again(tmp_path, monkeypatch):
    rng, (x, y, z) = np.random.default_rng(0), np.ogrid[-12:12, -12:12, -12:12]
    for n in range(5):
        ball = x**2 + y**2 + z**2 < (5 + n) ** 2
        image = (rng.normal(0, 9, ball.shape) + 50 * ball).astype("i2")
        save(tmp_path / f"case_{n:05}" / "imaging.nii.gz", image, np.eye(4))
        save(tmp_path / f"case_{n:05}" / "segmentation.nii.gz", ball * np.uint8(2), np.eye(4))
    cohort = kitsview.open_cohort(tmp_path)
    preset = find_preset(None)[0].changed(families=["morphology", "intensity", "histogram"])
    cohort.features.extract(cohort, preset, LocalContext())
    cohort = add_derived(cohort, Derived("doubled", "2 * tumor_stat_mean"))
    of, families = "scatter --x tumor_volume_cm3 --y doubled", set()

    def narrowed(tags, preset):
        families.update((own := families_for(tags, preset)).families)
        return own

    runs = []
    for choose in (narrowed, lambda tags, preset: preset):
        monkeypatch.setattr(perturbed, "families_for", choose)
        runs.append(kitsview.run("propagate", cohort, of=of, draws=0).tables["runs"])
    assert families == {"intensity"}
    pd.testing.assert_frame_equal(*runs)


@given(
    st.lists(st.text(min_size=1).filter(lambda text: text[:2] != "--"), min_size=1), st.booleans()
)
def test_a_step_reads_back_as_it_was_written(names, flag):
    step = Step("pca", {"features": names, "log": flag})
    assert Step.parse(str(step)) == step


@given(st.permutations(range(4)))
def test_clusters_are_matched_whatever_their_numbers(names):
    reference = pd.Series(np.arange(40) % 4)
    moved = reference.mask(reference.index == 0, 1)
    assert renamed_like(moved.map(dict(enumerate(names))), reference).tolist() == moved.tolist()


def test_the_finding_shown_is_the_one_that_would_be_claimed(cohort):
    of = COX.replace("--predictors", "--predictors tumor_sphericity")
    significant = run_step(of, cohort).tables["coefficients"]["p"] < 0.05
    assert significant.tolist() == [False, True]
    result = kitsview.run("propagate", cohort, of=of, draws=2)
    assert result.summary.startswith("Tumour equivalent diameter")
