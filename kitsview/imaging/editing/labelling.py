"""Giving voxels to a label and taking them away. Every edit ends here, where locks hold."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from kitsview.core.errors import InputError
from kitsview.imaging.editing.edges import joined, without
from kitsview.imaging.label_roles import without_body
from kitsview.imaging.labels import Label
from kitsview.imaging.mask import Mask
from kitsview.imaging.region import Region

Locked = Collection[int]


def paint(mask: Mask, label: int, region: Region, locked: Locked = ()) -> Mask:
    """The label takes the voxels over from any label that is not locked, nor the body's outline."""
    require_unlocked(mask, [label], locked)
    gained = without(region, mask.region(label))
    for value in locked:
        gained = without(gained, mask.region(value))
    if not gained.voxels:
        return mask
    others = {value: without(other, gained) for value, other in without_body(mask).regions.items()}
    return with_regions(mask, others | {label: joined(mask.region(label), gained)})


def erase(mask: Mask, labels: Collection[int], region: Region, locked: Locked = ()) -> Mask:
    require_unlocked(mask, labels, locked)
    present = [value for value in labels if value in mask.regions]
    return with_regions(mask, {value: without(mask.regions[value], region) for value in present})


def relabel(
    mask: Mask, label: int, target: int, locked: Locked = (), part: Region | None = None
) -> Mask:
    """Move a label, or a part of it, to `target`. With 0, it is erased."""
    require_unlocked(mask, [label, target], locked)
    if label == target:
        return mask
    moved = part or mask.region(label)
    mask = erase(mask, [label], moved)
    return with_regions(mask, {target: joined(mask.region(target), moved)}) if target else mask


def named(mask: Mask, label: int, name: str) -> Mask:
    """Rename a label, or add one that has no voxels yet."""
    new = Label(" ".join(name.split()), mask.labels[label].color)
    if not new.key:
        raise InputError("A label needs a name.", "Type one with a letter or a digit.")
    for value, other in mask.labels.labels.items():
        if value != label and other.key == new.key:
            raise InputError(f"Label {value} is already named {other.title}.", "Type another name.")
    names = dict(sorted({**mask.labels.labels, label: new}.items()))
    return replace(mask, labels=replace(mask.labels, labels=names))


def with_regions(mask: Mask, regions: Mapping[int, Region]) -> Mask:
    """`mask` itself if these are its regions already."""
    merged = {v: r for v, r in sorted({**mask.regions, **regions}.items()) if len(r.runs)}
    return mask if merged == mask.regions else replace(mask, regions=merged)


def require_unlocked(mask: Mask, labels: Iterable[int], locked: Locked) -> None:
    for label in labels:
        if label in locked:
            raise InputError(f"{mask.labels[label].title} is locked.", "Unlock it to change it.")
