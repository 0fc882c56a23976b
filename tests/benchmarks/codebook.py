"""Five centres for every voxel of a real CT, against scikit-learn's k-means at its defaults.

Each scan is also given fractions, as a resampled one has. Times are CPU seconds on one thread.
"""

import time

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

import kitsview
from kitsview.stats.codebook import Histogram, fit_centres, nearest
from tests.benchmarks.timing import DATA

CENTRES = 5


def timed(function, array):
    start = time.process_time()
    centres = np.sort(function(array)).astype(float)
    seconds, flat = time.process_time() - start, array.ravel("K")
    return seconds, ((flat - centres[nearest(flat, centres)]) ** 2).sum()


def ours(array):
    return fit_centres(Histogram.of(array), CENTRES)


def theirs(array):
    column = array.reshape(-1, 1, order="A").astype(np.float32)
    return KMeans(CENTRES, random_state=0).fit(column).cluster_centers_.ravel()


def main():
    for dtype in (np.int16, np.float32):  # loads the kernels
        ours(np.arange(2**21).astype(dtype))
    for name in ("5mm/case_00000", "crop/case_00000", "crop/case_00001"):
        stored = kitsview.read_volume(DATA / "kits_ct" / name / "imaging.nii.gz").array
        fractions = np.random.default_rng(0).random(stored.shape, np.float32) - 0.5 + stored
        for array in (stored, fractions):
            (own, least), (peer, wcss) = timed(ours, array), timed(theirs, array)
            print(
                f"{name}, {array.size:,} of {array.dtype}: {own:.3f} s against {peer:.2f} s, "
                f"{peer / own:.0f} times; their WCSS is {wcss / least:.6f} times ours"
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
