import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kitsview
from kitsview.core.errors import InputError


def test_thin_against_thick_in_kits19(shared):
    names = ["z_spacing", "x_spacing", "radiographic_size", "age_at_nephrectomy", "body_mass_index"]
    result = kitsview.run("shift", shared / "data" / "kits19", features=names)
    table = result.tables["shift"].set_index("feature").loc[names]
    assert table["estimate"].round(3).tolist() == [-3.654, 0.135, -0.204, -0.138, 0.150]
    assert table.loc["z_spacing", ["patients", "others"]].tolist() == [49, 161]
    assert table["q"].isna().tolist() == [True, False, False, False, False]


@pytest.fixture
def table():
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(240, 3)), columns=["noise", "gappy", "texture"])
    table = table.assign(site=np.arange(240) % 8, flat=1.0)
    table.loc[table["site"] == 2, "texture"] += 2
    table.loc[:100, "gappy"] = np.nan
    return table


def test_numbered_sites_are_each_set_against_the_rest(table):
    result = kitsview.run("shift", table)
    found = result.tables["shift"]
    assert found.loc[found["q"] < 0.05, ["feature", "group"]].to_numpy().tolist() == [
        ["texture", "2"]
    ]
    assert "site" not in set(found["feature"])
    known = table.dropna()
    test = stats.ks_2samp(known["gappy"][known["site"] == 0], known["gappy"][known["site"] != 0])
    row = found.query("feature == 'gappy' and group == '0'").iloc[0]
    assert (row["ks"], row["p"]) == pytest.approx((test.statistic, test.pvalue))
    p = found["p"].to_numpy()
    by_hand = [min(later * len(p) / (p <= later).sum() for later in p[p >= own]) for own in p]
    assert found["q"].tolist() == pytest.approx(by_hand)
    assert any("Constant" in note and "“flat”" in note for note in result.notes)


def test_useless_columns_are_named(table):
    with pytest.raises(InputError, match="“flat” puts every patient in one group"):
        kitsview.run("shift", table, by="flat")
    with pytest.raises(InputError, match=r"Constant.*“flat”"):
        kitsview.run("shift", table, features=["flat"])
