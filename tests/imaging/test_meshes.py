import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given

import kitsview
from kitsview.core.errors import InputError
from kitsview.imaging import meshes
from kitsview.imaging.camera import Camera
from kitsview.imaging.meshes import mesh_of
from kitsview.imaging.rendering import Body, render
from kitsview.imaging.stl import export_surfaces
from tests.masks import KITS_AFFINE, affines, blobs, cube, diagonal, mask_of, region_of

FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


def is_watertight(triangles):
    """Every edge is walked once in each direction."""
    edges = Counter(map(tuple, triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()))
    return all(count == 1 == edges[b, a] for (a, b), count in edges.items())


def volume(corners):
    return np.linalg.det(corners.astype(float) - corners.mean(axis=(0, 1))).sum() / 6


def ball(affine, shape, radius):
    offsets = (np.indices(shape).T - (np.array(shape) - 1) / 2) @ affine[:3, :3].T
    return (radius > np.linalg.norm(offsets, axis=-1).T).astype(np.uint8)


def test_every_pair_of_neighbouring_blocks_closes():
    patterns = np.array(list(itertools.product((0, 1), repeat=12)), np.uint8).reshape(-1, 3, 2, 2)
    array = np.pad(patterns, ((0, 0), (0, 1), (0, 0), (0, 0))).reshape(-1, 2, 2)
    for turn in range(3):
        assert is_watertight(mesh_of(region_of(np.moveaxis(array, 0, turn))).triangles)


@given(blobs(), affines())
def test_any_mesh_is_closed_faces_outward_and_stays_on_its_voxels(blob, affine):
    region = region_of(blob, affine)
    mesh = mesh_of(region)
    assert is_watertight(mesh.triangles)
    assert volume(mesh.vertices[mesh.triangles]) > 0
    index = region.grid.to_index(mesh.vertices)
    assert (index > region.box[0] - 1.001).all()
    assert (index < region.box[1] + 0.001).all()


@pytest.mark.parametrize("affine", [diagonal((1, 1, 1)), diagonal((-0.8, 0.8, 2)), KITS_AFFINE])
def test_a_ball_is_smooth_and_keeps_its_volume(affine):
    mesh = mesh_of(region_of(ball(affine, (70, 70, 70), 25), affine))
    corners = mesh.vertices[mesh.triangles]
    sides = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    assert volume(corners) == pytest.approx(4 / 3 * np.pi * 25**3, rel=0.015)
    assert np.linalg.norm(sides, axis=1).sum() / 2 == pytest.approx(4 * np.pi * 25**2, rel=0.02)


def test_a_single_voxel_is_not_smoothed_away():
    mesh = mesh_of(region_of(np.ones((1, 1, 1), np.uint8)))
    assert np.ptp(mesh.vertices, axis=0) == pytest.approx([1, 1, 1])


def test_a_surface_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(meshes, "MAX_SURFACE_BLOCKS", 50)
    with pytest.raises(InputError, match="more than 50"):
        mesh_of(region_of(cube()))


def test_real_surfaces_export_watertight_in_lps(shared, tmp_path):
    mask = kitsview.open_cohort(shared / "data/kits19/case_00038")["case_00038"].read_mask()
    paths = export_surfaces(mask, tmp_path, "case_00038")
    assert [path.name for path in paths] == ["case_00038_kidney.stl", "case_00038_tumor.stl"]
    for path, region in zip(paths, mask.regions.values(), strict=True):
        stored = path.read_bytes()
        facets = np.frombuffer(stored, FACET, offset=84)
        assert b"SPACE=LPS" in stored[:80]
        assert int.from_bytes(stored[80:84], "little") == len(facets)
        points, triangles = np.unique(facets["corners"].reshape(-1, 3), axis=0, return_inverse=True)
        assert is_watertight(triangles.reshape(-1, 3))
        voxels = region.voxels * mask.grid.voxel_volume
        assert volume(facets["corners"]) == pytest.approx(voxels, rel=0.01)
        middle = mask.grid.to_world((region.box[0] + region.box[1] - 1) / 2) * (-1, -1, 1)
        assert (points.min(axis=0) + points.max(axis=0)) / 2 == pytest.approx(middle, abs=2.5)


def test_export_replaces_nothing_and_stays_in_its_folder(tmp_path):
    first, second = (export_surfaces(mask_of(cube()), tmp_path, "../a b")[0] for _ in range(2))
    assert (first.name, second.name) == ("___a_b_label_1.stl", "___a_b_label_1_2.stl")
    assert first.parent == tmp_path


@pytest.mark.parametrize("turn", [(0, 0), (70, 0), (200, 50)])
def test_a_ball_is_drawn_as_a_solid_disc_and_picked_on_its_near_side(turn):
    mesh = mesh_of(region_of(ball(KITS_AFFINE, (15, 70, 70), 25), KITS_AFFINE))
    centre = KITS_AFFINE[:3, :3] @ (7, 34.5, 34.5)
    camera = Camera(centre, pixels_per_mm=3).turned(*turn)
    picture = render([Body(mesh, (255, 0, 0))], camera, 200, 180)
    radii = np.hypot(*(np.indices((180, 200)).T - (89.5, 99.5)).T) / 3
    lit = picture.pixels != 0xFF000000
    assert lit[radii < 22].all()
    assert not lit[radii > 27].any()
    assert picture.pick(0, 0)[1] == pytest.approx(centre - 25 * camera.axes[2], abs=2.6)
    assert picture.pick(95, 0) is None


def test_the_camera_never_mirrors_and_the_near_side_follows_the_drag():
    camera = Camera().turned(30, 20)
    assert np.linalg.det(camera.axes) == pytest.approx(1)
    assert (camera.project((0, 1, 0)) * (1, 1, -1) > 0).all()
