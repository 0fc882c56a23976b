"""Writes the demo cohort in KiTS's layout."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from kitsview.cohort.demo.patients import case_id, draw_patient
from kitsview.cohort.demo.planted import PATIENTS, PHASES, SEED
from kitsview.cohort.demo.record import record_of
from kitsview.cohort.demo.scan import make_ct, make_mask
from kitsview.core.atomic import atomic_path
from kitsview.core.context import Context
from kitsview.core.errors import InputError

RECORD_FILE, MASK_FILE = "kits.json", "segmentation.nii.gz"
MAX_PATIENTS = 100_000

_UNFINISHED = ".partial-demo-"
_README = """\
Synthetic demo cohort, made by kitsview with seed {seed}.

No real patient is behind these {patients} records, masks or scans. Their effects were planted,
so they show how a method works and say nothing about kidney cancer.

The layout is that of KiTS. Labels: 1 kidney, 2 tumour, 3 cyst.
"""


def write_demo(
    folder: Path,
    context: Context,
    *,
    images: bool = True,
    second_phase: bool = False,
    patients: int = PATIENTS,
    seed: int = SEED,
) -> None:
    """Fill a new or empty folder. After Cancel or an error it is empty again."""
    if not 1 <= patients <= MAX_PATIENTS:
        remedy = f"Ask for 1 to {MAX_PATIENTS:,}."
        raise InputError(f"The demo cohort cannot have {patients:,} patients.", remedy)
    if seed < 0:
        raise InputError(f"The seed, {seed}, is negative.", "Give a whole number from 0 up.")
    phases = PHASES[: images * (1 + second_phase)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(not entry.name.startswith(".") for entry in folder.iterdir()):
            raise InputError("The folder already holds files.", "Name a new or empty one.", folder)
        with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=folder) as scratch:
            write_files(Path(scratch), context, phases, patients, seed)
            # The record moves last, so a folder that has it is whole.
            for entry in sorted(Path(scratch).iterdir(), key=lambda e: e.name == RECORD_FILE):
                shutil.move(entry, folder)
    except OSError as error:
        raise InputError(
            f"The demo cohort cannot be written there ({error.strerror or error}).",
            "Name a new or empty folder that you may write to.",
            folder,
        ) from error


def write_files(
    folder: Path, context: Context, phases: Sequence[str], patients: int, seed: int
) -> None:
    """Each file appears whole and always with the same bytes, so two writers do no harm."""
    from kitsview.imaging.formats import nifti

    def write_case(number: int) -> None:
        case = folder / case_id(number)
        with atomic_path(case / MASK_FILE, durable=False) as scratch:
            nifti.write_volume(make_mask(seed, number), scratch)
        for phase in phases:
            name = "imaging.nii.gz" if phase == PHASES[0] else f"imaging_{phase}.nii.gz"
            with atomic_path(case / name, durable=False) as scratch:
                nifti.write_volume(make_ct(seed, number, phase), scratch)

    context.map(write_case, range(patients), "Making the demo cohort")
    records = [record_of(draw_patient(seed, number)) for number in range(patients)]
    texts = {
        "README.txt": _README.format(seed=seed, patients=patients),
        RECORD_FILE: json.dumps(records, indent=2),
    }
    for name, text in texts.items():
        with atomic_path(folder / name, durable=False) as scratch:
            scratch.write_bytes(text.encode())
