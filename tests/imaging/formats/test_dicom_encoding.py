import struct
import zlib
from pathlib import Path

import pydicom
import pytest
from pydicom.dataelem import RawDataElement

from kitsview.core.errors import InputError
from kitsview.imaging import formats
from kitsview.imaging.formats.dicom import encoding
from kitsview.imaging.formats.dicom.tags import TAGS
from kitsview.imaging.formats.dicom_files import is_dicom
from tests.imaging.formats import samples

# One is cut short, and two use group 1, which the standard forbids.
UNREADABLE = {"rtplan_truncated.dcm", "nested_priv_SQ.dcm", "meta_missing_tsyntax.dcm"}


def assert_equal(ours, theirs):
    tags = [tag for tag in theirs.keys() if tag < 0x7FE00010]  # noqa: SIM118
    assert sorted(tag for tag in ours if tag < 0x7FE00010) == sorted(tags)
    for tag in tags:
        stored = theirs.get_item(tag, keep_deferred=True)
        if isinstance(stored, RawDataElement):
            assert ours[tag] == (stored.value or b"")
        if not tag.is_private and theirs[tag].VR == "SQ":
            for own, other in zip(ours.sequence(tag), theirs[tag].value, strict=True):
                assert_equal(own, other)


def test_the_tags_are_those_of_the_standard():
    assert {keyword: pydicom.datadict.tag_for_keyword(keyword) for keyword in TAGS} == TAGS


@pytest.mark.filterwarnings("ignore")
def test_pydicoms_own_test_files_split_as_in_pydicom():
    files = (Path(pydicom.__file__).parent / "data").glob("*/*.dcm")
    files = [file for file in files if is_dicom(file) and file.name not in UNREADABLE]
    assert len(files) > 50
    for file in files:
        theirs = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        assert_equal(encoding.read_contents(file).dataset, theirs)


def test_a_header_of_any_length_is_followed_to_its_pixels(tmp_path):
    for size in (*range(15_600, 15_900, 2), 300_000):
        samples.write_series(tmp_path, [7], ICCProfile=bytes(size))
        assert formats.read_volume(tmp_path).array.min() == 7


def test_deep_nesting_and_a_deflated_bomb_are_refused(tmp_path, monkeypatch):
    (path,) = samples.write_series(tmp_path, [0], syntax=pydicom.uid.DeflatedExplicitVRLittleEndian)
    data = path.read_bytes()
    meta = data[: 144 + int.from_bytes(data[140:144], "little")]
    level = struct.pack("<HHIHHI", 8, 0x1115, 2**32 - 1, 0xFFFE, 0xE000, 2**32 - 1)
    monkeypatch.setattr(encoding, "MAX_HEADER_BYTES", 1 << 20)
    for body, message in ((level * 5000, "damaged"), (bytes(1 << 22), "limit of 1 MB")):
        path.write_bytes(meta + zlib.compress(body, wbits=-15))
        with pytest.raises(InputError, match=message):
            formats.read_volume(path)


def test_names_in_the_files_own_character_set(tmp_path):
    for character_set, words in (("ISO_IR 100", "Früh"), ("ISO_IR 144", "Почка")):
        samples.write_series(
            tmp_path, [0], SpecificCharacterSet=character_set, SeriesDescription=words
        )
        assert formats.list_series(tmp_path)[0].description == words
