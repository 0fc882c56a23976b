import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import ndimage
from scipy.spatial.distance import pdist
from surface_distance import lookup_tables

from kitsview.imaging import cubes
from kitsview.imaging.formats import read_mask
from kitsview.imaging.grid import Grid
from kitsview.imaging.morphometry import measure_mask
from tests import masks
from tests.masks import affines, blobs, cube, diagonal, mask_of, orientations, reoriented, spacings


def measure(array, affine=None):
    return measure_mask(mask_of(array, affine))


def test_first_30_kits19_masks_match_the_reference(shared):
    reference = pd.read_csv(shared / "reference/shapes.csv")
    for case, expected in reference.groupby("case"):
        rows, _ = measure_mask(read_mask(shared / "data/kits19" / case / "segmentation.nii.gz"))
        for row, wanted in zip(rows, expected.to_dict("records"), strict=True):
            for field in reference.columns[2:]:
                assert row[field] == pytest.approx(wanted[field], abs=2e-6, rel=1e-7), (case, field)


def test_ibsi_digital_phantom(shared):
    (row,), _ = measure_mask(read_mask(shared / "data/ibsi1_digital_phantom/mask.nii.gz"))
    assert row["mesh_volume_cm3"] * 1000 == pytest.approx(556, abs=0.5)
    assert row["surface_cm2"] * 100 == pytest.approx(388, abs=0.5)
    assert row["sphericity"] == pytest.approx(0.843, abs=0.001)
    assert row["elongation"] == pytest.approx(0.816, abs=0.001)


@given(spacings)
def test_mesh_areas_equal_those_of_the_surface_distance_package(spacing):
    theirs = lookup_tables.create_table_neighbour_code_to_surface_area(spacing)
    weights = lookup_tables.ENCODE_NEIGHBOURHOOD_3D_KERNEL
    corners = [weights[c >> 2, c & 1, c >> 1 & 1] for c in range(8)]
    their_codes = (np.arange(256)[:, None] >> np.arange(8) & 1) @ corners
    ours = cubes.mesh_areas(Grid((1, 1, 1), diagonal(spacing)))
    assert ours == pytest.approx(theirs[their_codes])


@given(blobs(), affines())
def test_lesions_match_scipy_on_the_whole_array(blob, affine):
    (whole,), lesions = measure(blob, affine)
    labelled, count = ndimage.label(blob, np.ones((3, 3, 3)))
    assert whole["components"] == len(lesions) == count
    expected = []
    for part in range(1, count + 1):
        points = nib.affines.apply_affine(affine, np.argwhere(labelled == part))
        rim = masks.border_points(labelled == part, affine)
        diameter = pdist(rim).max() if 1 < len(rim) < 3000 else 0 if len(rim) == 1 else None
        expected.append((len(points), *points.mean(axis=0), diameter))
    for lesion in lesions:
        centre = [lesion[f"centroid_{axis}_mm"] for axis in "ras"]
        match = min(expected, key=lambda row: np.abs(np.subtract(row[1:4], centre)).sum())
        assert (lesion["voxels"], *centre) == pytest.approx(match[:4])
        assert match[4] is None or lesion["max_diameter_mm"] == pytest.approx(match[4])
    assert sum(lesion["surface_cm2"] for lesion in lesions) == pytest.approx(whole["surface_cm2"])


@given(blobs(), affines(), orientations)
def test_nothing_depends_on_the_order_or_direction_of_the_axes(blob, affine, orientation):
    stored, turned = measure(blob, affine), measure(*reoriented(blob, affine, *orientation))
    for first, second in zip(stored, turned, strict=True):
        pd.testing.assert_frame_equal(pd.DataFrame(first), pd.DataFrame(second), atol=1e-9)


def test_an_ellipsoid_matches_its_formulas():
    spacing, radii = (0.5, 0.8, 0.7), np.array([30.0, 15.0, 15.0])
    position = (np.indices((130, 44, 50)).T - (64.3, 21.6, 24.2)) * spacing
    (row,), _ = measure((((position / radii) ** 2).sum(axis=-1) <= 1).T, diagonal(spacing))
    assert row["volume_cm3"] == pytest.approx(4 / 3 * np.pi * radii.prod() / 1000, rel=0.005)
    assert row["mesh_volume_cm3"] == pytest.approx(row["volume_cm3"], rel=0.002)
    assert row["max_diameter_mm"] == pytest.approx(60, abs=0.5)
    assert row["elongation"] == pytest.approx(0.5, abs=0.005)
    assert row["max_axial_area_mm2"] == pytest.approx(np.pi * 30 * 15, rel=0.01)


def test_one_voxel_is_an_octahedron():
    (row,), _ = measure(np.ones((1, 1, 1), np.uint8))
    assert row["mesh_volume_cm3"] * 1000 == pytest.approx(1 / 6)
    assert row["surface_cm2"] * 100 == pytest.approx(3**0.5)
    assert row["max_diameter_mm"] == 0
    assert np.isnan(row["elongation"])


def test_the_diameter_never_spans_two_lesions():
    array = 2 * cube((30, 10, 10))
    array[24:26, 2:4, 3:5] = 2
    (row,), lesions = measure(array)
    assert [(lesion["rank"], lesion["voxels"]) for lesion in lesions] == [(1, 64), (2, 8)]
    assert row["max_diameter_mm"] == pytest.approx(27**0.5)


def test_axial_follows_the_affine_when_slices_come_first():
    array = np.zeros((6, 10, 14), np.uint8)
    array[1:3, 2:6, 9:13] = 2
    (row,), _ = measure(array, masks.KITS_AFFINE)
    assert row["volume_cm3"] == pytest.approx(0.1024)
    assert (row["axial_slices"], row["max_axial_area_mm2"]) == (2, pytest.approx(16 * 0.64))


def test_the_kidneys_place_the_midline_wherever_the_image_is_centred():
    array = np.zeros((60, 8, 8), np.uint8)
    array[2:8, 1:7, 1:7] = array[24:31, 1:7, 1:7] = 1
    array[22:24, 2:4, 2:4] = 2  # left of the image's centre, yet on the right kidney
    (kidney, _), lesions = measure(array, diagonal((5, 5, 5)))
    assert [lesion["side"] for lesion in lesions] == ["right", "left", "right"]
    assert (kidney["right_volume_cm3"], kidney["left_volume_cm3"]) == pytest.approx((31.5, 27))


def test_a_horseshoe_kidney_is_divided_at_the_midline():
    array = np.zeros((60, 8, 8), np.uint8)
    array[28:56, 1:7, 1:7] = 1
    array[28:42, 0, 1:7] = 1
    (kidney,), (part,) = measure(array, diagonal((5, 5, 5)))
    assert part["side"] == "both"
    assert (kidney["right_volume_cm3"], kidney["left_volume_cm3"]) == pytest.approx((63, 73.5))


def test_the_side_is_unknown_in_a_tight_crop():
    (row,), (lesion,) = measure(cube())
    assert lesion["side"] is None
    assert np.isnan(row["right_volume_cm3"])
