import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from kitsview.core.errors import InputError
from kitsview.imaging import formats
from tests.imaging.formats.samples import from_itk

RAMP = np.arange(48).reshape(6, 8)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("a.png", "u1"), ("a.png", "u2"), ("a.JPG", "u1"), ("a.tif", "f4"), ("a.tiff", "u2")],
)
def test_a_picture_is_one_slice_as_in_itk(tmp_path, name, dtype):
    Image.fromarray(RAMP.astype(dtype) * (900 if dtype == "u2" else 5)).save(tmp_path / name)
    volume, expected = (
        formats.read_volume(tmp_path / name),
        from_itk(sitk.ReadImage(tmp_path / name)),
    )
    np.testing.assert_allclose(volume.array, expected.array, atol=1 if "JPG" in name else 0)
    np.testing.assert_array_equal(volume.affine, np.diag([-1, -1, 1, 1]))
    assert "1 mm is assumed" in volume.notes[0]
    assert formats.read_grid(tmp_path / name).same_as(volume.grid)


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA"])
def test_a_mask_has_the_same_labels_however_it_is_stored(tmp_path, mode):
    picture = Image.fromarray((RAMP % 3).astype("u1"))
    if mode == "P":
        picture.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    picture.convert(mode).save(tmp_path / "m.png")
    array = formats.read_mask(tmp_path / "m.png").to_volume().array
    np.testing.assert_array_equal(array[:, :, 0], RAMP.T % 3)


def test_what_would_give_false_labels_or_geometry_is_refused(tmp_path):
    red = Image.new("RGB", (8, 8), "red")
    red.save(tmp_path / "red.png")
    red.save(tmp_path / "m.jpg")
    red.save(tmp_path / "stack.tif", save_all=True, append_images=[red])
    Image.effect_noise((64, 64), 50).save(tmp_path / "cut.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "cut.png").read_bytes()[:900])
    (tmp_path / "text.png").write_text("hello")
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    assert "grey" in formats.read_volume(tmp_path / "red.png").notes[1]
    for name, message in {
        "red.png": "colours",
        "m.jpg": "blurs",
        "stack.tif": "2 pages",
        "cut.png": "damaged",
        "text.png": "not a PNG",
        "huge.png": "limit",
    }.items():
        with pytest.raises(InputError, match=message):
            formats.read_mask(tmp_path / name)
