"""Values from R are those of lm, nls and confint, with time in years from the first scan."""

import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.cohort.demo import demo_truth
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.figures import Line, Points

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::FutureWarning")

FROM_R = {
    "147ed304079a2b6b5e2d5ccbf4a9c4c1-S1": {
        "rate": [1.984508, 0.681146811, 3.28786919],
        "logistic": [10.7680797, 1322006.17, 1259621.69, 1388481.18],
        "gompertz": [5.12136501, 1415190.86, 1267266.69, 1595445.36],
        "aicc": [27.0588812, -19.2680982, -5.8528936],
    },
    "6c56e92f8f91f8cae3b7f995ba207e57-S3": {
        "rate": [-1.58000881, -3.22457313, 0.0645555041],
        "logistic": [7.15404107, 49204.7242, 44786.9642, 53613.8257],
        "gompertz": [12.2637903, 49795.9835, 47323.94, 52360.1514],
        "aicc": [25.7159998, -5.8979103, -13.9836947],
    },
}
RATE = ["rate", "rate_lower", "rate_upper"]


@pytest.fixture(scope="module")
def lesions(shared):
    path = shared / "data/tumorgrowth/flat_patient_data.csv"
    return kitsview.run("growth", path, values="Lesion_vol", visit_times="T_days")


def scans(**volumes):
    rows = [(name, 100 * n, v) for name, own in volumes.items() for n, v in enumerate(own)]
    return pd.DataFrame(rows, columns=["patient_id", "day", "volume"])


def patients_of(table, values="volume", **options):
    result = kitsview.run("growth", table, values=values, **options)
    return result.tables["patients"].set_index("patient")


@pytest.mark.parametrize("patient", FROM_R)
def test_fits_profiles_and_aicc_match_r(lesions, patient):
    expected = FROM_R[patient]
    row = lesions.tables["patients"].set_index("patient").loc[patient]
    assert row[RATE].tolist() == pytest.approx(expected["rate"])
    fits = lesions.tables["fits"].set_index(["patient", "model"]).loc[patient]
    assert fits["aicc"].tolist() == pytest.approx(expected["aicc"], abs=1e-5)
    assert row["best_model"] == fits.index[np.argmin(expected["aicc"])]
    for model in ("logistic", "gompertz"):
        found = fits.loc[model, ["rate_constant", "capacity", "capacity_lower", "capacity_upper"]]
        assert found.tolist() == pytest.approx(expected[model], rel=5e-4)


def test_every_lesion_is_fitted_and_those_with_a_zero_on_the_plain_scale(lesions):
    patients = lesions.tables["patients"].set_index("patient")
    assert (len(patients), patients["scans"].sum()) == (1461, 8416)
    assert patients["rate"].notna().all()
    gone = patients.loc["2eb9b56bf51cdba056d9bc629b4a7beb-S1"]
    assert (gone["scale"], gone["trend"]) == ("plain", "shrinking")
    margin = 2.776445105 * 0.672030742
    assert gone[RATE].tolist() == pytest.approx(-3.77990981 + margin * np.array([0, -1, 1]), 1e-4)


def test_a_capacity_is_given_only_where_both_bounds_exist(lesions):
    fits = lesions.tables["fits"].query("model != 'exponential'")
    bounded = (fits["capacity_lower"] > 0) & np.isfinite(fits["capacity_upper"])
    assert fits["capacity"].notna().equals(bounded)
    assert 0 < bounded.mean() < 0.2


def test_doubling_and_halving_times_by_hand():
    found = patients_of(scans(a=[1, 2], b=[8, 4, 2], c=[5, 0, 0], d=[3, 3, 3], e=[1], f=[0, 0]))
    assert found.index.tolist() == list("abcd")
    assert found["doubling_time"].tolist() == pytest.approx([100, -100, 0, np.inf])
    assert found["trend"].tolist() == ["unclear", "shrinking", "shrinking", "unclear"]


@pytest.mark.parametrize("name", ["diameter", "size (mm)", "Size_cm"])
def test_a_diameter_is_cubed(name):
    table = scans(a=[1, 2]).rename(columns={"volume": name})
    assert patients_of(table, name)["doubling_time"]["a"] == pytest.approx(100 / 3)


def test_two_lesions_of_a_patient_are_not_pooled_unasked():
    table = scans(a=[1, 2, 4], b=[9, 9, 9]).rename(columns={"patient_id": "lesion"})
    table["patient_id"] = "P1"
    with pytest.raises(ChoiceNeededError, match="same patient and time"):
        patients_of(table)
    assert patients_of(table, patient="lesion")["doubling_time"]["a"] == pytest.approx(100)


def test_a_negative_volume_is_refused_by_patient():
    with pytest.raises(InputError, match="“volume” is negative for b"):
        patients_of(scans(a=[1, 2], b=[3, -1]))


def test_the_planted_rates_are_found(demo):
    result = kitsview.run("growth", demo)
    found = result.tables["patients"].set_index("case")
    truth = demo_truth()["watched_rate_per_year"]
    assert truth.between(found["rate_lower"], found["rate_upper"]).mean() > 0.9
    assert result.tables["comparison"].set_index("model")["aicc"].idxmin() == "exponential"


def test_another_patient_is_drawn_without_a_new_fit(demo):
    first = kitsview.run("growth", demo)
    other = kitsview.restate(first, demo, case="case_00008")
    assert other.tables["fits"] is first.tables["fits"]
    (points,) = [mark for mark in other.figures[0].panels[0].marks if isinstance(mark, Points)]
    assert set(points.cases) == {"case_00008"}
    recorded = demo.record.loc[8, demo.defaults["serial_volumes"]].dropna()
    assert points.y.tolist() == recorded.tolist()
    with pytest.raises(InputError, match="no patient “nobody”"):
        kitsview.restate(first, demo, case="nobody")


def test_an_open_case_outside_the_subset_gives_way_to_the_first(demo):
    result = kitsview.run("growth", demo.subset(np.arange(120) > 9, "later"), case="case_00003")
    assert result.figures[0].title.endswith("case_00010")
    assert any("case_00003 was left out" in note for note in result.notes)


def test_the_drawn_profile_passes_the_limit_at_the_bounds(lesions, shared):
    cohort = kitsview.open_cohort(shared / "data/tumorgrowth/flat_patient_data.csv")
    patient, expected = next(iter(FROM_R.items()))
    (panel,) = kitsview.restate(lesions, cohort, case=patient).figures[1].panels
    limit, logistic = panel.marks[0].y, next(m for m in panel.marks if isinstance(m, Line))
    at_bounds = np.interp(expected["logistic"][2:], logistic.x, logistic.y)
    assert at_bounds == pytest.approx(limit, rel=0.01)


def test_kits_has_no_serial_volumes_and_says_so(shared):
    with pytest.raises(ChoiceNeededError, match="single scan"):
        kitsview.run("growth", shared / "data/kits19")


def implied(volumes, **options):
    result = kitsview.run("growth-time", pd.DataFrame({"ml": volumes}), size="ml", **options)
    return result, result.tables["patients"]["years"].tolist()


def test_implied_times_by_hand():
    sphere = np.pi / 6
    result, years = implied([sphere * 27, sphere / 8, 0])
    assert years == pytest.approx([5, np.nan], nan_ok=True)
    assert "rests on the assumptions" in result.summary
    assert implied([sphere * 8], law="exponential", doubling_time=365.25)[1] == pytest.approx([3])


@pytest.mark.parametrize("law", ["logistic", "gompertz"])
def test_a_slowing_law_starts_at_the_doubling_time_and_never_passes_its_capacity(law):
    options = {"law": law, "doubling_time": 365.25, "capacity": 100}
    _, years = implied([np.pi / 6 * 2**0.001, 99, 101], **options)
    assert years[0] == pytest.approx(0.001, rel=1e-3)
    assert np.log2(99 / (np.pi / 6)) < years[1] < years[2] == np.inf


def test_a_slider_restates_the_times(demo):
    first = kitsview.run("growth-time", demo, size="radiographic_size")
    faster = kitsview.restate(first, demo, diameter_growth=0.8)
    expected = (demo.record["radiographic_size"] - 1) / 0.8
    assert faster.tables["patients"]["years"].tolist() == pytest.approx(expected.tolist())


def test_a_size_without_a_unit_is_not_guessed():
    with pytest.raises(ChoiceNeededError, match="--size-unit"):
        kitsview.run("growth-time", pd.DataFrame({"size": [3.0, 40.0]}), size="size")
