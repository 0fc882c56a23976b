"""A cached property for objects that threads work on side by side."""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

Value = TypeVar("Value")


def cached_property(function: Callable[[Any], Value]) -> "functools.cached_property[Value]":  # noqa: TID251
    """As from Python 3.12. In 3.11 all instances share one lock, so threads would take turns.

    Two threads that ask one instance at once may both work the value out.
    """
    unlocked = functools.cached_property(function)  # noqa: TID251
    vars(unlocked)["lock"] = nullcontext()
    return unlocked
