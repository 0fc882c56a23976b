"""Draws meshes in software, with one depth buffer for solid surfaces and one for clear ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel
from kitsview.imaging.camera import Camera
from kitsview.imaging.meshes import Mesh, Points, Triangles

_SOLID, _CLEAR = 0, 1
_LIGHT = (-0.35, -0.45, -0.82)
"""Towards the lamp, which stands above the viewer's left shoulder."""
_GLINT = (-0.183, -0.236, -0.954)
"""Halfway between the lamp and the eye."""


@dataclass(frozen=True)
class Body:
    mesh: Mesh
    color: tuple[int, int, int]
    translucent: bool = False
    tints: Points | None = None
    """For each vertex, the share of the red, green and blue of `color` that it keeps."""


@dataclass(frozen=True, eq=False)
class Picture:
    camera: Camera
    pixels: NDArray[np.uint32]
    """Rows and columns of 0xffRRGGBB."""
    depths: NDArray[np.float32]
    bodies: NDArray[np.int16]
    """For the solid and then the clear surface: which body each pixel shows, or -1."""

    def pick(self, rightward: float, downward: float) -> tuple[int, NDArray[np.float64]] | None:
        """The body and the RAS point at so many pixels from the middle.

        A solid body wins where it shows through a clear one.
        """
        rows, columns = self.pixels.shape
        x, y = int(rightward + columns / 2), int(downward + rows / 2)
        for layer in (_SOLID, _CLEAR) if 0 <= x < columns and 0 <= y < rows else ():
            if (body := int(self.bodies[layer, y, x])) >= 0:
                return body, self.camera.locate((rightward, downward, self.depths[layer, y, x]))
        return None


def render(bodies: Sequence[Body], camera: Camera, columns: int, rows: int) -> Picture:
    """On black."""
    depths = np.full((2, rows, columns), np.inf, np.float32)
    shown = np.full(depths.shape, -1, np.int16)
    normals = np.empty((*depths.shape, 3), np.float32)
    to_pixels = np.ascontiguousarray(camera.axes * camera.pixels_per_mm)
    shift = np.array([columns / 2 - 0.5, rows / 2 - 0.5, 0]) - to_pixels @ camera.centre
    for number, body in enumerate(bodies):
        mesh, layer = body.mesh, _CLEAR if body.translucent else _SOLID
        points = np.empty_like(mesh.vertices)
        _project(mesh.vertices, to_pixels, shift, points)
        buffers = depths[layer], shown[layer], normals[layer]
        _fill_triangles(points, mesh.normals, mesh.triangles, number, *buffers)
    colors = np.array([body.color for body in bodies], float).reshape(-1, 3)
    lamps = np.array([_LIGHT, _GLINT, (0, 0, -1)]) @ camera.axes
    pixels = np.empty((rows, columns), np.uint32)
    _shade(depths, shown, normals, colors, lamps, pixels)
    for number, body in enumerate(bodies):
        if body.tints is not None:
            _tint(pixels, shown[_SOLID] == number, body, to_pixels, shift)
    return Picture(camera, pixels, depths, shown)


def _tint(
    pixels: NDArray[np.uint32],
    own: NDArray[np.bool_],
    body: Body,
    to_pixels: NDArray[np.float64],
    shift: NDArray[np.float64],
) -> None:
    """Tints are blended across triangles as normals are. Blending ones gives their scale."""
    points, blends = np.empty_like(body.mesh.vertices), []
    _project(body.mesh.vertices, to_pixels, shift, points)
    for values in (body.tints, np.ones_like(points)):
        depths, shown = np.full(own.shape, np.inf, np.float32), np.empty(own.shape, np.int16)
        blend = np.ones((*own.shape, 3), np.float32)
        _fill_triangles(points, values, body.mesh.triangles, 0, depths, shown, blend)  # type: ignore[arg-type]
        blends.append(blend[own])
    channels = pixels.view(np.uint8).reshape(*own.shape, 4)[..., 2::-1]
    channels[own] = channels[own] * np.clip(blends[0] / blends[1], 0, 1)


@kernel
def _project(
    vertices: Points, matrix: NDArray[np.float64], shift: NDArray[np.float64], points: Points
) -> None:
    for n in range(len(vertices)):
        x, y, z = vertices[n, 0], vertices[n, 1], vertices[n, 2]
        for axis in range(3):
            along = matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2] * z
            points[n, axis] = along + shift[axis]


@kernel
def _fill_triangles(
    points: Points,
    vertex_normals: Points,
    triangles: Triangles,
    body: int,
    depths: NDArray[np.float32],
    shown: NDArray[np.int16],
    normals: NDArray[np.float32],
) -> None:
    """Keep the nearest front face at each pixel. Pixel centres lie on whole numbers."""
    rows, columns = depths.shape
    for n in range(len(triangles)):
        a, b, c = np.uint32(triangles[n, 0]), np.uint32(triangles[n, 1]), np.uint32(triangles[n, 2])
        ax, bx, cx = np.float64(points[a, 0]), np.float64(points[b, 0]), np.float64(points[c, 0])
        ay, by, cy = np.float64(points[a, 1]), np.float64(points[b, 1]), np.float64(points[c, 1])
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if area >= 0:
            continue
        left, right = int(np.ceil(min(ax, bx, cx))), int(np.floor(max(ax, bx, cx)))
        top, bottom = int(np.ceil(min(ay, by, cy))), int(np.floor(max(ay, by, cy)))
        for y in range(max(top, 0), min(bottom + 1, rows)):
            for x in range(max(left, 0), min(right + 1, columns)):
                u = (bx - x) * (cy - y) - (by - y) * (cx - x)
                v = (cx - x) * (ay - y) - (cy - y) * (ax - x)
                w = (ax - x) * (by - y) - (ay - y) * (bx - x)
                if max(u, v, w) > 0:
                    continue
                depth = (u * points[a, 2] + v * points[b, 2] + w * points[c, 2]) / area
                if depth < depths[y, x]:
                    depths[y, x], shown[y, x] = depth, body
                    for axis in range(3):
                        normals[y, x, axis] = -(
                            u * vertex_normals[a, axis]
                            + v * vertex_normals[b, axis]
                            + w * vertex_normals[c, axis]
                        )


@kernel
def _shade(
    depths: NDArray[np.float32],
    shown: NDArray[np.int16],
    normals: NDArray[np.float32],
    colors: NDArray[np.float64],
    lamps: NDArray[np.float64],
    pixels: NDArray[np.uint32],
) -> None:
    """A clear surface thickens towards its rim, as glass does, so that its outline stays plain."""

    def facing(lamp: int, x: float, y: float, z: float) -> float:
        return max(lamps[lamp, 0] * x + lamps[lamp, 1] * y + lamps[lamp, 2] * z, 0.0)

    for row in range(pixels.shape[0]):
        for column in range(pixels.shape[1]):
            red = green = blue = 0.0
            for layer in range(2):
                body = shown[layer, row, column]
                if body < 0 or depths[layer, row, column] > depths[_SOLID, row, column]:
                    continue
                x, y = normals[layer, row, column, 0], normals[layer, row, column, 1]
                z = normals[layer, row, column, 2]
                scale = 1 / (np.sqrt(x * x + y * y + z * z) + 1e-30)
                light = 0.25 + 0.75 * facing(0, x, y, z) * scale
                glint = 55 * (facing(1, x, y, z) * scale) ** 32
                cover = 1.0
                if layer == _CLEAR:
                    rim = (1 - facing(2, x, y, z) * scale) ** 2
                    cover = 0.3 + 0.6 * rim if shown[_SOLID, row, column] >= 0 else 0.7 + 0.3 * rim
                red += cover * (colors[body, 0] * light + glint - red)
                green += cover * (colors[body, 1] * light + glint - green)
                blue += cover * (colors[body, 2] * light + glint - blue)
            pixels[row, column] = (
                0xFF << 24
                | min(int(red), 255) << 16
                | min(int(green), 255) << 8
                | min(int(blue), 255)
            )
