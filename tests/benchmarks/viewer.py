"""The viewer beside napari on a 600×512×512 CT with its mask, under one X display (Linux).

Usage: xvfb-run -s "-screen 0 1366x768x24" python -m tests.benchmarks.viewer NAPARI_PYTHON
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

from tests.benchmarks.timing import DATA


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


def main(napari_python):
    with tempfile.TemporaryDirectory() as scratch:
        for dtype in ("int16", "float32"):
            case = write_cases(Path(scratch, dtype), dtype)
            ours, peer = (
                min((run(python, script, case) for _ in range(3)), key=lambda r: r["launch, s"])
                for python, script in (
                    (sys.executable, "viewer_kitsview.py"),
                    (napari_python, "viewer_napari.py"),
                )
            )
            print(f"\n{dtype:28}kitsview   napari  ratio")
            for name, theirs in peer.items():
                print(f"{name:28}{ours[name]:8.2f} {theirs:8.2f} {theirs / ours[name]:6.1f}")
        print("\nIn the default layout, three planes and 3D:")
        for source, task in ((case.parent, "next"), (DATA / "kits19", "memory")):
            for name, value in run(sys.executable, "viewer_kitsview.py", source, task).items():
                print(f"{name:28}{value:8.2f}")


if __name__ == "__main__":
    main(sys.argv[1])
