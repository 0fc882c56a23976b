import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from kitsview.core.wide_tables import wide_table


@given(
    st.lists(st.sampled_from([object, np.int64, float, bool]), min_size=1, max_size=9),
    st.integers(0, 3),
    st.integers(0, 3),
)
def test_it_is_the_table_that_pandas_makes_column_by_column(kinds, rows, more):
    fields = {f"f{n}": (np.arange(rows) + 7 * n).astype(kind) for n, kind in enumerate(kinds)}
    names, numbers = [f"x{n}" for n in range(more)], np.arange(rows * more).reshape(rows, more) / 2
    expected = pd.DataFrame(fields | dict(zip(names, numbers.T, strict=True)))
    pd.testing.assert_frame_equal(
        wide_table(fields, names, numbers), expected, check_column_type=False
    )


def test_changing_the_table_leaves_its_sources_alone():
    fields, numbers = {"case": np.array(["a"], object)}, np.zeros((1, 2))
    table = wide_table(fields, ["x", "y"], numbers)
    table.loc[0] = ["b", 1.0, 2.0]
    assert fields["case"].tolist() == ["a"]
    assert not numbers.any()
