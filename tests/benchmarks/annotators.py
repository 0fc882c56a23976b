"""Fits the default random contour error to the KiTS23 tumours that were outlined three times.

Simulated readers displace each tumour's two-of-three vote. Their size, correlation length and
whole-surface share are chosen so that pairs of them differ as pairs of real annotators do. Both
kinds of pair are measured alike, on the same voxels, so the 5 mm slices bias neither.
"""

import itertools

import numpy as np
import pandas as pd
from scipy import optimize

from kitsview.imaging.agreement import Agreement
from kitsview.imaging.editing.edges import from_array, to_array
from kitsview.imaging.formats import read_mask
from kitsview.imaging.perturbing import disagreement
from kitsview.imaging.perturbing.contour import Contour
from kitsview.imaging.region import enclosing_box
from tests.benchmarks.timing import DATA

LAGS_MM = (2.5, 5, 10, 20)
FITTED = ["mean_mm", "net_mm", *(f"alike_{lag}_mm" for lag in LAGS_MM)]
READERS = 60


def tumours():
    """By case: the vote, and the three annotations."""
    found = {}
    for case in sorted(DATA.glob("kits23/case_*")):
        drawn = [read_mask(p).region(1) for p in sorted(case.glob("instances/tumor_instance-1_*"))]
        box = enclosing_box(*drawn)
        votes = np.sum([to_array(region, *box) for region in drawn], axis=0)
        found[case.name] = Contour(from_array(drawn[0].grid, votes >= 2, box[0])), drawn
    return found


def differences(vote, pairs):
    """The volume in dispute and the net volume, both over the area, and the autocorrelation."""
    grid, rows = vote.region.grid, []
    layer = vote.moved(0.5).voxels - vote.moved(-0.5).voxels
    for pair in pairs:
        box = enclosing_box(*pair)
        signed = to_array(pair[0], *box).astype(np.int8) - to_array(pair[1], *box)
        disputed, alike = np.count_nonzero(signed), []
        for lag in LAGS_MM:
            products = []
            for axis, size in enumerate(grid.spacing):
                if size <= lag:
                    lined, steps = np.moveaxis(signed, axis, 0), round(lag / size)
                    products.append((lined[steps:] * lined[:-steps]).sum())
            alike.append(np.mean(products) / disputed)
        rows.append([disputed / layer, abs(signed.sum()) / layer, *alike])
    return np.mean(rows, axis=0)


def simulated_pairs(vote, size, length, share):
    readers = [vote.moved(0, size, seed, length, share) for seed in range(READERS)]
    return list(zip(readers, readers[1:] + readers[:1], strict=True))


def fit(cases):
    real = np.mean([differences(v, itertools.combinations(drawn, 2)) for v, drawn in cases], axis=0)
    scale = np.array([real[0], real[1], *[1] * len(LAGS_MM)])

    def misfit(values):
        found = [differences(vote, simulated_pairs(vote, *values)) for vote, _ in cases]
        return (np.mean(found, axis=0) - real) / scale

    return optimize.least_squares(
        misfit,
        (0.7, 8, 0.2),
        bounds=((0.1, 2, 0), (3, 50, 1)),
        diff_step=0.05,
        x_scale=(1, 10, 1),
        xtol=0.005,
    ).x


def describe(vote, pairs):
    scores = [Agreement(*pair) for pair in pairs]
    unfitted = {
        name: np.mean([abs(getattr(score, name)) for score in scores])
        for name in ("dice", "surface_dice", "assd_mm", "hd95_mm", "volume_change_percent")
    }
    return dict(zip(FITTED, differences(vote, pairs), strict=True)) | unfitted


def main():
    cases = tumours()
    names = ["size_mm", "correlation_mm", "whole_share"]
    fits = {"all": fit(list(cases.values()))}
    for left_out in cases:
        fits[f"without {left_out}"] = fit([v for case, v in cases.items() if case != left_out])
    fits["default"] = disagreement.RANDOM_MM, disagreement.CORRELATION_MM, disagreement.WHOLE_SHARE
    print(pd.DataFrame(fits, index=names).T.round(2))
    rows = {}
    for case, (vote, drawn) in cases.items():
        rows["annotators", case] = describe(vote, list(itertools.combinations(drawn, 2)))
        rows["default", case] = describe(vote, simulated_pairs(vote, *fits["default"]))
    table = pd.DataFrame(rows).T
    print(table.sort_index().round(3).to_string())
    print(table.groupby(level=0).mean().round(3).to_string())


if __name__ == "__main__":
    main()
