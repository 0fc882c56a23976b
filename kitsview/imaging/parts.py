"""A region's connected parts, and sums over them, computed on its runs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kitsview.core.jit import kernel
from kitsview.core.properties import cached_property
from kitsview.imaging.region import Region, Runs

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]
Places = NDArray[np.uint64]
"""Unsigned, so that a kernel need not test for an index from the end."""

_NO_EDGE = 1 << 62


@dataclass(frozen=True, eq=False)
class Parts:
    """A region that is not empty, with each run given to one of `count` parts."""

    region: Region
    of_run: Indices
    count: int

    @classmethod
    def connected(cls, region: Region) -> "Parts":
        """Voxels that share a face, an edge or a corner belong together."""
        of_run = np.arange(len(region.runs))
        return cls(region, of_run, _label_parts(region.runs, *_row_index(region), of_run))

    @classmethod
    def whole(cls, region: Region) -> "Parts":
        return cls(region, np.zeros(len(region.runs), np.int64), 1)

    def __getitem__(self, part: int) -> Region:
        return Region(self.region.grid, self.region.runs[self.of_run == part])

    def nearest(self, position: ArrayLike) -> int:
        """The part that comes closest to a point in RAS mm."""
        return int(self.of_run[self.region.nearest_run(position)[0]])

    def voxels_of(self, piece: Region) -> Indices:
        """How many voxels of a piece of the region lie in each part."""
        rows, columns, _ = self.region.grid.shape
        places = np.array([1, 0, rows, rows * columns])
        # Each of its runs lies within the last of the region's that starts no later.
        owners = np.searchsorted(self.region.runs @ places, piece.runs @ places, "right") - 1
        lengths = piece.runs[:, 1] - piece.runs[:, 0]
        return np.bincount(self.of_run[owners], lengths, self.count).astype(np.int64)

    @cached_property
    def _sums(self) -> tuple[Floats, Indices]:
        moments = np.zeros((self.count, 4, 4))
        boxes = np.zeros((self.count, 2, 3), np.int64)
        boxes[:, 0] = _NO_EDGE
        _sum_moments(self.region.runs, self.of_run, self.region.box[0], moments, boxes)
        return moments, boxes

    @cached_property
    def voxels(self) -> Indices:
        return self._sums[0][:, 3, 3].astype(np.int64)

    @property
    def box_sides(self) -> Indices:
        return self._sums[1][:, 1] - self._sums[1][:, 0]

    @cached_property
    def centroids(self) -> Floats:
        """In RAS millimetres."""
        mean = self._sums[0][:, 3, :3] / self.voxels[:, None]
        return self.region.grid.to_world(mean + self.region.box[0])

    @property
    def covariances(self) -> Floats:
        """Of the voxel centres, in square millimetres."""
        moments = self._sums[0] / self.voxels[:, None, None]
        in_voxels = moments[:, :3, :3] - moments[:, :3, 3:] * moments[:, 3:, :3]
        return self.region.grid.steps @ in_voxels @ self.region.grid.steps.T

    def slice_counts(self, axis: int) -> tuple[Indices, Indices]:
        """Voxels in each slice of each part's box, end to end, and where each part begins."""
        lengths = self.box_sides[:, axis]
        ends = lengths.cumsum()
        begins, steps = ends - lengths, np.zeros(ends[-1] + 1, np.int64)
        _step_slices(self.region.runs, self.of_run, axis, begins - self._sums[1][:, 0, axis], steps)
        return steps[:-1].cumsum(), begins

    def sum_over_blocks(self, by_code: Floats) -> Floats:
        """Sum a row of `by_code` for each 2×2×2 block that touches a part; see `cubes`."""
        totals = np.zeros((self.count, by_code.shape[1]))
        first, width = _row_index(self.region)
        edges, owners = np.empty((2, 2 * len(self.of_run) + len(first)), np.int64)
        _sweep_blocks(self.region.runs, first, width, self.of_run, by_code, edges, owners, totals)
        return totals


def _row_index(region: Region) -> tuple[Places, int]:
    """The first run of each row of the box, which has a margin of one row, and its width."""
    low, high = region.box
    width, depth = (high - low + 2)[1:].tolist()
    first = np.zeros(width * depth + 1, np.uint64)
    _index_rows(region.runs, low, width, first)
    return first, width


@kernel
def _index_rows(runs: Runs, low: Indices, width: int, first: Places) -> None:
    for n in range(len(runs)):
        first[np.uint64((runs[n, 3] - low[2] + 1) * width + runs[n, 2] - low[1] + 2)] = n + 1
    reached = np.uint64(0)
    for row in range(len(first)):
        first[row] = reached = max(reached, first[row])


@kernel
def _label_parts(runs: Runs, first: Places, width: int, parent: Indices) -> int:
    """Union-find over touching runs, by Rem's splicing. Leaves each run's part in `parent`."""
    one = np.uint64(1)
    for row in range(np.uint64(width + 1), np.uint64(len(first) - 1)):
        if first[row] == first[row + one]:
            continue
        for back in (1, width + 1, width, width - 1):
            earlier = row - np.uint64(back)
            a, b = first[row], first[earlier]
            while (a < first[row + one]) & (b < first[earlier + one]):
                touching = (runs[a, 0] <= runs[b, 1]) & (runs[b, 0] <= runs[a, 1])
                own, other = a, b if touching else a
                while parent[own] != parent[other]:
                    if parent[own] < parent[other]:
                        own, other = other, own
                    above = np.uint64(parent[own])
                    parent[own] = parent[other]
                    own = above
                ends_first = np.uint64(runs[a, 1] < runs[b, 1])
                a, b = a + ends_first, b + one - ends_first
    count = 0
    for run in range(len(runs)):  # a parent precedes its child, so it already holds its part
        if parent[run] == run:
            parent[run] = count
            count += 1
        else:
            parent[run] = parent[np.uint64(parent[run])]
    return count


@kernel
def _sum_moments(runs: Runs, part: Indices, low: Indices, moments: Floats, boxes: Indices) -> None:
    """Sum the outer product of (i, j, k, 1) with itself over the voxels, and find the boxes."""
    n, count = np.uint64(0), np.uint64(len(runs))
    while n < count:  # a stretch of runs with one part and one k at a time
        own, slab = part[n], runs[n, 3]
        ones = i = j = ii = ij = jj = 0.0
        start, stop, front, back = runs[n, 0], runs[n, 1], runs[n, 2], runs[n, 2]
        while n < count and part[n] == own and runs[n, 3] == slab:
            start, stop, back = min(start, runs[n, 0]), max(stop, runs[n, 1]), runs[n, 2]
            length, row = float(runs[n, 1] - runs[n, 0]), float(back - low[1])
            middle = (runs[n, 0] + runs[n, 1] - 1) / 2 - low[0]
            ones, i, j = ones + length, i + length * middle, j + length * row
            ii += length * middle * middle + (length * length - 1) * length / 12
            ij, jj = ij + length * middle * row, jj + length * row * row
            n += np.uint64(1)
        k = float(slab - low[2])
        sums = (
            ii, ij, i * k, i,
            ij, jj, j * k, j,
            i * k, j * k, ones * k * k, ones * k,
            i, j, ones * k, ones,
        )  # fmt: skip
        for cell in range(16):
            moments[own, cell >> 2, cell & 3] += sums[cell]
        lows, highs = (start, front, slab), (stop, back + 1, slab + 1)
        for axis in range(3):
            boxes[own, 0, axis] = min(boxes[own, 0, axis], lows[axis])
            boxes[own, 1, axis] = max(boxes[own, 1, axis], highs[axis])


@kernel
def _step_slices(runs: Runs, part: Indices, axis: int, offsets: Indices, steps: Indices) -> None:
    """Write the change in voxel count from one slice to the next."""
    for n in range(len(runs)):
        if axis == 0:
            begin, end, voxels = runs[n, 0], runs[n, 1], 1
        else:
            begin, end, voxels = runs[n, axis + 1], runs[n, axis + 1] + 1, runs[n, 1] - runs[n, 0]
        offset = offsets[np.uint64(part[n])]
        steps[np.uint64(offset + begin)] += voxels
        steps[np.uint64(offset + end)] -= voxels


@kernel
def _sweep_blocks(
    runs: Runs,
    first: Places,
    width: int,
    part: Indices,
    by_code: Floats,
    edges: Indices,
    owners: Indices,
    totals: Floats,
) -> None:
    """Walk the run edges of each 2×2 bundle of rows. Between two edges, all blocks are alike.

    Which row has the next edge is as good as random, so the walk has no branch.
    """
    one, two, four = np.uint64(1), np.uint64(2), np.uint64(4)
    for row in range(np.uint64(len(first) - 1)):  # each row's edges, and then one that never comes
        for n in range(first[row], first[row + one]):
            at = two * n + row
            edges[at], edges[at + one] = runs[n, 0], runs[n, 1]
            owners[at] = owners[at + one] = part[n]
        edges[two * first[row + one] + row] = _NO_EDGE
    for row in range(np.uint64(len(first) - width - 2)):
        above = row + np.uint64(width)
        if (first[row] == first[row + two]) & (first[above] == first[above + two]):
            continue
        a, b = two * first[row] + row, two * first[row + one] + row + one
        c, d = two * first[above] + above, two * first[above + one] + above + one
        column, last = np.uint64(0), 0
        while True:
            edge = min(min(edges[a], edges[b]), min(edges[c], edges[d]))
            if edge == _NO_EDGE:
                break
            at_a, at_b = np.uint64(edges[a] == edge), np.uint64(edges[b] == edge)
            at_c, at_d = np.uint64(edges[c] == edge), np.uint64(edges[d] == edge)
            # A block's voxels all touch one another, so any of these runs tells its part.
            owner = np.uint64(owners[max(max(a * at_a, b * at_b), max(c * at_c, d * at_d))])
            a, b, c, d = a + at_a, b + at_b, c + at_c, d + at_d
            before = column
            column ^= at_a + two * at_b + four * (at_c + two * at_d)
            for n in range(by_code.shape[1]):
                alike = (edge - last - 1) * by_code[before | before << four, n]
                totals[owner, n] += alike + by_code[before | column << four, n]
            last = edge
