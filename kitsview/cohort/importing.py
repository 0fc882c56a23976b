"""Turns paired files into a cohort: its labels, its record and its manifest."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from kitsview.cohort import editing
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.layouts.pairing import Pairing, save_manifest
from kitsview.cohort.opening import open_cohort
from kitsview.cohort.tables.joining import Joined, join_table
from kitsview.cohort.tables.options import ReadOptions
from kitsview.cohort.tables.reading import Table
from kitsview.core.atomic import refuse_overwriting
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.folders import user_config
from kitsview.imaging import formats
from kitsview.imaging.labels import Label

MaskAndImage = tuple[Path, Path | None]


def manifest_place(folder: Path) -> Path:
    """A name that is free: among the data, or with the settings if those are read-only."""
    writable = os.access(folder, os.W_OK)
    path = (
        folder / "manifest.csv" if writable else user_config() / "manifests" / f"{folder.name}.csv"
    )
    free, copy = path, 1
    while free.exists():
        copy += 1
        free = path.with_stem(f"{path.stem}_{copy}")
    return free


def measured_masks(pairing: Pairing) -> list[MaskAndImage]:
    """The first mask of each case that has it, with the image that it was drawn on."""
    table = pairing.table
    mask, image = (
        next((table[name] for name in table if str(name).startswith(role)), [None] * len(table))
        for role in ("mask", "image")
    )
    return [
        (pairing.folder / own, pairing.folder / scan if isinstance(scan, str) else None)
        for own, scan in zip(mask, image, strict=True)
        if isinstance(own, str)
    ]


def labels_in(masks: Sequence[MaskAndImage], context: Context) -> tuple[dict[int, Label], str]:
    """Every label that the masks hold, and a sentence on what was read."""

    def read(files: MaskAndImage) -> dict[int, Label] | InputError:
        try:
            mask = formats.read_mask(files[0], image=files[1])
        except InputError as error:
            return error
        return {value: mask.labels[value] for value in mask.regions}

    outcomes = context.map(read, masks)
    failures = [own for own in outcomes if isinstance(own, InputError)]
    found = [item for own in outcomes if isinstance(own, dict) for item in own.items()]
    labels = dict(found)
    about = f"The labels of {count_of(len(masks) - len(failures), 'mask')}."
    if any(label.key != labels[value].key for value, label in found):
        labels = {}  # names given by number would be wrong for some of the masks
        about = (
            "The masks number or name their structures differently, so each keeps its own names. "
            "Cohort > Name the structures says which are kidney and tumour."
        )
    if failures:
        about += f" {len(failures):,} could not be read, such as {failures[0]}"
    return dict(sorted(labels.items())), about


def preview_record(
    pairing: Pairing, table: Table, name: str, key: str | None, loose: bool = False
) -> Joined:
    cases = [
        Case(case_id, {own: pairing.folder / own for own in files if isinstance(own, str)})
        for case_id, *files in pairing.table.itertuples(index=False)
    ]
    return join_table(Cohort.of_cases(cases, pairing.folder.name), table, name, key, loose=loose)


def import_cohort(
    pairing: Pairing,
    manifest: Path,
    labels: Mapping[int, Label],
    record: Path | None = None,
    options: ReadOptions | None = None,
    *,
    loose: bool = False,
    overwrite: bool = False,
) -> Cohort:
    """Save the manifest and open it. The record is joined, and so stays in its own file."""
    refuse_overwriting(manifest, [record] if record else [])
    if manifest.exists() and not overwrite:
        raise InputError("There is already a file of this name.", "Choose another.", manifest)
    save_manifest(pairing, manifest, labels)
    cohort = open_cohort(manifest)
    return editing.add_join(cohort, record, None, options, loose) if record else cohort
