"""What a form hands on when the user turns to another analysis of its menu entry."""

from collections.abc import Mapping
from typing import Any

from kitsview.analyses import registry
from kitsview.analyses.contract import CohortChoice, ColumnChoice
from kitsview.analyses.parameters import Parameter, parameters_of

_OTHER_MASKS = CohortChoice(masks=True)


def carried(
    old: str, values: Mapping[str, Any], new: str, remembered: Mapping[str, Any]
) -> dict[str, Any]:
    """The values that `new` opens with: its own from last time, and those that both have."""
    found = dict(remembered)
    for source in parameters_of(registry.find(old).params):
        for target in parameters_of(registry.find(new).params):
            value = values[source.name]
            if source.marker(CohortChoice) == target.marker(CohortChoice) == _OTHER_MASKS:
                if value:
                    found[target.name] = _folders(value, target, found.get(target.name))
            elif _means_the_same(source, target):
                found[target.name] = value
    return found


def _means_the_same(first: Parameter, second: Parameter) -> bool:
    """A name alone does not tell: one `flip` turns a kernel, and another mirrors a picture."""
    if (first.name, first.title) != (second.name, second.title) or first.saves:
        return False
    if column := first.marker(ColumnChoice):
        return column == second.marker(ColumnChoice)
    return (first.default, first.choices) == (second.default, second.choices)


def _folders(value: str | list[str], target: Parameter, own: Any) -> str | list[str]:
    """Some forms take one folder and some several. Turning there and back loses none."""
    if isinstance(value, list):
        return value if target.count is None else own if own in value else value[0]
    return value if target.count == 1 else own if value in (own or ()) else [value]
