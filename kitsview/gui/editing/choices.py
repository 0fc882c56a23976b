"""What the editing tools are set to, and how that passes to the next case."""

from dataclasses import dataclass
from typing import Any

from kitsview.imaging.label_roles import body_labels, likely_tumour, main_label
from kitsview.imaging.labels import LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.structures import likely_kind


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


def first_label(mask: Mask) -> int:
    """The label that the views open on. In an empty mask, the one that is meant for a tumour."""
    return main_label(mask) or likely_tumour(mask.labels, mask.labels.labels) or Choices.label


def carried_over(choices: Choices, names: LabelSet, mask: Mask) -> dict[str, Any]:
    """Labels go by name, since an RTSTRUCT numbers its structures afresh for each patient."""
    known = {*mask.labels.labels, *mask.regions}
    tumour = likely_tumour(mask.labels, mask.regions) or likely_tumour(mask.labels, known)

    def alike(value: int) -> int:
        key = names[value].key
        if mask.labels[value].key == key:
            return value
        kin = tumour if likely_kind(key) == "tumor" else None  # GTV, then GTV-1
        return mask.labels.find(key) or kin or value

    label, over = alike(choices.label), choices.over and alike(choices.over)
    label = label if label in known else min(known, default=1)
    if label in body_labels(mask) and mask.labels[label].key != names[choices.label].key:
        label = main_label(mask) or label
    return {
        "label": label,
        "over": over if over in (0, *known) else None,
        "locked": frozenset(map(alike, choices.locked)),
    }
