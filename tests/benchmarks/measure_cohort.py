"""Measure all 210 KiTS19 masks, whole process, beside SimpleITK on the same cores."""

import os
import sys
import tempfile

import kitsview
from tests.benchmarks.timing import DATA, best_of, run_process

# One case per core is SimpleITK's quickest arrangement; its own threads take twice as long.
PEER = """
import os, pathlib, sys
from concurrent.futures import ThreadPoolExecutor
import SimpleITK as sitk

def measure(path):
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.Execute(sitk.ReadImage(str(path)))
    return [shapes.GetPhysicalSize(label) for label in shapes.GetLabels()]

sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
paths = sorted(pathlib.Path(sys.argv[1]).glob("*/segmentation.nii.gz"))
print(list(ThreadPoolExecutor(len(os.sched_getaffinity(0))).map(measure, paths)))
"""


def main():
    folder = str(DATA / "kits19")
    command = (sys.executable, "-m", "kitsview", "measure", folder, "--json")
    run_process(sys.executable, "-m", "kitsview", "warm-up")
    ours, our_memory = min(run_process(*command) for _ in range(3))
    peer, peer_memory = min(run_process(sys.executable, "-c", PEER, folder) for _ in range(2))
    print(f"kitsview  {ours:6.2f} s {our_memory:6.0f} MB")
    print(f"SimpleITK {peer:6.2f} s {peer_memory:6.0f} MB   ratio {peer / ours:.1f}")
    with tempfile.TemporaryDirectory() as cache:
        again, _ = min(run_process(*command, cache=cache) for _ in range(4))
        print(f"again, whole process: {again:.2f} s, {ours / again:.1f} times faster than at first")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["KITSVIEW_CACHE"] = cache
        open_cohort = kitsview.open_cohort
        first, again = (best_of(1, lambda: open_cohort(folder).table)[0] for _ in range(2))
        print(f"open_cohort().table: {first:.2f} s, then {again:.2f} s, ratio {first / again:.0f}")


if __name__ == "__main__":
    main()
