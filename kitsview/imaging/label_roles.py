"""Which of a mask's labels are kidneys and which are lesions, going by their names."""

from kitsview.imaging.labels import Label
from kitsview.imaging.mask import Mask
from kitsview.imaging.structures import LEFT_OUT, likely_kind

_LESION_WORDS = {"tumor", "cyst", "cysts", "mass", "masses", "lesion", "lesions"}


def kidney_labels(mask: Mask) -> list[int]:
    """Such as "kidney" and "left kidney", but not "kidney tumour"."""
    return [value for value in mask.regions if _is_kidney(mask.labels[value])]


def lesion_labels(mask: Mask) -> list[int]:
    """Tumours and cysts. Where no name says which those are, any label but a kidney may be one.

    A plan's BODY, couch or PTV is not, unless the mask has nothing else.
    """
    if any(map(_is_lesion, mask.labels.labels.values())):
        return [value for value in mask.regions if _is_lesion(mask.labels[value])]
    others = [value for value in mask.regions if not _is_kidney(mask.labels[value])]
    return [value for value in others if likely_kind(mask.labels[value].name) != LEFT_OUT] or others


def main_label(mask: Mask) -> int | None:
    """The tumour, or else the smallest label, which is the likeliest lesion."""
    if (tumour := mask.labels.find("tumor")) in mask.regions:
        return tumour
    return min(mask.regions, key=lambda value: mask.regions[value].voxels, default=None)


def _is_lesion(label: Label) -> bool:
    return not _LESION_WORDS.isdisjoint(label.key.split("_"))


def _is_kidney(label: Label) -> bool:
    return "kidney" in label.key.split("_") and not _is_lesion(label)
