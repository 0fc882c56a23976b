import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, optimize, spatial

from kitsview.cohort.demo import demo_truth, planted
from kitsview.cohort.demo.canvas import Canvas
from kitsview.cohort.demo.patients import draw_patient
from kitsview.cohort.demo.scan import make_ct, make_mask

TRUTH = demo_truth()


def core(mask, label):
    in_plane = np.ones((1, 3, 3), bool)
    return ndimage.binary_erosion(np.ascontiguousarray(mask.array == label), in_plane, 2)


def sample(volume, points):
    index = volume.grid.to_index(points).T
    return ndimage.map_coordinates(volume.array, index, np.float32, order=1)


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(0, 500))
def test_any_mask_agrees_with_its_patient(seed, number):
    patient, mask = draw_patient(seed, number), make_mask(seed, number)
    box = ndimage.find_objects(np.minimum(mask.array, 1))[0]
    assert all(0 < s.start < s.stop < size for s, size in zip(box, mask.array.shape, strict=True))
    parts, count = ndimage.label(mask.array[box] == 2, np.ones((3, 3, 3)))
    assert count == patient.tumours
    largest = np.argwhere(parts == np.bincount(parts.ravel())[1:].argmax() + 1)
    points = mask.grid.to_world(largest + np.array([s.start for s in box]))
    diameter = spatial.distance.pdist(points[spatial.ConvexHull(points).vertices]).max()
    assert diameter == pytest.approx(patient.diameter_mm, abs=3)
    assert diameter == pytest.approx(10 * patient.radiographic_size, rel=0.15, abs=3)
    assert (points[:, 0].mean() > 0) == (patient.side == "right")
    assert (mask.array[box] == 3).any() == (patient.cysts > 0)
    assert 180 < (mask.array[box] == 1).sum() * mask.grid.voxel_volume / 1000 < 540


@pytest.mark.parametrize("number", [0, 2, int(TRUTH["diameter_mm"].argmax())])
def test_masks_fit_their_ct(demo, number):
    truth, case = TRUTH.iloc[number], demo[TRUTH.index[number]]
    ct, mask = case.read_image(), case.read_mask().to_volume()
    assert ct.array.dtype == np.int16
    assert ct.grid.same_as(mask.grid)
    assert np.sign(ct.affine[:3, :3]).tolist() == [[0, 0, -1], [0, -1, 0], [-1, 0, 0]]
    assert 100 < ct.array[mask.array == 1].mean() < 180
    assert (ct.array[mask.array == 1] > 0).mean() > 0.97
    viable = np.percentile(ct.array[core(mask, 2)], 65)
    assert viable == pytest.approx(truth["tumour_hu"], abs=25)
    if truth["cysts"]:
        assert np.median(ct.array[core(mask, 3)]) == pytest.approx(10, abs=15)
    around = ndimage.maximum_filter(mask.array, (1, 7, 7)) > 0
    assert (ct.array[around & (mask.array == 0)] < -30).mean() > 0.4
    air = ndimage.label(ct.array < -500)[0]
    assert not (air[around] == air[0, 0, 0]).any()  # no mass comes near the skin


def test_organs_lie_on_their_proper_sides():
    ct = make_ct(planted.SEED, 2)
    liver, across, aorta, cava = sample(
        ct, [(75, 40, 70), (-85, 35, 70), (-7, -1, -60), (23, 1, -60)]
    )
    assert 55 < liver < 110
    assert across < -50
    assert aorta > 250
    assert 50 < cava < 130


def test_noise_is_correlated_and_falls_with_slice_thickness():
    for thickness in (2.0, 5.0):
        ct = make_ct(planted.SEED, int((TRUTH["slice_mm"] == thickness).argmax()))
        (top, j, i), (bottom, _, _) = ct.grid.to_index([(-6, -1, -40), (-6, -1, -100)]).astype(int)
        aorta = ct.array[top:bottom, j - 2 : j + 3, i - 2 : i + 3]
        noise = aorta - aorta.mean()
        assert noise.std() == pytest.approx(planted.NOISE_HU_AT_1_MM / thickness**0.5, rel=0.15)
        assert np.corrcoef(noise[..., 1:].ravel(), noise[..., :-1].ravel())[0, 1] > 0.15


def test_registering_the_phases_recovers_the_movement():
    number = int((TRUTH["slice_mm"] == 2.5).argmax())
    first, second = (make_ct(planted.SEED, number, phase) for phase in planted.PHASES)
    bone = np.argwhere(ndimage.maximum_filter(first.array[8:-8, :190], 3) > 400)[::7]
    points = first.grid.to_world(bone + np.array([8, 0, 0]))
    fixed = sample(first, points)

    def moved(parameters):
        turn = spatial.transform.Rotation.from_rotvec([0, 0, parameters[3]], degrees=True)
        return turn.apply(points) + parameters[:3]

    def mismatch(parameters):
        return np.abs(sample(second, moved(parameters)) - fixed).mean()

    found = optimize.minimize(mismatch, np.zeros(4), method="Powell").x
    movement = TRUTH["movement"].iloc[number]
    expected = points @ movement[:3, :3].T + movement[:3, 3]
    assert np.linalg.norm(expected - points, axis=1).mean() > 2
    assert np.linalg.norm(moved(found) - expected, axis=1).max() < 0.8


def test_clear_cell_washes_out_and_papillary_does_not():
    def washout(subtype):
        wanted = (TRUTH["subtype"] == subtype) & ~TRUTH["necrosis"] & (TRUTH["slice_mm"] >= 3)
        number = int(TRUTH["diameter_mm"].where(wanted).argmax())
        mask, movement = make_mask(planted.SEED, number), TRUTH["movement"].iloc[number]
        points = mask.grid.to_world(np.argwhere(core(mask, 2)))
        first, second = (make_ct(planted.SEED, number, phase) for phase in planted.PHASES)
        later = sample(second, points @ movement[:3, :3].T + movement[:3, 3])
        return sample(first, points).mean() - later.mean()

    for subtype in ("clear_cell_rcc", "papillary"):
        assert washout(subtype) == pytest.approx(np.subtract(*planted.TUMOUR_HU[subtype]), abs=6)


def test_the_planted_heterogeneity_shows_in_the_image():
    wanted = TRUTH.reset_index().query("not necrosis and diameter_mm > 30 and slice_mm == 3")
    for number in (wanted["heterogeneity_hu"].idxmin(), wanted["heterogeneity_hu"].idxmax()):
        values = make_ct(planted.SEED, number).array[core(make_mask(planted.SEED, number), 2)]
        noise = planted.NOISE_HU_AT_1_MM / 3**0.5
        expected = np.hypot(wanted["heterogeneity_hu"][number], noise)
        assert values.std() == pytest.approx(expected, rel=0.25)
    medians = demo_truth(1000).groupby("malignant")["heterogeneity_hu"].median()
    assert medians[True] / medians[False] == pytest.approx(2, rel=0.1)


@given(st.floats(-0.5, 0.5), st.tuples(*[st.floats(-40, 40)] * 3), st.floats(1, 15))
def test_a_patch_holds_every_voxel_of_its_box(roll, centre, reach):
    k, j, i = np.ix_(*[np.arange(-15.0, 15)] * 3)
    x, y = 2 * (i * np.cos(roll) - j * np.sin(roll)), 2 * (i * np.sin(roll) + j * np.cos(roll))
    canvas = Canvas(np.zeros((30, 30, 30)), x, y, -3 * k)
    canvas.around(centre, reach).values[...] = 1
    x, y, z = map(np.abs, canvas.offsets(centre))
    assert canvas.values[(x <= reach) & (y <= reach) & (z <= reach)].all()


def test_one_row_of_x_and_one_column_of_y_paint_as_whole_planes_do():
    k, j, i = np.ix_(*(np.arange(size, dtype=np.float32) for size in (9, 300, 200)))
    painted = []
    for x, y in ((i, j), np.broadcast_arrays(i, j)):
        canvas = Canvas(np.zeros((9, 300, 200), np.float32), x, y, -3 * k)
        for patch in canvas.between((20, 30, -30), (190, 280, 0)).slabs():
            patch.paint(patch.ellipsoid((90, 150, -12), (60, 110, 9)), patch.texture(5))
        painted.append(canvas.values)
    assert np.array_equal(*painted)
    assert np.count_nonzero(painted[0]) == pytest.approx(4 / 3 * np.pi * 60 * 110 * 3, rel=0.35)
