"""Which of a mask's labels are kidneys and which are lesions, going by their names."""

import re
from collections.abc import Iterable
from dataclasses import replace

from kitsview.imaging.labels import Label, LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.structures import LEFT_OUT, likely_kind

_LESION_WORDS = {"tumor", "cyst", "cysts", "mass", "masses", "lesion", "lesions"}
_BODY = re.compile(r"(body|external|skin|patient|outer)(_?(contour|outline))?(_?\d+)?")


def body_labels(mask: Mask) -> list[int]:
    """Outlines of the whole patient, which would cover the rest, unless there is nothing else."""
    bodies = [value for value in mask.regions if _is_body(mask.labels[value])]
    return bodies if len(bodies) < len(mask.regions) else []


def without_body(mask: Mask) -> Mask:
    if not (bodies := body_labels(mask)):
        return mask
    return replace(mask, regions={n: own for n, own in mask.regions.items() if n not in bodies})


def kidney_labels(mask: Mask) -> list[int]:
    """Such as "kidney" and "left kidney", but not "kidney tumour"."""
    return [value for value in mask.regions if _is_kidney(mask.labels[value])]


def lesion_labels(mask: Mask) -> list[int]:
    """Tumours and cysts. Where no name says which those are, any label but a kidney may be one.

    A plan's BODY, couch or PTV is not, unless the mask has nothing else.
    """
    if any(map(_is_lesion, mask.labels.labels.values())):
        return [value for value in mask.regions if _is_lesion(mask.labels[value])]
    others = [value for value in without_body(mask).regions if not _is_kidney(mask.labels[value])]
    return [value for value in others if likely_kind(mask.labels[value].name) != LEFT_OUT] or others


def likely_tumour(labels: LabelSet, among: Iterable[int]) -> int | None:
    """The one named tumour, or else the first whose name suggests it, as GTV does."""
    tumours = [value for value in sorted(among) if likely_kind(labels[value].name) == "tumor"]
    return min(tumours, key=lambda value: labels[value].key != "tumor", default=None)


def main_label(mask: Mask) -> int | None:
    """The likely tumour, or else the smallest label, which is the likeliest lesion."""
    if (tumour := likely_tumour(mask.labels, mask.regions)) is not None:
        return tumour
    return min(mask.regions, key=lambda value: mask.regions[value].voxels, default=None)


def _is_body(label: Label) -> bool:
    return label.is_external or bool(_BODY.fullmatch(label.key))


def _is_lesion(label: Label) -> bool:
    is_target = label.key.startswith("gtv") or likely_kind(label.name) == "tumor"
    return is_target or not _LESION_WORDS.isdisjoint(label.key.split("_"))


def _is_kidney(label: Label) -> bool:
    return "kidney" in label.key.split("_") and not _is_lesion(label)
