import pytest

from kitsview.core.figures import Axis, Panel
from kitsview.report.panel_shape import is_short_forest


@pytest.mark.parametrize(("named_rows", "short"), [(0, False), (3, True), (15, False)])
def test_only_a_few_named_rows_stay_low(named_rows, short):
    down = Axis(ticks={float(row): "name" for row in range(named_rows)})
    assert is_short_forest(Panel(Axis(), down, [], margin={0: "words"})) == short
