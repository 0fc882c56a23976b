"""Dice from simulated strokes and from clusters, and speed against scikit-image and scikit-learn.

The walker's settings were chosen on the demo's first 24 patients, so later ones are scored here.
"""

import warnings
from dataclasses import replace

import numpy as np
from scipy import ndimage, sparse
from skimage.segmentation import random_walker
from sklearn.cluster import KMeans, spectral_clustering
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import kitsview
from kitsview.analyses.imaging._segmented import by_intensity
from kitsview.imaging.agreement import Agreement
from kitsview.imaging.editing.drawing import box_around
from kitsview.imaging.parts import Parts
from kitsview.imaging.segmentation import seeded, spectral
from kitsview.imaging.segmentation.block import Block
from kitsview.imaging.segmentation.clusters import Clusters, smoothed
from tests.benchmarks.timing import DATA, cpu_seconds
from tests.imaging.segmentation.simulated import AXIAL, CORONAL, simulated_strokes

METHODS = ("k-means", "mixture", "spectral")


def lesions_of(case):
    parts = Parts.connected(case.read_mask().region(2))
    return [parts[number] for number in np.argsort(-parts.voxels)]


def seeded_block(image, strokes):
    """Our walker's own cells and seeds, for a peer to work on."""
    (ball,) = seeded.lesion_balls(strokes.inside, strokes.outside)
    box = box_around(image.grid, ball.centre[None], ball.radius_mm + max(image.spacing))
    block = Block.of(image, box, seeded.MOST_CELLS)
    inside = block.cells_of(strokes.inside)
    outside = block.cells_of(strokes.outside) | block.beyond(ball.centre, ball.radius_mm)
    return block, inside, outside & ~inside


def peer_walker(image, strokes):
    block, inside, outside = seeded_block(image, strokes)
    labels = random_walker(block.smoothed(0.75), inside + 2 * outside, spacing=block.spacing)
    return block.region_above(labels == 1, 0.5)


def blind(image, strokes):
    """What the strokes give with no image: each cell goes to the nearer kind."""
    block, *seeds = seeded_block(image, strokes)
    inner, outer = (ndimage.distance_transform_edt(~own, block.spacing) for own in seeds)
    return block.region_above(outer - inner, 0)


def dice_of(image, lesion, seeds):
    """Two planes, one plane, scikit-image on two, and no image on two."""
    both, one = (AXIAL, CORONAL), (AXIAL,)
    grow = seeded.grow_from_strokes
    return [
        np.mean(
            [
                Agreement(lesion, way(image, simulated_strokes(lesion, planes, n))).dice
                for n in seeds
            ]
        )
        for way, planes in ((grow, both), (grow, one), (peer_walker, both), (blind, both))
    ]


def cluster_dice(cohort, case):
    runs = (kitsview.run("segment", cohort, case=case.id, method=method) for method in METHODS)
    return [result.tables["agreement"]["dice"][0] for result in runs]


def speeds(cohort, case):
    image, strokes = case.read_image(), simulated_strokes(lesions_of(case)[0])
    box = smoothed(kitsview.run("segment", cohort, case=case.id).artefacts["site"].image, 1)
    values, shape = box.array.reshape(-1, 1), np.array(box.array.shape)
    block = Block.of(box, (0 * shape, shape), spectral.MOST_CELLS)
    graph = spectral.affinities(block, block.spacing.prod() ** (1 / 3), 15)
    graph = sparse.csr_matrix((graph.data, graph.indices.astype("i4"), graph.indptr.astype("i4")))
    jobs = {
        "random walker": (
            lambda: seeded.grow_from_strokes(image, strokes),
            lambda: peer_walker(image, strokes),
        ),
        "k-means": (
            lambda: by_intensity(box, 4, mixed=False),
            lambda: KMeans(4, random_state=0).fit_predict(values),
        ),
        "mixture": (
            lambda: by_intensity(box, 4, mixed=True),
            lambda: GaussianMixture(4, random_state=0).fit_predict(values),
        ),
        "spectral": (
            lambda: Clusters.by_graph(box, 16, 15),
            lambda: spectral_clustering(graph, n_clusters=16, assign_labels="cluster_qr"),
        ),
    }
    for name, (ours, peer) in jobs.items():
        own, other = cpu_seconds(ours, 3), cpu_seconds(peer, 2)
        print(f"{name}: {own:.3f} s of CPU against {other:.3f} s, {other / own:.1f} times")


def main():
    real = kitsview.open_cohort(DATA / "kits_ct" / "crop")
    speeds(real, real["case_00000"])
    print("Dice: two planes, one plane, scikit-image, no image |", ", ".join(METHODS))
    for case in real:
        image = case.read_image()
        for rank, lesion in enumerate(lesions_of(case)):
            size = lesion.voxels * lesion.grid.voxel_volume / 1000
            clusters = [] if rank else cluster_dice(real, case)
            scores = np.round(dice_of(image, lesion, range(3)), 2)
            print(f"{case.id}, {size:.1f} cm³:", *scores, "|", *np.round(clusters, 2))
    demo, rows = kitsview.open_cohort("demo"), []
    for seed, case in enumerate(list(demo)[24:44]):
        image = case.read_image()
        one = replace(demo, cases={case.id: replace(case, images={"CT": image})})
        rows.append([*dice_of(image, lesions_of(case)[0], [seed]), *cluster_dice(one, case)])
    print(
        "20 demo patients, mean:", *np.mean(rows, 0).round(2), "lowest:", *np.min(rows, 0).round(2)
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The probability range")
    with threadpool_limits(1):
        main()
