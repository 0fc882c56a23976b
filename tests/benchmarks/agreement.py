"""Dice, Hausdorff, HD95 and ASSD through `kitsview.compare`, beside mikan-rs and a KD-tree.

All three get the same cropped arrays. Usage: [FIRST CASE [STEP]] picks the KiTS19 cases.
"""

import sys

import numpy as np
import pandas as pd
import pytest
from mikan import ArrayEvaluator
from scipy import ndimage
from scipy.spatial import KDTree

import kitsview
from kitsview.imaging.formats import read_mask
from kitsview.imaging.perturbation import Perturbation
from kitsview.imaging.region import enclosing_box
from tests.benchmarks.timing import DATA, SHARED, best_of

METRICS = ["dice", "hausdorff_mm", "hd95_mm", "assd_mm"]
CHANGES = {
    "nearby": [Perturbation(dilate=2), Perturbation(shift=(1, -2, 3)), Perturbation(noise=3)],
    "far apart": [Perturbation(shift=(30, 25, 0))],
}


def ours(first, second, spacing):
    return kitsview.compare(first, second, spacing=spacing, metrics=METRICS).tables["agreement"]


def kd_tree(first, second, spacing):
    masks = first.view(bool), second.view(bool)
    one, other = (np.argwhere(mask & ~ndimage.binary_erosion(mask)) * spacing for mask in masks)
    there, back = (
        KDTree(points, balanced_tree=False).query(queries, workers=-1)[0]
        for points, queries in ((other, one), (one, other))
    )
    dice = 2 * np.count_nonzero(masks[0] & masks[1]) / sum(map(np.count_nonzero, masks))
    both = np.concatenate([there, back])
    return [dice, both.max(), max(np.percentile(there, 95), np.percentile(back, 95)), both.mean()]


def mikan(first, second, spacing):
    return (
        ArrayEvaluator(first, second, spacing[::-1])
        .labels(1)
        .metrics(["dice", "hd", "hd95", "assd"])
    )


def pairs(first_case, step):
    for row in pd.read_csv(SHARED / "reference/agreement.csv").itertuples():
        yield "nearby", "annotators", *(read_mask(DATA / name).region(1) for name in row[1:3])
    for path in sorted(DATA.glob("kits19/*/segmentation.nii.gz"))[first_case::step]:
        for label, region in read_mask(path).regions.items():
            for distance, changes in CHANGES.items():
                for change in changes:
                    yield distance, ("kidney", "tumour")[label - 1], region, change.apply(region)[0]


def main(first_case=7, step=26):
    rows = []
    for distance, kind, *regions in pairs(first_case, step):
        low, high = enclosing_box(*regions)
        arrays = [np.zeros(high - low + 2, np.uint8) for _ in regions]
        for region, array in zip(regions, arrays, strict=True):
            region.paint(array, 1, low - 1)
        arguments = (*arrays, regions[0].grid.spacing)
        timed = {
            f.__name__: best_of(2, lambda f=f, a=arguments: f(*a)) for f in (ours, kd_tree, mikan)
        }
        assert timed["ours"][1].loc[0, METRICS].tolist() == pytest.approx(timed["kd_tree"][1])
        rows.append(
            {"distance": distance, "kind": kind} | {n: 1000 * t for n, (t, _) in timed.items()}
        )
    table = pd.DataFrame(rows)
    table["better_peer"] = table[["kd_tree", "mikan"]].min(axis=1)
    table["ratio"] = table["better_peer"] / table["ours"]
    for keys in (["distance", "kind"], ["distance"]):
        groups = table.groupby(keys)
        means = groups.mean(numeric_only=True).rename(columns={"ratio": "mean_ratio"})
        means["ratio_of_means"] = means["better_peer"] / means["ours"]
        print(
            means.assign(worst_ratio=groups["ratio"].min(), pairs=groups.size())
            .round(1)
            .to_string()
        )
    print("Times are mean milliseconds.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
