import errno

import pytest

from kitsview.core.atomic import atomic_path
from kitsview.core.errors import InputError


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    def fill_the_disk():
        with atomic_path(path) as scratch:
            scratch.write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "result.csv"
    path.write_text("old")
    with pytest.raises(InputError, match=r"result\.csv: It cannot be written \(No space"):
        fill_the_disk()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("result.csv", "old")]
