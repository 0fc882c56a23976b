import errno
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from kitsview.cohort.opening import open_cohort
from kitsview.core.context import LocalContext
from kitsview.core.errors import InputError
from kitsview.imaging.editing.carrying import same_voxels
from kitsview.imaging.editing.drawing import swept
from kitsview.imaging.editing.labelling import paint
from kitsview.imaging.formats import read_mask
from kitsview.study import edit_store
from kitsview.study.edit_saving import replace_source, replaceable_path, save_copy
from kitsview.study.edit_sessions import OpenCase, Sessions
from kitsview.study.edit_store import DraftStore
from kitsview.study.loading import load_case
from tests.masks import cube, save

EDITS_FOR_EVER = """
import itertools, sys
from tests.study.test_edit_sessions import *
sessions = Sessions(DraftStore())
session = sessions.open(opened(sys.argv[1]))
for label in itertools.count(2):
    session.history.record(dabbed(session.history.mask, label), "")
    sessions.keep(session)
    if label == 2:
        print(sessions.store.flush(), flush=True)
"""


def opened(folder):
    cohort = open_cohort(folder)
    return OpenCase.of(cohort.origin, load_case(next(iter(cohort)), LocalContext()))


def dabbed(mask, label=2, at=(8, 8, 1)):
    return paint(mask, label, swept(mask.grid, at, at, 0.5))


def edit(sessions, case, label=2):
    session = sessions.open(case)
    session.history.record(dabbed(session.history.mask, label), "Brush")
    sessions.keep(session)
    return sessions.store.flush()


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "case_00000/imaging.nii.gz", cube().astype(np.int16) * 100)
    return save(tmp_path / "case_00000/segmentation.nii.gz", cube()).parent


@pytest.fixture
def window(tmp_path, monkeypatch):
    """Makes the edits of one more window."""
    monkeypatch.setenv("KITSVIEW_CONFIG", str(tmp_path / "config"))
    made = []
    yield lambda: made.append(Sessions(DraftStore())) or made[-1]
    for sessions in made:
        sessions.store.close()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_process_killed_while_it_writes_leaves_a_whole_draft(folder, window):
    command, root = [sys.executable, "-c", EDITS_FOR_EVER, folder], Path(__file__).parents[2]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=root) as process:
        try:
            assert process.stdout.readline().strip() == b"True"
            assert not window().open(opened(folder)).edited  # its owner is alive
        finally:
            process.send_signal(signal.SIGKILL)
    sessions = window()
    session = sessions.open(opened(folder))
    assert session.unsaved
    assert [region.voxels for region in session.history.mask.regions.values()] == [64, 1]
    assert sorted(path.suffix for path in sessions.store.folder.iterdir()) == [".draft", ".lock"]


def test_a_full_disk_keeps_the_old_draft_and_is_tried_again(folder, window, monkeypatch):
    def half_written(path, content):
        with path.open("wb") as file:
            file.write(content[:20])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(edit_store, "RETRY_SECONDS", 0.01)
    sessions, case = window(), opened(folder)
    assert edit(sessions, case)
    (path,) = sessions.store.folder.glob("*.draft")
    before = path.read_bytes()
    with monkeypatch.context() as full:
        full.setattr(Path, "write_bytes", half_written)
        assert not edit(sessions, case, 3)
        assert "No space left" in str(sessions.store.problem)
        assert path.read_bytes() == before
        assert 3 in sessions.store.read(path).mask.regions
    deadline = time.monotonic() + 20
    while sessions.store.problem and time.monotonic() < deadline:
        time.sleep(0.01)
    assert 3 in window().store.read(path).mask.regions


def test_two_windows_keep_a_draft_each_and_neither_wins_silently(folder, window):
    one, two, case = window(), window(), opened(folder)
    edit(one, opened(folder), 2)
    edit(two, case, 3)
    assert case.notes == ["Another window has unsaved edits of this case."]
    with pytest.raises(InputError, match="Another window"):
        two.discard(one.open(case).draft_path)
    one.store.close()
    two.store.close()
    later = window()
    assert not later.open(case).edited
    first, second = later.store.entries(case.key)
    masks = [later.recover(case, entry.path).history.mask for entry in (first, second)]
    assert {max(mask.regions) for mask in masks} == {2, 3}
    assert len(later.store.entries()) == 2


@pytest.mark.parametrize("changed", ["segmentation", "imaging", "bare"])
def test_a_draft_is_not_applied_once_its_data_have_changed(folder, window, changed):
    if changed == "bare":
        (folder / "segmentation.nii.gz").unlink()
    sessions = window()
    edit(sessions, opened(folder))
    array = cube((11, 10, 10)) if changed == "imaging" else np.roll(cube(), 1, 0)
    save(folder / f"{changed.replace('bare', 'imaging')}.nii.gz", array)
    case = opened(folder)
    assert not sessions.open(case).edited
    assert "has changed" in case.notes[0]
    edit(sessions, case, 3)
    assert len(sessions.store.entries()) == 2


def test_a_damaged_draft_is_reported_and_left_alone(folder, window):
    sessions, case = window(), opened(folder)
    edit(sessions, case)
    sessions.store.close()
    (path,) = sessions.store.folder.glob("*.draft")
    path.write_bytes(b"damaged")
    assert edit(window(), case, 3)
    assert case.notes == ["A draft of this case cannot be opened."]
    assert path.read_bytes() == b"damaged"


@pytest.mark.parametrize("name", ["segmentation.nii.gz", "imaging.nii.gz", "link.nii.gz"])
def test_a_copy_never_replaces_an_input(folder, name):
    cohort, case = open_cohort(folder), opened(folder)
    (folder / "link.nii.gz").symlink_to(folder / "imaging.nii.gz")
    with pytest.raises(InputError, match="It is an input"):
        save_copy(dabbed(case.original), case.source, folder / name, cohort["case_00000"], cohort)


def test_a_dicom_case_saves_a_seg_but_never_over_a_slice(shared, tmp_path):
    series = shutil.copytree(shared / "data/kits_ct/dicom/case_00000", tmp_path / "ct")
    series.chmod(0o755)
    cohort, mask = open_cohort(series), dabbed(opened(series).original)
    arguments = next(iter(cohort)), cohort
    with pytest.raises(InputError, match="It is an input"):
        save_copy(mask, None, series / "1-314.dcm", *arguments)
    first = save_copy(mask, None, series / "seg.dcm", *arguments)
    save_copy(dabbed(mask, 3), None, series / "seg.dcm", *arguments, first.file)
    assert same_voxels(read_mask(series / "seg.dcm", image=series), dabbed(mask, 3))


def test_a_finer_and_larger_source_is_saved_on_its_own_grid(folder, tmp_path):
    fine = (np.random.default_rng(0).random((30, 20, 20)) < 0.3).astype(np.uint8)
    fine[16:18, 16:18, 2:4] = 0
    affine = nib.affines.from_matvec(np.eye(3) / 2, [-0.25] * 3)
    save(folder / "segmentation.nii.gz", fine, affine)
    case = opened(folder)
    save_copy(dabbed(case.original), case.source, tmp_path / "copy.nii.gz")
    fine[16:18, 16:18, 2:4] = 2
    written = nib.load(tmp_path / "copy.nii.gz")
    assert np.array_equal(written.dataobj, fine)
    assert np.array_equal(written.affine, affine)


def test_replacing_is_refused_where_it_would_destroy_something(folder, demo):
    case, files = opened(folder), open_cohort(folder)["case_00000"]
    path = save(folder / "segmentation.nii.gz", cube() * 2)
    with pytest.raises(InputError, match="has changed"):
        replace_source(dabbed(case.original), case.source, files)
    path.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        replaceable_path(files)
    with pytest.raises(InputError, match="demo's masks"):
        replaceable_path(demo["case_00000"])
    with pytest.raises(InputError, match="cache"):
        save_copy(case.original, None, demo["case_00000"].mask_path)
