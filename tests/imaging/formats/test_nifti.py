import gzip
import subprocess
import sys
import tracemalloc

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from kitsview.core.errors import InputError
from kitsview.imaging import formats
from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume
from tests.imaging.formats import samples
from tests.imaging.formats.samples import assert_same, cube, from_itk, oblique

REFUSED = {
    "example4d.nii.gz": "2 frames",
    "example_nifti2.nii.gz": "2 frames",
    "functional.nii": "20 frames",
    "nifti1.hdr": "nifti1.img, is missing",
    "nifti2.hdr": "nifti2.img, is missing",
    "3D.nii": "RGB",
    "complex32.nii": "complex",
}


def saved(path, array, affine=None, kind=nib.Nifti1Image):
    nib.save(kind(array, np.eye(4) if affine is None else affine), path)
    return path


def contradictory(path):
    image = nib.Nifti1Image(cube(), None)
    image.set_sform(np.eye(4), 1)
    image.set_qform(nib.affines.from_matvec(np.eye(3), (2, 0, 0)), 1)
    nib.save(image, path)
    return path


def test_every_sample_reads_as_in_nibabel_and_itk_or_is_refused_with_its_reason(shared):
    folders = [shared / "data/formats" / name for name in ("nibabel", "nifti_rs")]
    paths = [p for f in folders for p in f.rglob("*") if p.is_file() and p.suffix != ".txt"]
    assert len(paths) == 29
    for path in paths:
        if path.name in REFUSED:
            with pytest.raises(InputError, match=REFUSED[path.name]):
                formats.read_volume(path)
            continue
        volume, image = formats.read_volume(path), nib.load(path)
        np.testing.assert_allclose(volume.array, image.get_fdata().reshape(volume.array.shape))
        assert volume.array.dtype.isnative
        assert formats.read_grid(path).same_as(volume.grid)
        if image.header["sform_code"] or image.header["qform_code"]:
            np.testing.assert_allclose(volume.affine, image.affine, atol=1e-5)
            assert_same(volume, from_itk(sitk.ReadImage(path)))
        else:
            assert volume.spacing == pytest.approx(image.header.get_zooms()[:3])
            assert "no orientation" in volume.notes[0]


@given(
    st.tuples(*[st.sampled_from([0, 17, 90, 180, -135])] * 3),
    st.sampled_from([1, -1]),
    st.sampled_from([nib.Nifti1Image, nib.Nifti2Image]),
    st.sampled_from("<>"),
)
def test_a_qform_and_scaling_read_as_in_nibabel(tmp_path_factory, angles, hand, kind, order):
    path = tmp_path_factory.getbasetemp() / "q.nii"
    image = kind(np.linspace(-5, 9, 24).reshape(2, 3, 4), None, kind.header_class(endianness=order))
    image.set_data_dtype("int16")
    image.set_qform(oblique(angles, (0.7, 0.9, 2.5 * hand)), 1)
    nib.save(image, path)
    volume, expected = formats.read_volume(path), nib.load(path)
    np.testing.assert_allclose(volume.affine, expected.affine, atol=1e-5)
    np.testing.assert_allclose(volume.array, expected.get_fdata(), atol=1e-5)


def test_contradictory_forms_are_noted_and_both_kept_on_saving(tmp_path):
    path = contradictory(tmp_path / "a.nii.gz")
    mask = formats.read_mask(path)
    np.testing.assert_array_equal(mask.grid.affine, np.eye(4))
    assert "sform was used" in mask.notes[0]
    plain = formats.read_mask(saved(tmp_path / "b.nii", cube()))
    for source, image in ((mask, None), (plain, path)):
        formats.write_mask(source, tmp_path / "out.nii", image=image)
        header = nib.load(tmp_path / "out.nii").header
        assert (header["sform_code"], header["qform_code"]) == (1, 1)
        assert (header.get_sform()[0, 3], header.get_qform()[0, 3]) == (0, 2)


def test_slight_shear_one_frame_and_rounded_labels(tmp_path):
    affine = np.eye(4)
    affine[0, 1] = 0.002
    mask = formats.read_mask(saved(tmp_path / "a.nii", cube()[..., None], affine))
    assert mask.regions[1].voxels * mask.grid.voxel_volume == pytest.approx(64)
    array = cube() * np.float32(0.9882)
    array[7, 7, 7] = 2.0235
    mask = formats.read_mask(saved(tmp_path / "b.nii", array))
    assert {value: region.voxels for value, region in mask.regions.items()} == {1: 64, 2: 1}
    assert "rounded" in mask.notes[0]
    with pytest.raises(InputError, match=r"0\.5"):
        formats.read_mask(saved(tmp_path / "c.nii", cube() * 0.5))


def test_origins_that_differ_in_the_last_digit_are_one_grid(tmp_path):
    def grid(shift):
        affine = nib.affines.from_matvec(np.eye(3), (-341.66461 + shift, -494, -1789))
        return formats.read_grid(saved(tmp_path / "m.nii", cube(), affine))

    assert grid(0).same_as(grid(0.0001))
    assert not grid(0).same_as(grid(1))


def test_the_kits_axis_order(tmp_path):
    array = np.zeros((6, 10, 14), "uint8")
    array[1:3, 2:6, 9:13] = 2
    affine = np.array([[0, 0, -0.8, 0], [0, -0.8, 0, 0], [-5, 0, 0, 0], [0, 0, 0, 1]])
    mask = formats.read_mask(saved(tmp_path / "m.nii.gz", array, affine))
    assert mask.regions[2].voxels * mask.grid.voxel_volume == pytest.approx(102.4)
    assert (mask.grid.shape, mask.grid.anatomical_axes) == ((6, 10, 14), (2, 1, 0))


def test_metres_become_millimetres(tmp_path):
    image = nib.Nifti1Image(cube(), np.diag([0.002, 0.002, 0.002, 1]))
    image.header.set_xyzt_units("meter")
    nib.save(image, tmp_path / "m.nii")
    formats.write_mask(formats.read_mask(tmp_path / "m.nii"), tmp_path / "out.nii")
    assert nib.load(tmp_path / "out.nii").header.get_zooms() == pytest.approx((2, 2, 2))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: data[:-4], "truncated"),
        (lambda data: gzip.compress(gzip.decompress(data)[:200]), "truncated"),
        (lambda data: data[:-8] + b"\1\2\3\4" + data[-4:], "damaged"),
        (lambda data: b"<html>Not found</html>", "not a NIfTI"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1", "not downloaded"),
    ],
)
@pytest.mark.parametrize("read", [formats.read_volume, formats.read_mask])
def test_a_spoilt_file_is_named_with_its_fault(tmp_path, spoil, message, read):
    array = np.random.default_rng(0).integers(0, 3, (40, 40, 40), "uint8")
    path = saved(tmp_path / "m.nii.gz", array)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=message) as caught:
        read(path)
    assert caught.value.path == path


@pytest.mark.parametrize(("side", "message"), [(30000, "limit"), (1500, "truncated")])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_absurd_size_is_refused_before_allocation(tmp_path, side, message, pack):
    header = nib.Nifti1Header()
    header.set_data_shape((side,) * 3)
    (tmp_path / "m.nii").write_bytes(pack(header.binaryblock + bytes(100)))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            formats.read_volume(tmp_path / "m.nii")
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=300)
@given(samples.damage, st.sampled_from([nib.Nifti1Image, nib.Nifti2Image]))
def test_a_damaged_header_never_gives_a_traceback(tmp_path_factory, edits, kind):
    path = tmp_path_factory.getbasetemp() / "fuzzed.nii"
    formats.write_volume(Volume(cube(), oblique()), path)
    nib.save(kind.from_image(nib.load(path, mmap=False)), path)
    samples.assert_read_or_refused(path, edits, stop=kind.header_class.sizeof_hdr)


@pytest.mark.parametrize("sizes", [(0.7, 0.9, 2.5), (0.7, -0.9, 2.5)])
def test_a_saved_mask_lies_in_the_same_place_for_itk_and_nibabel(tmp_path, sizes):
    volume = Volume(cube(), oblique(sizes=sizes), tmp_path / "gone.nrrd")
    formats.write_mask(Mask.from_volume(volume), tmp_path / "m.nii.gz")
    assert_same(from_itk(sitk.ReadImage(tmp_path / "m.nii.gz")), volume)
    header = nib.load(tmp_path / "m.nii.gz").header
    for affine, code in (header.get_sform(coded=True), header.get_qform(coded=True)):
        assert code
        np.testing.assert_allclose(affine, volume.affine, atol=1e-4)


def test_a_sheared_grid_is_saved_without_a_false_qform(tmp_path):
    affine = np.eye(4)
    affine[1, 2] = 0.4
    formats.write_volume(Volume(cube(), affine), tmp_path / "m.nii")
    image = nib.load(tmp_path / "m.nii")
    assert image.header["qform_code"] == 0
    np.testing.assert_allclose(image.affine, affine)


def test_written_bytes_hold_no_name_and_no_time(tmp_path):
    for name in ("a.nii.gz", "b.nii.gz"):
        formats.write_volume(Volume(cube(), oblique()), tmp_path / name)
    data = (tmp_path / "a.nii.gz").read_bytes()
    assert data == (tmp_path / "b.nii.gz").read_bytes()
    assert data[3:8] == bytes(5)


def test_overlapping_labels_are_refused_and_leave_no_file(tmp_path):
    mask, _ = samples.overlapping(Volume(cube(), np.eye(4)).grid)
    with pytest.raises(InputError, match=r"m\.nii: Its labels overlap.*seg\.nrrd"):
        formats.write_mask(mask, tmp_path / "m.nii")
    assert not list(tmp_path.iterdir())


def test_a_pair_depends_on_both_halves(tmp_path):
    saved(tmp_path / "m.img", cube(), kind=nib.Nifti1Pair)
    assert formats.files_of(tmp_path / "m.img") == [tmp_path / "m.hdr", tmp_path / "m.img"]
    assert formats.image_stem(tmp_path / "Case.1.SEG.nrrd") == "Case.1"


def test_reading_nifti_and_recognising_dicom_import_no_other_reader(tmp_path):
    path = saved(tmp_path / "m.nii.gz", cube())
    samples.write_series(tmp_path, [0, 1])
    script = (
        "import sys, pathlib; from kitsview.imaging import formats as f;"
        "p = pathlib.Path(sys.argv[1]); f.read_volume(p); assert f.is_image(p.parent);"
        "f.files_of(p.parent); f.read_grid(p.parent); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert not {"nibabel", "pydicom", "SimpleITK", "PIL", "nrrd", "scipy"} & set(loaded)
