"""Independent parts of one region's work, shared between the caller and a few standing threads."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from kitsview.core.context import Progress, core_count, no_progress

Outcome = TypeVar("Outcome")


def side_by_side(
    tasks: Sequence[Callable[[], Outcome]], progress: Progress = no_progress
) -> list[Outcome]:
    """The caller works too, so it never waits for threads that are busy with other regions."""
    waiting = deque(enumerate(tasks))
    outcomes: dict[int, Outcome] = {}

    def work(report: Progress) -> None:
        try:
            while True:
                try:
                    index, task = waiting.popleft()
                except IndexError:
                    return
                outcomes[index] = task()
                report(len(outcomes) / len(tasks))
        finally:
            waiting.clear()

    pool = _pool(os.getpid())
    others = [pool.submit(work, no_progress) for _ in range(min(core_count(), len(tasks)) - 1)]
    work(progress)
    for other in others:
        if not other.cancel():
            other.result()
    return [outcomes[index] for index in range(len(tasks))]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork inherits no threads."""
    return ThreadPoolExecutor(max(core_count() - 1, 1), "radiomics")
