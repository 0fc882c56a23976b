import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.core.errors import InputError

SIZES = np.array([1.1, 2.3, 3.7, 5.9, 8.3])


def agreement(data, **params):
    result = kitsview.run("method-agreement", data, **params)
    return result, result.tables["agreement"].set_index("measure")["estimate"]


def test_the_first_thirty_of_kits19(shared):
    whole = kitsview.open_cohort(shared / "data" / "kits19")
    first = whole.subset(np.arange(len(whole)) < 30, "the first thirty")
    _, box = agreement(first, y="tumor_total_box_extent_mm")
    assert box[["bias", "lower_limit", "upper_limit"]].round(2).tolist() == [0.58, -1.25, 2.40]
    result, sphere = agreement(first, y="tumor_total_volume_cm3")
    assert round(sphere["pearson"], 3) == 0.983
    scaling = result.tables["scaling"].iloc[0]
    assert (round(scaling["exponent"], 2), round(scaling["r_squared"], 3)) == (2.81, 0.940)


@pytest.mark.parametrize("name", ["mask_mm", "Mask (mm)", "mask [MM]"])
def test_millimetres_meet_centimetres(name):
    result, found = agreement(
        pd.DataFrame({"size_cm": SIZES, name: SIZES * 10}), x="size_cm", y=name
    )
    assert (found["bias"], found["upper_limit"]) == (0, 0)
    assert found["icc_absolute"] == pytest.approx(1)
    assert not result.tables["points"]["outside"].any()


@pytest.mark.parametrize("order", [1, -1])
def test_spheres_follow_the_cube_law_whichever_side_the_volume_is_on(order):
    table = pd.DataFrame({"size_mm": [0, *SIZES * 10], "volume_ml": [1, *np.pi / 6 * SIZES**3]})
    x, y = list(table)[::order]
    result, found = agreement(table, x=x, y=y)
    assert found["bias"] == pytest.approx(0)
    assert result.tables["scaling"]["exponent"][0] == pytest.approx(3)
    assert any("0 or less in 1" in note for note in result.notes)


def test_units_that_cannot_be_compared_are_refused(demo):
    with pytest.raises(InputError, match="is in cm and “Age at surgery” is in years"):
        agreement(demo, y="age_at_nephrectomy")
    table = pd.DataFrame({"size_mm": SIZES * 10, "other": SIZES + 1})
    with pytest.raises(InputError, match="“other” has no unit"):
        agreement(table, x="size_mm", y="other")
    assert agreement(table, x="size_mm", y="other", y_unit="CM")[1]["bias"] == pytest.approx(10)


def test_a_plain_table_starts_from_its_two_readings():
    table = pd.DataFrame(
        {"study": 1, "age": [61, 45, 70, 52, 66], "one": SIZES, "two": SIZES + 0.2}
    )
    assert agreement(table)[1]["bias"] == pytest.approx(0.2)
    with pytest.raises(InputError, match="“study” is constant"):
        agreement(table, x="study", y="one")
    with pytest.raises(InputError, match="“one” and “two” are both known in only 2 rows"):
        agreement(table[:2], x="one", y="two")
