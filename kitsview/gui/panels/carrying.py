"""What a form hands on when the user turns to another analysis of its menu entry."""

from collections.abc import Hashable, Mapping
from typing import Any

from kitsview.analyses import registry
from kitsview.analyses.contract import Carried, ColumnChoice
from kitsview.analyses.parameters import Parameter, parameters_of


def carried(
    old: str, values: Mapping[str, Any], new: str, remembered: Mapping[str, Any]
) -> dict[str, Any]:
    """The values that `new` opens with: its own from last time, and those that both have."""
    sources = {_meaning(own): own for own in parameters_of(registry.find(old).params)}
    found = dict(remembered)
    for target in parameters_of(registry.find(new).params):
        if target.saves or not (source := sources.get(_meaning(target))):
            continue
        value, earlier = values[source.name], remembered.get(target.name)
        if source.count == target.count:
            found[target.name] = value
        elif value and target.count is None:  # one folder joins a list of them
            found[target.name] = list(dict.fromkeys([*(earlier or ()), value]))
        elif value and earlier not in value:
            found[target.name] = value[0]
    return found


def _meaning(parameter: Parameter) -> Hashable:
    """A name alone does not tell: one `flip` turns a kernel, and another mirrors a picture."""
    usual = parameter.marker(ColumnChoice) or (repr(parameter.default), parameter.choices)
    return parameter.marker(Carried) or (parameter.name, parameter.title, usual)
