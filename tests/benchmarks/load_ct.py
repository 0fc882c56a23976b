"""Load a 600×512×512 .nii.gz CT, tiled from a real crop, beside SimpleITK."""

import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk

import kitsview
from tests.benchmarks.timing import DATA, best_of

PEAK_GROWTH = """
import sys, kitsview, nibabel
def peak():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line)
read, before = kitsview.read_volume, peak()
volume = read(sys.argv[1])
print((peak() - before) * 1024 / volume.array.nbytes)
"""


def main():
    crop = nib.load(DATA / "kits_ct/crop/case_00001/imaging.nii.gz")
    tiled = np.tile(np.asarray(crop.dataobj), (3, 4, 2))[:600, :512, :512]
    with tempfile.TemporaryDirectory() as folder:
        for dtype in ("int16", "float32"):
            path = Path(folder, f"{dtype}.nii.gz")
            nib.save(nib.Nifti1Image(tiled.astype(dtype), crop.affine), path)
            ours, volume = best_of(3, lambda path=path: kitsview.read_volume(path))
            assert np.array_equal(volume.array, tiled)
            peer, _ = best_of(3, lambda path=path: sitk.ReadImage(path))
            growth = float(subprocess.check_output([sys.executable, "-c", PEAK_GROWTH, path]))
            print(
                f"{dtype:8} {ours:.2f} s, SimpleITK {peer:.2f} s, ratio {peer / ours:.1f}; "
                f"peak memory grows by {growth:.2f} of the array"
            )


if __name__ == "__main__":
    main()
