"""The default U-Net on the demo cohort: its time, and its Dice for each label on held-out patients.

python -m tests.benchmarks.unet [SEED] [CHECKPOINT]
"""

import sys
import time

import numpy as np

import kitsview

TARGETS = {"kidney": 0.9, "tumor": 0.75}
MOST_SECONDS = 600


def dice(reference, test, label):
    a, b = (mask.to_volume().array == label for mask in (reference, test))
    return 2 * (a & b).sum() / (a.sum() + b.sum()) if a.any() else np.nan


def main(seed=0, checkpoint=None):
    demo = kitsview.open_cohort("demo")
    wall, processor = time.perf_counter(), time.process_time()
    result = kitsview.run("unet", demo, seed=seed, save_checkpoint=checkpoint)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    print(result.summary, result.provenance["network"]["training"], sep="\n")
    print(f"{wall:.0f} s (target {MOST_SECONDS}), and {processor:.0f} s of processor time")
    pairs = [(demo[case].read_mask(), mask) for case, mask in result.artefacts["masks"].items()]
    for value, label in pairs[0][1].labels.labels.items():
        scores = np.array([dice(*pair, value) for pair in pairs])
        print(
            f"{label.title}: mean Dice {np.nanmean(scores):.3f}, lowest {np.nanmin(scores):.3f}, "
            f"in {np.isfinite(scores).sum()} cases (target {TARGETS.get(label.name, 'none')})"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
