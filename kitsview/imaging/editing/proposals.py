"""A mask that an analysis made, as a picture and as an edit of the user's own."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from kitsview.imaging.editing import labelling
from kitsview.imaging.mask import Mask
from kitsview.imaging.matching import on_grid

Proposal = Mask | Callable[[], Mask]
Proposals = Mapping[str, Proposal]
"""A result's `artefacts["masks"]`: for each case, a mask or what makes it."""


def made(proposal: Proposal) -> Mask:
    return proposal if isinstance(proposal, Mask) else proposal()


def adopt(mask: Mask, proposal: Mask, locked: labelling.Locked = ()) -> Mask:
    """Each label that the proposal has or names replaces its namesake. Other labels stay."""
    proposal, targets = on_grid(proposal, mask.grid), {}
    for value in sorted({*proposal.labels.labels, *proposal.regions}):
        mask, targets[value] = _namesake(mask, proposal, value)
    free = {value: target for value, target in targets.items() if target not in locked}
    if not free:
        labelling.require_unlocked(mask, targets.values(), locked)
    for target in free.values():
        mask = labelling.relabel(mask, target, 0)
    for value, target in free.items():
        mask = labelling.paint(mask, target, proposal.region(value), locked)
    return mask


def _namesake(mask: Mask, proposal: Mask, value: int) -> tuple[Mask, int]:
    """By name where both have one, else by number. A label that the mask lacks is added."""
    label, names = proposal.labels.labels.get(value), mask.labels.labels
    if not label:
        return mask, value
    if found := mask.labels.find(label.key):
        return mask, found
    if value in names:
        value = max(*names, *mask.regions, *proposal.labels.labels, *proposal.regions, 0) + 1
    labels = replace(mask.labels, labels=dict(sorted({**names, value: label}.items())))
    return replace(mask, labels=labels), value
