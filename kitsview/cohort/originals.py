"""What a correction was made on, and whether that is still as it was."""

from dataclasses import replace
from itertools import islice

from kitsview.cohort.case import Case, Correction
from kitsview.cohort.drafts import basis_in, draft_from, fingerprint
from kitsview.cohort.identity import digest, files_identity
from kitsview.cohort.remembering import keep, recall
from kitsview.core.errors import InputError
from kitsview.imaging.mask import Mask


def original_of_case(case: Case) -> Case:
    """Its first image and its first mask, with no correction."""
    plain = case.without_correction()
    images, masks = (dict(islice(own.items(), 1)) for own in (plain.images, plain.masks))
    return replace(plain, images=images, masks=masks)  # type: ignore[arg-type]


def basis_of(original: Case) -> str:
    """The fingerprint of its mask, or of a bare CT. An unchanged file is not read twice."""
    path = original.mask_path if original.masks else original.image_path
    naming = (original.labels, original.structures) if original.structures else None
    identity = digest((files_identity(original), naming))
    entry = (original.shelf("fingerprints"), path.resolve(), identity) if path else None
    if entry and (known := recall(*entry)):
        return known
    found = fingerprint(original.read_mask() if original.masks else original.read_image())
    if entry:
        keep(*entry, found)
    return found


def read_correction(correction: Correction) -> Mask:
    original = correction.original
    if not correction.problem and basis_in(correction.content) != basis_of(original):
        cause = f"The source of {original.id} has changed since it was corrected."
        raise InputError(cause, "Open the cohort again.", original.mask_path)
    # With the source's path, an exported file takes the source's header.
    return replace(draft_from(correction.content).mask, path=original.mask_path)
