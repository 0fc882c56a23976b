"""The features of texture matrices: a row for each page that is not empty."""

import math

import numpy as np

from kitsview.core.jit import kernel
from kitsview.imaging.radiomics.texture.matrices import Floats, Indices, Matrices

MAX_COARSENESS = 1e6

_NAMES = {
    "cm": "joint_max joint_avg joint_var joint_entr energy "
    "diff_avg diff_var diff_entr contrast dissimilarity "
    "inv_diff inv_diff_norm inv_diff_mom inv_diff_mom_norm inv_var "
    "sum_avg sum_var sum_entr clust_tend clust_shade clust_prom "
    "corr auto_corr info_corr1 info_corr2",
    "rlm": "sre lre lgre hgre srlge srhge lrlge lrhge "
    "glnu glnu_norm rlnu rlnu_norm r_perc gl_var rl_var rl_entr",
    "szm": "sze lze lgze hgze szlge szhge lzlge lzhge "
    "glnu glnu_norm zsnu zsnu_norm z_perc gl_var zs_var zs_entr",
    "dzm": "sde lde lgze hgze sdlge sdhge ldlge ldhge "
    "glnu glnu_norm zdnu zdnu_norm z_perc gl_var zd_var zd_entr",
    "ngl": "lde hde lgce hgce ldlge ldhge hdlge hdhge "
    "glnu glnu_norm dcnu dcnu_norm dc_perc gl_var dc_var dc_entr dc_energy",
    "ngt": "coarseness contrast busyness complexity strength",
}
STEMS = {family: [f"{family}_{name}" for name in _NAMES[family].split()] for family in _NAMES}
"""The columns of each family's rows. Four families have the same formulas under other names."""


def features(family: str, matrices: Matrices, voxels: Floats, level_count: int) -> Floats:
    """`voxels` is how many went into each page."""
    rows = np.empty((matrices.pages, len(STEMS[family])))
    entries = matrices.page, matrices.level, matrices.column, matrices.amount
    if family == "cm":
        count = _co_occurrences(*entries, level_count, np.zeros((3, 2 * level_count + 1)), rows)
    elif family == "ngt":
        count = _grey_tones(*entries, np.empty((3, level_count)), rows)
    else:
        margins = np.zeros(level_count + 1), np.zeros(matrices.column.max(initial=0) + 1)
        count = _emphases(*entries, voxels, *margins, rows)
    return rows[:count]


@kernel
def _page_end(page: Indices, amount: Floats, begin: int) -> tuple[int, float]:
    """And the page's total."""
    end, total = begin, 0.0
    while end < len(page) and page[end] == page[begin]:
        total += amount[end]
        end += 1
    return end, total


@kernel
def _summarise(p: Floats) -> tuple[float, float, float, float, float, float]:
    """Of a distribution over its indices: mean, central moments 2 to 4, entropy and uniformity.
    It is left empty for the next page."""
    mean = second = third = fourth = entropy = uniformity = total = 0.0
    first = 0
    while not p[first]:
        first += 1
    for k in range(first, len(p)):  # from the first, so that a single value has no spread
        mean += (k - first) * p[k]
        total += p[k]
    mean = first + mean / total
    for k in range(first, len(p)):
        if p[k]:
            share, off = p[k] / total, k - mean
            second += share * off * off
            third += share * off * off * off
            fourth += share * off * off * off * off
            entropy -= share * math.log2(share)
            uniformity += share * share
            p[k] = 0
    return mean, second, third, fourth, entropy, uniformity


@kernel
def _emphases(
    page: Indices,
    level: Indices,
    column: Indices,
    amount: Floats,
    voxels: Floats,
    by_level: Floats,
    by_column: Floats,
    rows: Floats,
) -> int:
    """For counts by grey level and by run length, zone size, zone distance or dependence."""
    count, end = 0, 0
    while end < len(page):
        begin = end
        end, total = _page_end(page, amount, begin)
        small = large = low = high = small_low = small_high = large_low = large_high = 0.0
        entropy = energy = 0.0
        for n in range(begin, end):
            p, i2, j2 = amount[n] / total, float(level[n]) ** 2, float(column[n]) ** 2
            small, large, low, high = small + p / j2, large + p * j2, low + p / i2, high + p * i2
            small_low, small_high = small_low + p / j2 / i2, small_high + p / j2 * i2
            large_low, large_high = large_low + p * j2 / i2, large_high + p * j2 * i2
            entropy -= p * math.log2(p)
            energy += p * p
            by_level[level[n]] += p
            by_column[column[n]] += p
        _, level_variance, _, _, _, of_levels = _summarise(by_level)
        _, variance, _, _, _, of_columns = _summarise(by_column)
        row = (
            small, large, low, high, small_low, small_high, large_low, large_high,
            of_levels * total, of_levels, of_columns * total, of_columns,
            total / voxels[page[begin]], level_variance, variance, entropy, energy,
        )  # fmt: skip
        for n in range(rows.shape[1]):
            rows[count, n] = row[n]
        count += 1
    return count


@kernel
def _co_occurrences(
    page: Indices,
    level: Indices,
    column: Indices,
    amount: Floats,
    level_count: int,
    margins: Floats,
    rows: Floats,
) -> int:
    """An entry off the diagonal stands for two of the symmetric matrix, each with half of it."""
    by_level, by_difference, by_sum = margins[0], margins[1], margins[2]
    count, end = 0, 0
    while end < len(page):
        begin = end
        end, total = _page_end(page, amount, begin)
        peak = entropy = energy = 0.0
        for n in range(begin, end):
            p, i, j = amount[n] / total, level[n], column[n]
            joint = p if i == j else p / 2
            peak = max(peak, joint)
            entropy -= p * math.log2(joint)
            energy += p * joint
            by_level[i] += p / 2
            by_level[j] += p / 2
            by_difference[i - j] += p
            by_sum[i + j] += p
        inverse = inverse_norm = moment = moment_norm = inverse_variance = 0.0
        for k in range(level_count):
            p, scaled = by_difference[k], k / level_count
            inverse, inverse_norm = inverse + p / (1 + k), inverse_norm + p / (1 + scaled)
            moment, moment_norm = moment + p / (1 + k * k), moment_norm + p / (1 + scaled * scaled)
            inverse_variance += p / (k * k) if k else 0.0
        mean, variance, _, _, level_entropy, _ = _summarise(by_level)
        difference, difference_variance, _, _, difference_entropy, _ = _summarise(by_difference)
        _, tendency, shade, prominence, sum_entropy, _ = _summarise(by_sum)
        contrast = difference_variance + difference * difference
        covariance = (tendency - contrast) / 4
        shared = 2 * level_entropy - entropy  # IBSI's HXY1 and HXY2 both equal 2·HX
        shared = shared if shared > 1e-13 else 0.0  # the root below would magnify rounding error
        row = (
            peak, mean, variance, entropy, energy,
            difference, difference_variance, difference_entropy, contrast, difference,
            inverse, inverse_norm, moment, moment_norm, inverse_variance,
            2 * mean, tendency, sum_entropy, tendency, shade, prominence,
            covariance / variance if variance else 1.0, covariance + mean * mean,
            -shared / level_entropy if shared else 0.0, math.sqrt(1 - math.exp(-2 * shared)),
        )  # fmt: skip
        for n in range(rows.shape[1]):
            rows[count, n] = row[n]
        count += 1
    return count


@kernel
def _grey_tones(
    page: Indices, level: Indices, column: Indices, amount: Floats, scratch: Floats, rows: Floats
) -> int:
    """Column 0 is IBSI's n, the voxels of a level, and column 1 is its s."""
    tones, counts, sums = scratch[0], scratch[1], scratch[2]
    count, end = 0, 0
    while end < len(page):
        begin = end
        end, _ = _page_end(page, amount, begin)
        present, voxels, total = 0, 0.0, 0.0
        for n in range(begin, end):
            if column[n] == 0:
                tones[present], counts[present], sums[present] = level[n], amount[n], 0.0
                voxels += amount[n]
                present += 1
            else:
                sums[present - 1] = amount[n]
                total += amount[n]
        weighted = spread = unevenness = complexity = strength = 0.0
        for a in range(present):
            weighted += counts[a] * sums[a] / voxels
            for b in range(present):
                apart, either = abs(tones[a] - tones[b]), counts[a] + counts[b]
                spread += counts[a] * counts[b] * apart * apart / voxels**2
                unevenness += abs(tones[a] * counts[a] - tones[b] * counts[b]) / voxels
                complexity += apart * (counts[a] * sums[a] + counts[b] * sums[b]) / either
                strength += either * apart * apart / voxels
        rows[count, 0] = 1 / max(weighted, 1 / MAX_COARSENESS)
        rows[count, 1] = spread / max(present * (present - 1), 1) * total / voxels
        rows[count, 2] = weighted / unevenness if unevenness else 0.0
        rows[count, 3] = complexity / voxels
        rows[count, 4] = strength / total if total else 0.0
        count += 1
    return count
