"""A figure that was altered by hand is either refused as it is read, or can be drawn."""

from dataclasses import fields, replace

import numpy as np
import pytest

import kitsview
from kitsview.core import figures
from kitsview.core.figures import Axis, Figure, Panel
from kitsview.core.result import Result
from kitsview.report.drawing import _page
from kitsview.study.result_file import pack_result, unpack_result

X, IDS = np.array([1.0, 2.0]), ["a", "b"]
MARKS = [
    figures.Points(X, X, IDS, shade=X),
    figures.Line(X, [1, 2]),
    figures.Bars(X, X, cases=[["a"], ["b"]]),
    figures.HeatMap(np.eye(2), "r", (0, 1), rows=IDS, columns=IDS),
    figures.Pictures(X, X, np.zeros((2, 4, 4, 3), np.uint8), IDS),
    figures.Band(X, X, X),
    figures.Intervals(X, X, X, X),
    figures.Rule(x=1),
    figures.Texts(X, X, IDS),
]
PANEL = Panel(Axis(ticks={1: "one"}), Axis(limits=(0, 3)), MARKS)
WRONG = ["text", None, 3, [1.0, 2.0, 3.0], ["p", "q"], [[1.0], [2.0, 3.0]], {"k": "v"}, np.eye(2)]


def figure_with(part):
    if isinstance(part, figures.Mark):
        part = replace(PANEL, marks=[part])
    part = replace(PANEL, x=part, marks=[]) if isinstance(part, Axis) else part
    return Figure("f", "F", [part]) if isinstance(part, Panel) else part


def stored(part):
    return unpack_result(pack_result(Result("", {}, figures=[figure_with(part)]))).figures[0]


@pytest.mark.parametrize(
    "part",
    [*MARKS, PANEL.x, replace(PANEL, marks=[]), figure_with(PANEL.y)],
    ids=lambda own: type(own).__name__,
)
def test_a_wrong_value_in_any_field_is_refused_or_drawn(part):
    stored(part)
    for field in fields(part):
        refused = 0
        for wrong in WRONG:
            try:
                figure = stored(replace(part, **{field.name: wrong}))
            except (TypeError, ValueError):
                refused += 1
            else:
                _page(figure, "", 3)
        assert refused >= len(WRONG) - 2, field.name


def test_a_study_names_itself_for_such_a_step_and_opens_the_others(study):
    cohort = study.cohort()
    result = kitsview.run("scatter", cohort, x="age", y="size")
    study.add(result, cohort)
    study.add(replace(result, figures=[figure_with(figures.Line(IDS, X))]), cohort)
    assert study.result(1).figures
    with pytest.raises(kitsview.InputError, match=r"a\.kvstudy: .* damaged"):
        study.result(2)
