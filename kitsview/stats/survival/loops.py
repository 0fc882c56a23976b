"""Loops that are compiled only once there is work enough to repay it."""

from collections.abc import Callable
from typing import Any, ClassVar

from kitsview.core.properties import cached_property

_STEPS_TO_LOAD_NUMBA = 400_000
"""Python takes about as long over this many as numba takes to import."""


class Loop:
    """A kernel that Python runs itself while the jobs are small, with the same results.

    One model of a few hundred patients so never waits for numba. All loops count their steps
    together, since numba is loaded only once.
    """

    _steps: ClassVar[int] = 0

    def __init__(self, function: Callable[..., None]) -> None:
        self.interpreted = function

    @cached_property
    def compiled(self) -> Callable[..., None]:
        from kitsview.core.jit import kernel

        return kernel(self.interpreted)

    def run(self, steps: int, *arguments: Any) -> None:
        """`steps` is roughly how often its innermost line will run."""
        Loop._steps += steps
        (self.compiled if Loop._steps > _STEPS_TO_LOAD_NUMBA else self.interpreted)(*arguments)
