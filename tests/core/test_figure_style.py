from kitsview.core.figure_style import emptiest_corner
from kitsview.core.figures import Axis, Bars, Panel


def test_a_legend_keeps_off_the_bodies_of_bars():
    bars = Bars(positions=range(8), values=[3, 3, 4, 2, 0, 2, 3, 3])
    _, at_top = emptiest_corner(Panel(x=Axis("AUC"), y=Axis("Shuffles"), marks=[bars]))
    assert at_top
