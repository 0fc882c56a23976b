"""Signs that a mask is worth a second look. Each has a severity from 1 to 100."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from kitsview.core.columns import count_of
from kitsview.imaging.bitmap import Frame, difference
from kitsview.imaging.contact import contact_area, gap_mm
from kitsview.imaging.diameter import max_diameters
from kitsview.imaging.label_roles import kidney_labels, lesion_labels, without_body
from kitsview.imaging.mask import Mask
from kitsview.imaging.parts import Parts
from kitsview.imaging.region import Region

CHECKS = {
    "unreadable": "Unreadable mask",
    "missing": "Missing label",
    "label": "Unexpected label",
    "detached": "Touches no kidney",
    "size": "Size unlike the record",
    "skipped": "Skipped slices",
    "edge": "Cut by the image edge",
    "island": "Stray island",
    "hole": "Hole",
}
MOST_OF_A_KIND = 10
"""Findings of one check on one label, the largest first."""

_ORGAN_MM3, _LESION_MM3 = 5000, 100
_LEAST_MM3, _FAR_MM = 10, 5
_SPECK_MM3, _POCKET_MM3 = 100, 1000
_EDGE_MM2 = 50
_SKIP_MM2, _SKIP_MM, _SKIP_SLICES = 100, 5, 2
_SIZE_RATIO, _SIZE_MM = 1.25, 8
_EXAMINED_PARTS = 30


@dataclass(frozen=True)
class Finding:
    check: str
    severity: int
    detail: str
    position: tuple[float, ...] | None = None
    """In RAS mm."""


def check_mask(mask: Mask, recorded_mm: float | None = None) -> list[Finding]:
    """Worst first. `recorded_mm` is the tumour's diameter in the clinical record."""
    if not mask.regions:
        return [Finding("missing", 100, "The mask is empty.")]
    mask = without_body(mask)
    parts = {label: Parts.connected(region) for label, region in mask.regions.items()}
    findings = [*_labels(mask), *_holes(mask)]
    for label, own in parts.items():
        name = mask.labels[label].title
        for found in (_stray(mask, label, own), _skipped(name, own), _edges(name, own.region)):
            findings += sorted(found, key=lambda finding: -finding.severity)[:MOST_OF_A_KIND]
    if recorded_mm and (tumour := mask.labels.find("tumor")) in parts:
        findings += _size(parts[tumour], recorded_mm)
    return sorted(findings, key=lambda finding: -finding.severity)


def case_severity(findings: Iterable[Finding]) -> int:
    """The sum of each check's worst finding, so that many specks never outrank one real fault."""
    worst: dict[str, int] = {}
    for finding in findings:
        worst[finding.check] = max(worst.get(finding.check, 0), finding.severity)
    return sum(worst.values())


def _labels(mask: Mask) -> Iterator[Finding]:
    names = mask.labels
    for key in ("tumor", "kidney"):
        if (value := names.find(key)) is not None and value not in mask.regions:
            yield Finding("missing", 80, f"There is no {names[value].title.lower()}.")
    unknown = [value for value in mask.regions if names.labels and value not in names.labels]
    for value in unknown[:MOST_OF_A_KIND]:
        region = mask.regions[value]
        detail = f"Label {value} has no name in this label set, but fills {_amount(region)}."
        yield Finding("label", 60, detail, _middle(region))


def _stray(mask: Mask, label: int, parts: Parts) -> Iterator[Finding]:
    """Small parts that lie apart from the label's bodies, and lesions that lie off the kidney."""
    name, volumes = mask.labels[label].title, parts.voxels * mask.grid.voxel_volume
    is_lesion = label in lesion_labels(mask)
    is_body = (volumes >= (_LESION_MM3 if is_lesion else _ORGAN_MM3)) | (volumes == volumes.max())
    bodies = Region(mask.grid, parts.region.runs[is_body[parts.of_run]])
    kidney = mask.region(*kidney_labels(mask))
    lesions = mask.region(*(value for value in lesion_labels(mask) if value != label))
    for part in np.argsort(-volumes, kind="stable")[:_EXAMINED_PARTS]:
        region = parts[part]
        if is_body[part]:
            if is_lesion and kidney.voxels and (gap := gap_mm(region, kidney)):
                detail = f"{name} of {_amount(region)} lies {gap:.1f} mm from the kidney."
                yield Finding("detached", _scaled(gap, 1, 20, 30, 70), detail, _middle(region))
        elif is_lesion or not contact_area(region, lesions):  # a tumour may cut off a sliver
            gap = gap_mm(region, bodies)
            if volumes[part] >= (_LEAST_MM3 if is_lesion else _SPECK_MM3) or gap >= _FAR_MM:
                severity = _scaled(volumes[part], _LEAST_MM3, _ORGAN_MM3, 3, 25)
                severity += _scaled(gap, _FAR_MM, 50, 0, 25)
                detail = f"{name} island of {_amount(region)}, {gap:.0f} mm from the rest."
                yield Finding("island", severity, detail, _middle(region))


def _holes(mask: Mask) -> Iterator[Finding]:
    """Pockets of sinus fat lie in most kidneys, so outside a lesion only a large hole counts."""
    lesions = mask.region(*lesion_labels(mask) if mask.labels.labels else ())
    in_lesions = _enclosed(lesions, _LEAST_MM3)
    for hole in in_lesions:
        severity = _scaled(hole.voxels * mask.grid.voxel_volume, _LEAST_MM3, _ORGAN_MM3, 10, 50)
        yield Finding("hole", severity, f"Hole of {_amount(hole)} in a lesion.", _middle(hole))
    for hole in _enclosed(mask.region(*mask.regions), _POCKET_MM3):
        if not any(other.contains(hole.runs[0, [0, 2, 3]]) for other in in_lesions):
            severity = _scaled(hole.voxels * mask.grid.voxel_volume, _POCKET_MM3, 20_000, 10, 50)
            yield Finding("hole", severity, f"Hole of {_amount(hole)} in the mask.", _middle(hole))


def _enclosed(region: Region, least_mm3: float) -> list[Region]:
    if not region.voxels:
        return []
    frame = Frame.around(region.grid, region.box, 1)
    background = Parts.connected(frame.region(~frame.draw(region)))
    volumes = background.voxels * region.grid.voxel_volume
    volumes[background.of_run[0]] = 0  # the frame's corner is outside
    largest = np.argsort(-volumes, kind="stable")[:MOST_OF_A_KIND]
    return [background[part] for part in largest if volumes[part] >= least_mm3]


def _skipped(name: str, parts: Parts) -> Iterator[Finding]:
    """A cross-section that all but vanishes, and is back in the same place a few slices on."""
    grid, axial = parts.region.grid, parts.region.grid.anatomical_axes[2]
    step = np.eye(3, dtype=np.int64)[axial]
    longest = max(_SKIP_SLICES, int(_SKIP_MM / grid.spacing[axial]))
    least = _SKIP_MM2 * grid.spacing[axial] / grid.voxel_volume
    counts, begins = parts.slice_counts(axial)
    following = np.append(counts[1:], 0)
    following[begins[1:] - 1] = 0
    for at in np.flatnonzero((counts >= least) & (following < 0.25 * counts))[:_EXAMINED_PARTS]:
        part = np.searchsorted(begins, at, "right") - 1
        region = parts[part]
        section = region.section(axial, region.box[0][axial] + at - begins[part])
        for skipped in range(1, longest + 1):
            beyond = section.moved(step * (skipped + 1))
            if beyond.voxels and difference(beyond, parts.region).voxels < 0.5 * beyond.voxels:
                detail = f"{name} is missing from {count_of(skipped, 'axial slice')}."
                severity = _scaled(section.voxels / least, 1, 20, 30, 60)
                yield Finding("skipped", severity, detail, _middle(section.moved(step)))
                break


def _edges(name: str, region: Region) -> Iterator[Finding]:
    grid = region.grid
    for sides, world, axis in zip(
        (("left", "right"), ("back", "front"), ("bottom", "top")),
        range(3),
        grid.anatomical_axes,
        strict=True,
    ):
        ends = (0, grid.shape[axis] - 1)[:: 1 if grid.steps[world, axis] > 0 else -1]
        for side, index in zip(sides, ends if grid.shape[axis] > 1 else (), strict=False):
            face = region.section(axis, index)
            if (area := face.voxels * grid.voxel_volume / grid.spacing[axis]) >= _EDGE_MM2:
                detail = f"{name} meets the {side} of the image over {area / 100:.1f} cm²."
                yield Finding("edge", _scaled(area, _EDGE_MM2, 2000, 15, 60), detail, _middle(face))


def _size(parts: Parts, recorded: float) -> Iterator[Finding]:
    """The record may give any diameter of any lesion, so only one outside that range counts."""
    longest = np.maximum(max_diameters(parts), min(parts.region.grid.spacing))
    round_size = np.minimum(
        np.cbrt(6 / np.pi * parts.voxels * parts.region.grid.voxel_volume), longest
    )
    nearest = np.clip(recorded, round_size, longest)
    part = int(np.abs(np.log(nearest / recorded)).argmin())
    ratio = max(nearest[part] / recorded, recorded / nearest[part])
    if ratio >= _SIZE_RATIO and abs(nearest[part] - recorded) >= _SIZE_MM:
        detail = f"The record says {recorded:.0f} mm; the tumour is {longest[part]:.0f} mm long."
        yield Finding("size", _scaled(ratio, _SIZE_RATIO, 3, 20, 70), detail, _middle(parts[part]))


def _scaled(value: float, low: float, high: float, least: int, most: int) -> int:
    """From `least` to `most` points, as the logarithm of the value goes from `low` to `high`."""
    share = math.log(min(max(value, low), high) / low) / math.log(high / low)
    return round(least + share * (most - least))


def _amount(region: Region) -> str:
    volume = region.voxels * region.grid.voxel_volume
    return f"{volume / 1000:.1f} cm³" if volume >= 999.5 else f"{volume:.3g} mm³"


def _middle(region: Region) -> tuple[float, ...]:
    centre = Parts.whole(region).centroids[0]
    return tuple(region.grid.to_world(region.nearest_voxel(centre)).tolist())
