"""The smallest box and ellipsoid around a convex hull. IBSI defines both, but gives no values."""

import numpy as np

from kitsview.core.jit import kernel
from kitsview.imaging.radiomics.shape.hull import Floats, Hull, Indices

_FINE_TOLERANCE, _COARSE_TOLERANCE, _FINE_VISITS = 1e-8, 3e-4, 250_000
"""Around a near-perfect ellipsoid every point almost touches, and the fine one is out of reach."""
_MAX_ELLIPSOID_STEPS = 100_000
_MAX_BOX_TURNS = 6
_TIE = 1e-8
_EDGE_ON = 1e-6  # mm² of a face that show along an axis
_FIRST_WEIGHTS = ((0.151, 0.157), (0.163, 0.169), (0.177, 0.183))
_ASKEW = np.array([[0.8147, 0.1269, 0.5658], [-0.2785, 0.9134, 0.0975], [0.3171, -0.1576, 0.9572]])
"""Directions in which no two points of a lattice are equally far."""


def smallest_box(hull: Hull, first_axes: Floats) -> Floats:
    """The sides of the best box found by turning it about one axis after another."""
    sides = np.empty(3)
    scratch = np.empty((5, 3 * len(hull.corners)))
    _turn_box(hull.points, hull.corners, hull.across, hull.area_vectors, first_axes, scratch, sides)
    return sides


def smallest_ellipsoid(points: Floats) -> Floats:
    """Its semi-axes, from the weights of the points that touch it (Todd and Yildirim, 2007)."""
    weights, rest = np.zeros(len(points)), points
    # Three independent chords give a start that is not flat, and uneven weights one with no ties.
    for direction, (first, second) in zip(_ASKEW, _FIRST_WEIGHTS, strict=True):
        along = rest @ direction
        a, b = along.argmax(), along.argmin()
        weights[a] += first
        weights[b] += second
        chord = rest[a] - rest[b]
        rest = rest - (rest @ chord)[:, None] * (chord / (chord @ chord))
    lifted = np.ones((6, len(points)))
    lifted[:3], lifted[5] = points.T, weights
    inverse = np.linalg.inv(lifted[:4] * weights @ lifted[:4].T).astype(np.float64)
    lifted[4] = (inverse @ lifted[:4] * lifted[:4]).sum(axis=0)
    farthest = _reweigh(lifted, inverse, np.empty(4))
    return np.sqrt((farthest - 1) / np.linalg.eigvalsh(inverse[:3, :3]))


@kernel
def _reweigh(lifted: Floats, inverse: Floats, pull: Floats) -> float:
    """Move weight to the farthest point, or from the nearest that has any, until all are level.

    A point's rows are x, y, z, 1, its squared distance under `inverse`, and its weight.
    """
    x, y, z, distance, weight = lifted[0], lifted[1], lifted[2], lifted[4], lifted[5]
    count, gap_at_last_cull, most, visits = len(x), np.inf, 0.0, 0
    for _ in range(_MAX_ELLIPSOID_STEPS):
        near = far = 0
        most, least = 0.0, np.inf
        for n in range(count):
            if distance[n] > most:
                far, most = n, distance[n]
            if weight[n] > 0 and distance[n] < least:
                near, least = n, distance[n]
        gap = most - 4
        visits += count
        if max(gap, 4 - least) < 4 * (
            _FINE_TOLERANCE if visits < _FINE_VISITS else _COARSE_TOLERANCE
        ):
            if count == len(x):
                break
            count, gap_at_last_cull = len(x), np.inf
            for n in range(count):
                distance[n] = 0
                for row in range(4):
                    for column in range(4):
                        distance[n] += lifted[row, n] * inverse[row, column] * lifted[column, n]
            continue
        if (
            0 < gap < 0.7 * gap_at_last_cull
        ):  # points well inside wait at the back for the last check
            gap_at_last_cull, kept = gap, 0
            for n in range(count):
                if weight[n] > 0 or distance[n] > 4 - max(2 * gap, 0.01):
                    for row in range(6):
                        lifted[row, kept], lifted[row, n] = lifted[row, n], lifted[row, kept]
                    kept += 1
            count = kept
            gap_at_last_cull *= gap > 0.005
            continue
        chosen = far if gap > 4 - least else near
        own, held = distance[chosen], weight[chosen]
        step = max((own - 4) / (4 * (own - 1)), -held / (1 - held))
        emptied = step == -held / (1 - held)
        for row in range(4):
            pull[row] = inverse[row, 0] * x[chosen] + inverse[row, 1] * y[chosen]
            pull[row] += inverse[row, 2] * z[chosen] + inverse[row, 3]
        share, scale = step / (1 - step + step * own), 1 / (1 - step)
        for row in range(4):
            for column in range(4):
                inverse[row, column] = (
                    inverse[row, column] - share * pull[row] * pull[column]
                ) * scale
        px, py, pz, p1 = pull[0], pull[1], pull[2], pull[3]
        for n in range(count):
            product = px * x[n] + py * y[n] + pz * z[n] + p1
            distance[n] = (distance[n] - share * product * product) * scale
            weight[n] *= 1 - step
        weight[chosen] = 0 if emptied else weight[chosen] + step
    return most


@kernel
def _turn_box(
    points: Floats,
    corners: Indices,
    across: Indices,
    normals: Floats,
    first_axes: Floats,
    scratch: Floats,
    sides: Floats,
) -> None:
    """Seen along one axis, the best box lies flush with an edge of the hull's outline. The
    normal of that edge is the next axis."""
    facing, us, vs, dus, dvs = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    best = np.inf
    for first in range(len(first_axes)):
        wx, wy, wz = first_axes[first, 0], first_axes[first, 1], first_axes[first, 2]
        volume = np.inf
        for _ in range(_MAX_BOX_TURNS):
            ux, uy, uz = (-wy, wx, 0.0) if abs(wz) < 0.7 else (0.0, -wz, wy)
            norm = (ux * ux + uy * uy + uz * uz) ** 0.5
            ux, uy, uz = ux / norm, uy / norm, uz / norm
            vx, vy, vz = wy * uz - wz * uy, wz * ux - wx * uz, wx * uy - wy * ux
            bottom, top = np.inf, -np.inf
            for n in range(len(points)):
                along = points[n, 0] * wx + points[n, 1] * wy + points[n, 2] * wz
                bottom, top = min(bottom, along), max(top, along)
            for n in range(len(normals)):
                facing[n] = normals[n, 0] * wx + normals[n, 1] * wy + normals[n, 2] * wz
            count = 0
            for n in range(len(normals)):
                if facing[n] <= _EDGE_ON:
                    continue
                for edge in range(3):
                    if facing[np.uint64(across[n, edge])] <= _EDGE_ON:
                        a, b = corners[n, edge], corners[n, (edge + 1) % 3]
                        us[count] = points[a, 0] * ux + points[a, 1] * uy + points[a, 2] * uz
                        vs[count] = points[a, 0] * vx + points[a, 1] * vy + points[a, 2] * vz
                        du = points[b, 0] * ux + points[b, 1] * uy + points[b, 2] * uz - us[count]
                        dv = points[b, 0] * vx + points[b, 1] * vy + points[b, 2] * vz - vs[count]
                        norm = (du * du + dv * dv) ** 0.5
                        dus[count], dvs[count] = du / norm, dv / norm
                        count += 1
            length = breadth = least = np.inf
            askew_u = ux * _ASKEW[0, 0] + uy * _ASKEW[0, 1] + uz * _ASKEW[0, 2]
            askew_v = vx * _ASKEW[0, 0] + vy * _ASKEW[0, 1] + vz * _ASKEW[0, 2]
            flush = 0
            for edge in range(count):
                left, right, depth = np.inf, -np.inf, 0.0
                for n in range(count):
                    du, dv = us[n] - us[edge], vs[n] - vs[edge]
                    along = du * dus[edge] + dv * dvs[edge]
                    left, right = min(left, along), max(right, along)
                    depth = max(depth, abs(dv * dus[edge] - du * dvs[edge]))
                # Equal boxes are common, and the order of the edges must not choose between them.
                lean = 1 + _TIE * abs(dus[edge] * askew_u + dvs[edge] * askew_v)
                if (right - left) * depth * lean < least:
                    length, breadth, flush = right - left, depth, edge
                    least = length * breadth * lean
            if length * breadth * (top - bottom) > volume * (1 - 1e-3):
                break
            volume = length * breadth * (top - bottom)
            score = volume * (length + breadth + top - bottom) ** _TIE
            if score < best:
                best = score
                sides[0], sides[1], sides[2] = length, breadth, top - bottom
            du, dv = -dvs[flush], dus[flush]
            wx, wy, wz = du * ux + dv * vx, du * uy + dv * vy, du * uz + dv * vz
