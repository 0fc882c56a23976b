"""Times loading a 600-slice 512 × 512 CT series, against SimpleITK in the same run.

Run `python tests/benchmarks/dicom_load.py`. The series is built from the real slices in
KITSVIEW_TEST_DATA. Each side finds and sorts the files itself, from a warm disk cache.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk

from kitsview.imaging.formats import read_volume

SOURCES = {"uncompressed": "kits_ct/dicom/case_00000", "jpeg2000": "formats/dicom_jpeg2000/series"}
SCRIPTS = {
    "kitsview": "import sys, kitsview; kitsview.read_volume(sys.argv[1])",
    "SimpleITK": "import sys, SimpleITK as s;"
    "s.ReadImage(s.ImageSeriesReader.GetGDCMSeriesFileNames(sys.argv[1]))",
}


def build_series(source, folder, slices):
    originals = [pydicom.dcmread(file) for file in sorted(source.iterdir())]
    for n in range(slices):
        dataset = originals[n % len(originals)]
        dataset.ImagePositionPatient[2] = -0.5 * n
        dataset.InstanceNumber = n + 1
        dataset.SeriesInstanceUID = "2.25.1"
        dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = f"2.25.1.{n + 1}"
        dataset.save_as(folder / f"{n:04}.dcm")


def with_itk(folder):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def compare(title, jobs, rounds):
    seconds = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - start)
    ours, theirs = map(statistics.median, seconds.values())
    print(f"{title}: kitsview {ours:.2f} s, SimpleITK {theirs:.2f} s, ratio {theirs / ours:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=SOURCES, default="uncompressed")
    parser.add_argument("--slices", type=int, default=600)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    shared = Path(os.environ.get("KITSVIEW_TEST_DATA", Path(__file__).parents[3] / "shared"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build_series(shared / "data" / SOURCES[options.kind], folder, options.slices)
        if not np.array_equal(
            read_volume(folder).array.T, sitk.GetArrayFromImage(with_itk(folder))
        ):
            sys.exit("The two programs read different voxels.")
        loads = {"kitsview": lambda: read_volume(folder), "SimpleITK": lambda: with_itk(folder)}
        compare("Loading", loads, options.rounds)
        processes = {
            who: lambda script=script: subprocess.check_call([sys.executable, "-c", script, name])
            for who, script in SCRIPTS.items()
        }
        compare("Whole process", processes, options.rounds)


if __name__ == "__main__":
    main()
