"""Undo and redo, as compressed differences between masks."""

import itertools
from collections import deque
from dataclasses import dataclass, field, replace

from kitsview.imaging.editing.edges import differing, edges_of, from_edges, toggled
from kitsview.imaging.editing.labelling import Locked, require_unlocked, with_regions
from kitsview.imaging.labels import LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.packed import packed_edges, unpacked_edges

MAX_STEPS = 5000

_states = itertools.count(1)


@dataclass(frozen=True, slots=True)
class Change:
    """The voxels that entered or left each label. Applying it twice gives the first mask back."""

    title: str
    flipped: dict[int, bytes]
    names: tuple[LabelSet, LabelSet]
    state: int = field(default_factory=lambda: next(_states))

    @classmethod
    def between(cls, before: Mask, after: Mask, title: str = "") -> "Change":
        flipped = {}
        for label in before.regions.keys() | after.regions.keys():
            old, new = before.region(label), after.region(label)
            if old is not new and len(edges := differing(old, new)):
                flipped[label] = packed_edges(edges)
        return cls(title, flipped, (before.labels, after.labels))

    def apply(self, mask: Mask, forward: bool = True, locked: Locked = ()) -> Mask:
        require_unlocked(mask, self.flipped, locked)
        regions = {
            label: from_edges(
                mask.grid, toggled(edges_of(mask.region(label)), unpacked_edges(edges))
            )
            for label, edges in self.flipped.items()
        }
        return replace(with_regions(mask, regions), labels=self.names[forward])


class History:
    """A mask with the steps behind and ahead of it."""

    def __init__(self, mask: Mask) -> None:
        self.done: deque[Change] = deque()
        self.undone: list[Change] = []
        self._mask = mask
        self._parked: Change | None = None
        self._first_state = next(_states)

    @property
    def mask(self) -> Mask:
        if self._parked:
            self._mask, self._parked = self._parked.apply(self._mask), None
        return self._mask

    @property
    def state(self) -> int:
        """A number that comes back whenever undo or redo returns to this mask."""
        return self.done[-1].state if self.done else self._first_state

    def record(self, mask: Mask, title: str, locked: Locked = ()) -> bool:
        """Whether it differs from the present mask."""
        change = Change.between(self.mask, mask, title)
        if not change.flipped and mask.labels == self.mask.labels:
            return False
        require_unlocked(mask, change.flipped, locked)
        self._mask = mask
        self.done.append(change)
        self.undone.clear()
        if len(self.done) > MAX_STEPS:
            self._first_state = self.done.popleft().state
        return True

    def undo(self, locked: Locked = ()) -> None:
        self._mask = self.done[-1].apply(self.mask, False, locked)
        self.undone.append(self.done.pop())

    def redo(self, locked: Locked = ()) -> None:
        self._mask = self.undone[-1].apply(self.mask, True, locked)
        self.done.append(self.undone.pop())

    def park(self) -> None:
        """Hold the mask compressed until it is next asked for."""
        empty = replace(self.mask, regions={})
        self._mask, self._parked = empty, Change.between(empty, self.mask)
