"""The viewer beside napari on a 600×512×512 CT with its mask, under one X display (Linux).

NAPARI_PYTHON names the interpreter that has napari. A step is the mean of 50, in one plane with
the overlay, repaint included.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel as nib
import numpy as np

from tests.benchmarks.table import Row
from tests.benchmarks.timing import (
    DATA,
    WALL,
    python_of,
)


def write_cases(folder, dtype):
    """A real mask over real CT, tiled to fill the grid. The second case links to the first."""
    mask = nib.load(DATA / "kits19/case_00001/segmentation.nii.gz")
    crop = np.asarray(nib.load(DATA / "kits_ct/crop/case_00001/imaging.nii.gz").dataobj)
    image = np.tile(crop, (3, 4, 2))[:600, :512, :512].astype(dtype)
    case = folder / "case_00000"
    case.mkdir(parents=True)
    nib.save(nib.Nifti1Image(image, mask.affine), case / "imaging.nii.gz")
    nib.save(
        nib.Nifti1Image(np.asarray(mask.dataobj)[:600], mask.affine), case / "segmentation.nii.gz"
    )
    for number in range(1, 12):
        (folder / f"case_{number:05}").symlink_to(case)
    return case


def run(python, script, *arguments):
    with tempfile.TemporaryDirectory() as empty:
        private = {"KITSVIEW_CACHE": empty, "KITSVIEW_CONFIG": empty, "STARTED": str(time.time())}
        command = [python, Path(__file__).with_name(script), *arguments]
        printed = subprocess.check_output(command, env=os.environ | private, text=True)
    return json.loads(printed.splitlines()[-1])


def beside_napari(case, dtype):
    ours, peer = (
        min((run(python, script, case) for _ in range(2)), key=lambda own: own["launch"])
        for python, script in (
            (sys.executable, "viewer_kitsview.py"),
            (python_of("napari"), "viewer_napari.py"),
        )
    )
    job = f"Launch to case on screen, 600 × 512 × 512, {dtype} file"
    yield Row(job, ours["launch"], "napari", peer["launch"], 3, WALL)
    yield Row("– peak memory", ours["memory"], "napari", peer["memory"], 2, unit="MB")
    for plane in ("axial", "coronal", "sagittal") if dtype == "int16" else ():
        yield Row(f"– {plane} step", ours[plane], "napari", peer[plane], 6, WALL)


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        case = write_cases(Path(scratch, "int16"), "int16")
        own = run(sys.executable, "viewer_kitsview.py", case.parent, "next")
        job = "A preloaded next case, in three planes and 3D"
        yield Row(job, own["next"], "a slice step", own["step"], clock=WALL, most=3)
        yield Row("– peak memory over ten cases, with two CTs held", own["memory"], unit="MB")
        held = run(sys.executable, "viewer_kitsview.py", DATA / "kits19", "memory")
        yield Row("Memory after 200 KiTS19 cases", held["200"], "after 20", held["20"], unit="MB")
        yield from beside_napari(case, "int16")
        yield from beside_napari(write_cases(Path(scratch, "float32"), "float32"), "float32")
