import numpy as np
import pytest
from scipy import linalg

from kitsview.imaging.segmentation import spectral
from kitsview.imaging.segmentation.block import Block
from kitsview.imaging.segmentation.clusters import Clusters, smoothed
from kitsview.imaging.volume import Volume


def whole(image):
    shape = np.array(image.array.shape)
    return Block.of(image, (0 * shape, shape), spectral.MOST_CELLS)


def test_the_modes_are_those_of_the_dense_normalised_laplacian():
    image = Volume(np.random.default_rng(0).normal(0, 10, (7, 6, 5)), np.diag([1, 1.2, 1.5, 1]))
    block = whole(image)
    graph = spectral.affinities(block, 1.2, 15).toarray()
    places = np.indices(block.values.shape).reshape(3, -1).T * block.spacing
    apart = np.linalg.norm(places[:, None] - places, axis=-1)
    steps = np.subtract.outer(block.values.ravel(), block.values.ravel())
    formula = np.exp(-(apart**2) / (2 * 1.2**2)) * np.exp(-(steps**2) / (2 * 15**2))
    assert graph[graph > 0] == pytest.approx(formula[graph > 0], abs=1e-3)
    degrees = np.diag(graph.sum(axis=1))
    exact = linalg.eigh(degrees - graph, degrees, subset_by_index=(0, 3))[1]
    modes = spectral.embedding(spectral.affinities(block, 1.2, 15), 4)
    assert np.abs(modes) == pytest.approx(np.abs(exact), abs=1e-4)


def test_a_graph_parts_two_bodies_of_one_value():
    values = np.random.default_rng(0).normal(0, 3, (30, 16, 16))
    values[3:11, 4:12, 4:12] += 100
    values[19:27, 4:12, 4:12] += 100
    clusters = Clusters.by_graph(smoothed(Volume(values, np.eye(4)), 0), 3, 15)
    (one, piece), (other, _) = (clusters.piece_at((i, 8, 8)) for i in (7, 23))
    assert piece.voxels == 8**3
    assert {one, other} == {1, 2}
