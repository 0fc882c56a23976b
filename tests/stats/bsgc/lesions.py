"""Round lesions of smooth noise, in whole HU, which are NaN outside."""

import numpy as np
from scipy.ndimage import gaussian_filter


def lesions(classes, rng, effect=1.0, radii=(6, 14)):
    made = []
    for own in classes:
        radius = rng.integers(*radii)
        rows, columns = np.ogrid[-radius : radius + 1, -radius : radius + 1]
        noise = gaussian_filter(rng.standard_normal((2 * radius + 1,) * 2), 0.8)
        level, spread = rng.normal(60 + 15 * effect * own, 15), 60 * rng.lognormal(0, 0.25)
        pixels = np.rint(level + (1 + 0.3 * effect * own) * spread * noise)
        made.append(np.where(rows**2 + columns**2 <= radius**2, pixels, np.nan))
    return made
