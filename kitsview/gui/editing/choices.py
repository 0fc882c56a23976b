"""What the editing tools are set to, and how that passes to the next case."""

from dataclasses import dataclass
from typing import Any

from kitsview.imaging.labels import LabelSet
from kitsview.imaging.mask import Mask


@dataclass(frozen=True)
class Choices:
    label: int = 1
    locked: frozenset[int] = frozenset()
    over: int | None = None
    """Drawing changes only this label's voxels, or with 0 only empty ones."""
    size_mm: float = 8.0
    in_3d: bool = False
    by_range: bool = False
    low: float = -30.0
    high: float = 300.0
    reach_mm: float = 30.0
    polygon_removes: bool = False
    erase_all: bool = False


def carried_over(choices: Choices, names: LabelSet, mask: Mask) -> dict[str, Any]:
    """Labels go by name, since an RTSTRUCT numbers its structures afresh for each patient."""
    known = {*mask.labels.labels, *mask.regions}

    def alike(value: int) -> int:
        key = names[value].key
        return value if mask.labels[value].key == key else mask.labels.find(key) or value

    label, over = alike(choices.label), choices.over and alike(choices.over)
    return {
        "label": label if label in known else min(known, default=1),
        "over": over if over in (0, *known) else None,
        "locked": frozenset(map(alike, choices.locked)),
    }
