"""The features of texture matrices. Each gives one value for every page that is not empty."""

import numpy as np

from kitsview.imaging.radiomics.texture.matrices import Floats, Matrices

Values = dict[str, Floats]

MAX_COARSENESS = 1e6

_EMPHASIS_NAMES = {
    "rlm": "sre lre lgre hgre srlge srhge lrlge lrhge rlnu rlnu_norm r_perc rl_var rl_entr",
    "szm": "sze lze lgze hgze szlge szhge lzlge lzhge zsnu zsnu_norm z_perc zs_var zs_entr",
    "dzm": "sde lde lgze hgze sdlge sdhge ldlge ldhge zdnu zdnu_norm z_perc zd_var zd_entr",
    "ngl": "lde hde lgce hgce ldlge ldhge hdlge hdhge dcnu dcnu_norm dc_perc dc_var dc_entr",
}
"""What four families call the same formulas, in the order of `emphasis_features`."""


def emphasis_features(family: str, matrices: Matrices, voxels: Floats) -> Values:
    """For a matrix of counts by grey level and by run length, zone size, distance or dependence."""
    total = matrices.reduce(matrices.amount)
    p = matrices.amount / matrices.spread(total)
    i, j = matrices.level.astype(float), matrices.column.astype(float)
    high, large = i * i, j * j
    small_p, large_p = p / large, p * large
    terms = [small_p, large_p, p / high, p * high]
    terms += [small_p / high, small_p * high, large_p / high, large_p * high]
    *emphases, mean_i, mean_j, entropy, energy = matrices.reduce(
        np.array([*terms, p * i, p * j, _information(p), p * p])
    )
    level_variance = matrices.reduce(p * (i - matrices.spread(mean_i)) ** 2)
    variance = matrices.reduce(p * (j - matrices.spread(mean_j)) ** 2)
    by_level = np.square(matrices.margin(matrices.level, p)).sum(axis=1)
    by_column = np.square(matrices.margin(matrices.column, p)).sum(axis=1)
    own = (*emphases, by_column * total, by_column, total / voxels, variance, entropy)
    values = dict(zip(_EMPHASIS_NAMES[family].split(), own, strict=True))
    values |= {"glnu": by_level * total, "glnu_norm": by_level, "gl_var": level_variance}
    return values | {"dc_energy": energy} if family == "ngl" else values


def co_occurrence_features(matrices: Matrices, level_count: int) -> Values:
    """An entry off the diagonal stands for two of the symmetric matrix, each with half of it."""
    p = matrices.amount / matrices.spread(matrices.reduce(matrices.amount))
    i, j = matrices.level, matrices.column
    joint = np.where(i == j, p, p / 2)
    entropy, energy = matrices.reduce(np.array([-p * np.log2(joint), p * joint]))
    by_difference, by_sum = matrices.margin(i - j, p), matrices.margin(i + j, p)
    by_level = matrices.margin(i, p / 2)
    lower = matrices.margin(j, p / 2)
    by_level[:, : lower.shape[1]] += lower

    k = np.arange(by_difference.shape[1], dtype=float)
    scaled = k / level_count
    inverses = 1 / (1 + np.array([k, scaled, k * k, scaled * scaled]))
    inverse, inverse_norm, moment, moment_norm = inverses @ by_difference.T
    difference, contrast = by_difference @ k, by_difference @ (k * k)
    sums = np.arange(by_sum.shape[1], dtype=float)
    mean = by_sum @ sums / 2
    deviation = sums - 2 * mean[:, None]
    squares = by_sum * deviation * deviation
    tendency = squares.sum(axis=1)
    variance, covariance = (tendency + contrast) / 4, (tendency - contrast) / 4
    level_entropy = _information(by_level).sum(axis=1)
    shared = np.maximum(2 * level_entropy - entropy, 0)  # IBSI's HXY1 and HXY2 are both 2·HX
    return {
        "joint_max": matrices.reduce(joint, np.maximum),
        "joint_avg": mean,
        "joint_var": variance,
        "joint_entr": entropy,
        "diff_avg": difference,
        "diff_var": (by_difference * (k - difference[:, None]) ** 2).sum(axis=1),
        "diff_entr": _information(by_difference).sum(axis=1),
        "sum_avg": 2 * mean,
        "sum_var": tendency,
        "sum_entr": _information(by_sum).sum(axis=1),
        "energy": energy,
        "contrast": contrast,
        "dissimilarity": difference,
        "inv_diff": inverse,
        "inv_diff_norm": inverse_norm,
        "inv_diff_mom": moment,
        "inv_diff_mom_norm": moment_norm,
        "inv_var": by_difference[:, 1:] @ k[1:] ** -2,
        "corr": _ratio(covariance, variance, 1),
        "auto_corr": covariance + mean * mean,
        "clust_tend": tendency,
        "clust_shade": (squares * deviation).sum(axis=1),
        "clust_prom": (squares * deviation * deviation).sum(axis=1),
        "info_corr1": _ratio(-shared, level_entropy, 0),
        "info_corr2": np.sqrt(-np.expm1(-2 * shared)),
    }


def grey_tone_features(matrices: Matrices) -> Values:
    counts, sums = (
        matrices.margin(matrices.level, matrices.amount * (matrices.column == column))
        for column in (0, 1)
    )
    names = ("coarseness", "contrast", "busyness", "complexity", "strength")
    pages = [_grey_tones(n, s) for n, s in zip(counts, sums, strict=True)]
    return dict(zip(names, np.array(pages).T, strict=True))


def _grey_tones(counts: Floats, sums: Floats) -> tuple[float, ...]:
    i = counts.nonzero()[0]
    voxels = counts.sum()
    p, s = counts[i] / voxels, sums[i]
    weighted, total = p @ s, s.sum()
    coarseness = 1 / max(weighted, 1 / MAX_COARSENESS)
    if len(i) == 1:
        return coarseness, 0, 0, 0, 0
    apart, either = np.abs(i[:, None] - i), p[:, None] + p
    squares = apart * apart @ p
    moments = i * counts[i]
    unevenness = np.abs(moments[:, None] - moments).sum() / voxels
    return (
        coarseness,
        p @ squares / (len(i) * (len(i) - 1)) * total / voxels,
        weighted / unevenness if unevenness else 0,
        2 * (p * s) @ (apart / either).sum(axis=1) / voxels,
        2 * squares.sum() / total if total else 0,
    )


def _information(p: Floats) -> Floats:
    return 0 - p * np.log2(np.maximum(p, 1e-300))


def _ratio(above: Floats, below: Floats, if_zero: float) -> Floats:
    return np.divide(above, below, out=np.full(len(above), float(if_zero)), where=below > 0)
