"""Many rows are ranked by a kernel, and few by NumPy. Both must give the same."""

import numpy as np
import pytest

from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.learners import find_learner


@pytest.mark.parametrize("count", [1, 3, 45])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_many_rows_are_predicted_as_a_few_are(count, classes):
    random = np.random.default_rng(count)
    known, new = (random.integers(4, size=(rows, 3)) / 3 for rows in (40, 5001))  # many ties
    y = random.integers(classes or 100, size=len(known))
    target = Target("classes", y, classes) if classes else Target("number", y / 7)
    model = find_learner("knn", target.kind).fit(known, target, {"neighbours": count}, 0)
    expected = np.concatenate([model.predict(few) for few in np.array_split(new, 10)])
    assert model.predict(new) == pytest.approx(expected)
    squared = ((new[:, None] - known) ** 2).sum(axis=2)
    assert model.from_distances(squared) == pytest.approx(expected)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 30), (1e-3, 0), (1e19, 0), (1e40, 0)])
def test_single_precision_never_picks_another_neighbour(scale, offset):
    random = np.random.default_rng(0)
    known = random.normal(size=(30, 20))
    known = np.vstack([known, known + 1e-7 * random.normal(size=known.shape)])  # twins
    known, new = (offset + scale * rows for rows in (known, random.normal(size=(3000, 20))))
    target = Target("number", random.normal(size=len(known)))
    for count in (1, 2):  # twins are parted, and kept together
        model = find_learner("knn", "number").fit(known, target, {"neighbours": count}, 0)
        expected = np.concatenate([model.predict(few) for few in np.array_split(new, 10)])
        assert model.predict(new) == pytest.approx(expected, abs=1e-12)
