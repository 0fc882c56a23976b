"""How each row's prediction follows one input, or two, while the others stay as they are."""

from collections.abc import Sequence

import numpy as np

from kitsview.stats.explanation.forms import Score, along_last
from kitsview.stats.explanation.mixing import Route


def grid_of(values: np.ndarray, points: int) -> np.ndarray:
    """Even steps of percentile, from the 1st to the 99th; or the values, if they are few."""
    known = values[~np.isnan(values)]
    if len(distinct := np.unique(known)) <= points:
        return distinct
    return np.unique(np.quantile(known, np.linspace(0.01, 0.99, points)))


def altered(x: np.ndarray, inputs: Sequence[int], values: np.ndarray) -> np.ndarray:
    """Rows × settings × inputs. `values` is settings × the given inputs."""
    copies = np.repeat(x[:, None], len(values), axis=1)
    copies[..., inputs] = values
    return copies


def expectations(
    routes: Sequence[Route], x: np.ndarray, inputs: Sequence[int], values: np.ndarray, score: Score
) -> np.ndarray:
    """Rows × settings, averaged over the repeats. Their mean is the partial dependence."""
    totals, repeats = np.zeros((len(x), len(values))), np.zeros((len(x), 1))
    donors, groups = altered(x[:1], inputs, values)[0], np.full(x.shape[1], -1)
    groups[list(inputs)] = 0
    for route in routes:
        pipeline, own = route.mixer.pipeline, x[route.rows]
        if any(part.preparation.harmonisation for part in pipeline.parts):
            outputs = along_last(pipeline.predict, altered(own, inputs, values))  # in its own batch
        else:
            picks = np.broadcast_to(np.arange(len(values)), (len(own), len(values)))
            outputs = route.mixer.swap(own, donors, picks, groups, 1)[:, :, 0]
        totals[route.rows] += len(route.repeats) * score(outputs)
        repeats[route.rows] += len(route.repeats)
    return totals / repeats
