import pytest

from kitsview.cohort.events import event_levels
from kitsview.core.columns import Column
from kitsview.core.errors import ChoiceNeededError, InputError

STATUS = Column("status")


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([0, 1], [1]),
        ([0.0, 1.0], [1.0]),
        (["0", "1.0"], ["1.0"]),
        ([False, True], [True]),
        (["FALSE", "True"], ["True"]),
        (["No", "YES", "yes "], ["YES", "yes "]),
        (["Alive", "DEAD", "censored", "dead"], ["DEAD", "dead"]),
        (["censored"], []),
        ([0], []),
    ],
)
def test_plain_codings_are_understood(levels, expected):
    assert event_levels(levels, STATUS) == expected


@pytest.mark.parametrize(
    "levels", [[1, 2], [0, 1, 2], [2], [-1, 1], ["alive", "dead", "unknown"], ["dead", "yes"]]
)
def test_other_codings_are_asked_about(levels):
    with pytest.raises(ChoiceNeededError) as raised:
        event_levels(levels, STATUS)
    assert raised.value.parameter == "event_value"
    assert raised.value.options == tuple(str(level) for level in levels)


@pytest.mark.parametrize("name", ["censored", "Alive", "is_censored", "disease_free"])
def test_a_flag_whose_name_says_the_opposite_is_asked_about(name):
    with pytest.raises(ChoiceNeededError):
        event_levels([0, 1], Column(name))
    assert event_levels([0, 1], Column(name), "0") == [0]


@pytest.mark.parametrize(
    ("levels", "chosen", "expected"),
    [
        ([1.0, 2.0], "2", [2.0]),
        ([0, 1, 2], "1.0", [1]),
        ([False, True], "1", [True]),
        ([False, True], "no", [False]),
        (["Relapse", "relapse", "well"], "RELAPSE", ["Relapse", "relapse"]),
        (["censored", "dead"], "censored", ["censored"]),
    ],
)
def test_the_named_value_is_the_event(levels, chosen, expected):
    assert event_levels(levels, STATUS, chosen) == expected


def test_a_value_that_is_not_there_is_refused():
    with pytest.raises(InputError, match=r"never has the value “3”.*1, 2"):
        event_levels([1, 2], STATUS, "3")


def test_a_measurement_is_not_a_status():
    with pytest.raises(InputError, match="50 different values"):
        event_levels(list(range(50)), STATUS)
