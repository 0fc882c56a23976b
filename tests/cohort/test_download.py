import errno
import gzip
import shutil
import socket
import time
from email.utils import formatdate
from pathlib import Path
from types import SimpleNamespace

import nibabel
import numpy as np
import pytest

import kitsview
from kitsview.cohort.download import download, fetch_image, plan_download, transfer
from kitsview.cohort.download.folder import claimed
from kitsview.core.context import LocalContext
from kitsview.core.errors import CancelledError, InputError
from tests.cohort import download_server
from tests.cohort.download_server import Fault, nifti, published

mirror = download_server.mirror

CT = "/images/case_00000.nii.gz"
GOOD = published(CT)
OTHER = published("/images/case_00001.nii.gz")
TRIES = 5


def mask(number):
    return f"/kits19/case_{number:05d}/segmentation.nii.gz"


def names(folder):
    """Everything in the folder, hidden files too, but for the lock."""
    found = (path.relative_to(folder).as_posix() for path in folder.rglob("*"))
    return sorted(name for name in found if name != ".download.lock")


def fetch(folder, context=None):
    return fetch_image("case_00000", folder, context).read_bytes()


def ranges(mirror):
    return [request.headers.get("Range") for request in mirror.requests_for(CT)]


def interrupt(mirror, folder, after=5000):
    """Cancel a download that has stalled."""
    mirror.faults[CT] = [Fault(stall_after=after)]
    context = LocalContext(lambda fraction, message: fraction and context.cancel())
    with pytest.raises(CancelledError):
        fetch(folder, context)


def test_chosen_cases_arrive_as_published_and_only_once(mirror, tmp_path):
    seen = []
    plan = plan_download("kits23", tmp_path, "299-400", images=True)
    report = download(plan, LocalContext(lambda *step: seen.append(step)))
    assert (len(report.fetched), report.failures) == (5, ())
    for file in plan.files:
        assert file.path.read_bytes() == published(file.url.removeprefix(mirror.url))
    assert len(names(tmp_path)) == 5 + 2
    assert seen[-1][0] == 1
    assert seen[-1][1].endswith("kB, 5 of 5 files")
    assert "about" not in seen[-1][1]
    again = download(plan_download("kits23", tmp_path, "299-400", images=True))
    assert "already" in again.describe()
    assert len(mirror.requests) == 5


@pytest.mark.parametrize(("release", "case"), [("kits19", 61), ("kits23", 38)])
def test_real_files_pass_and_open_as_their_release(release, case, mirror, tmp_path, shared):
    plan = plan_download(release, tmp_path, [case])
    for file in plan.files:
        path = file.url.removeprefix(mirror.url)
        mirror.files[path] = (shared / f"data{path}").read_bytes()
    assert download(plan).failures == ()
    cohort = kitsview.open_cohort(tmp_path)
    assert cohort.release.lower() == release
    assert cohort[f"case_{case:05d}"].read_mask().to_volume().array.max() == 2


def test_cut_connections_resume_for_as_long_as_they_get_further(mirror, tmp_path):
    mirror.faults[CT] = [Fault(cut_after=1000)] * 8
    assert fetch(tmp_path) == GOOD
    assert ranges(mirror) == [None, *(f"bytes={1000 * step}-" for step in range(1, 9))]
    assert all("If-Range" in request.headers for request in mirror.requests[1:])


@pytest.mark.parametrize(
    ("setting", "resumes"),
    [
        ({"ranges": False}, True),
        ({"validator": "date"}, True),
        ({"validator": "weak"}, False),
        ({"validator": "none"}, False),
        ({"lengths": False, "checksums": False}, False),
    ],
    ids=str,
)
def test_plainer_servers_give_the_same_file(setting, resumes, mirror, tmp_path):
    vars(mirror).update(setting)
    mirror.faults[CT] = [Fault(cut_after=1000)]
    assert fetch(tmp_path) == GOOD
    assert ranges(mirror) == [None, "bytes=1000-" if resumes else None]


def test_a_server_that_never_gets_further_is_given_up(mirror, tmp_path):
    mirror.ranges = False
    mirror.faults[CT] = [Fault(cut_after=1000)] * 20
    with pytest.raises(InputError, match=r"connection to 127\.0\.0\.1 failed"):
        fetch(tmp_path)
    assert len(mirror.requests) == TRIES
    assert not (tmp_path / "case_00000/imaging.nii.gz").exists()


def test_cancel_cuts_a_stalled_transfer_and_the_next_resumes(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", None)  # so that only Cancel can end it
    interrupt(mirror, tmp_path)
    assert len(mirror.requests) == 1
    assert not list(tmp_path.rglob("*.gz"))
    assert fetch(tmp_path) == GOOD
    assert ranges(mirror) == [None, "bytes=5000-"]
    assert names(tmp_path) == ["case_00000", "case_00000/imaging.nii.gz"]


def test_a_stall_times_out_and_resumes(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.5)
    mirror.faults[CT] = [Fault(stall_after=700)]
    assert fetch(tmp_path) == GOOD
    assert ranges(mirror)[-1] == "bytes=700-"


@pytest.mark.parametrize("if_range", [True, False])
def test_a_file_that_changed_meanwhile_starts_again(if_range, mirror, tmp_path):
    interrupt(mirror, tmp_path)
    mirror.files[CT], mirror.if_range = OTHER, if_range
    assert fetch(tmp_path) == OTHER


def test_the_wrong_range_is_not_appended(mirror, tmp_path):
    wrong = Fault(headers={"Content-Range": f"bytes 0-99/{len(GOOD)}"})
    mirror.faults[CT] = [Fault(cut_after=1000), wrong]
    assert fetch(tmp_path) == GOOD
    assert ranges(mirror) == [None, "bytes=1000-", None]


def test_a_complete_partial_file_is_only_verified(mirror, tmp_path):
    interrupt(mirror, tmp_path)
    (tmp_path / "case_00000/.imaging.nii.gz.part").write_bytes(GOOD)
    assert fetch(tmp_path) == GOOD
    assert ranges(mirror) == [None, f"bytes={len(GOOD)}-"]


def test_a_spoilt_partial_file_is_fetched_again(mirror, tmp_path):
    interrupt(mirror, tmp_path)
    (tmp_path / "case_00000/.imaging.nii.gz.part").write_bytes(GOOD[:2000] + bytes(3000))
    assert fetch(tmp_path) == GOOD


@pytest.mark.parametrize(
    ("body", "checksums", "cause"),
    [
        (b"\n<!DOCTYPE html><title>Sign in</title>", True, "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", True, "LFS pointer"),
        (OTHER, True, "checksum"),
        (b"", False, "not a compressed NIfTI"),
        (GOOD[:-20], False, "truncated"),
        (GOOD[:-8] + bytes(4) + GOOD[-4:], False, "damaged"),
        (gzip.compress(gzip.decompress(GOOD)[:-1]), False, "ends before"),
        (gzip.compress(bytes(2000)), False, "not a NIfTI"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_content_never_counts(body, checksums, cause, mirror, tmp_path):
    mirror.checksums, mirror.faults[CT] = checksums, [Fault(body=body)] * TRIES
    with pytest.raises(InputError, match=cause) as raised:
        fetch(tmp_path)
    assert raised.value.path == tmp_path / "case_00000/imaging.nii.gz"
    assert names(tmp_path) == []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Fault(headers={"Content-Length": 10**12}), "too large"),
        (Fault(302, {"Location": f"/storage{CT}"}), "leads nowhere"),
        (Fault(403), "403 Forbidden"),
        (Fault(429, {"Retry-After": 7200}), "120 minutes"),
    ],
)
def test_hopeless_answers_fail_with_their_cause(fault, cause, mirror, tmp_path):
    mirror.faults[CT] = [fault] * 30
    with pytest.raises(InputError, match=cause):
        fetch(tmp_path)
    assert names(tmp_path) == []


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(as_date, mirror, tmp_path):
    start = time.monotonic()
    wait = formatdate(time.time() + 2, usegmt=True) if as_date else 1
    mirror.faults[CT] = [Fault(429, {"Retry-After": wait}), Fault(503, {"Retry-After": "soon"})]
    assert fetch(tmp_path) == GOOD
    assert mirror.requests[1].time - start >= 1


def test_a_long_wait_is_shown_and_can_be_cancelled(mirror, tmp_path):
    mirror.faults[CT] = [Fault(429, {"Retry-After": 60})]
    context = LocalContext(lambda _, message: "asks to wait" in message and context.cancel())
    with pytest.raises(CancelledError):
        fetch(tmp_path, context)
    assert len(mirror.requests) == 1


def test_one_missing_file_does_not_lose_the_others(mirror, tmp_path):
    mirror.files[mask(2)] = None
    report = download(plan_download("kits19", tmp_path, "0-5"))
    assert len(report.fetched) == 6
    assert [error.path.parent.name for error in report.failures] == ["case_00002"]
    assert "404 Not Found" in report.describe()
    assert len(mirror.requests_for(mask(2))) == 1
    assert [file.name for file in plan_download("kits19", tmp_path, "0-5").files] == [
        "case_00002/segmentation.nii.gz"
    ]


def test_a_failing_server_is_not_asked_for_every_file(mirror, tmp_path):
    mirror.faults.update({mask(number): [Fault(503)] * TRIES for number in range(210)})
    report = download(plan_download("kits19", tmp_path))
    assert len(report.failures) == 210
    assert len({request.path for request in mirror.requests}) < 10


def test_no_network_is_one_message(mirror, tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(InputError, match="Check the network"):
            download(plan_download("kits19", tmp_path, mirror=address))
    assert names(tmp_path) == []


def test_no_mask_arrives_without_its_record(mirror, tmp_path):
    mirror.files["/kits19/kits.json"] = published("/kits23/kits23.json")
    with pytest.raises(InputError, match="not the clinical record"):
        download(plan_download("kits19", tmp_path))
    assert names(tmp_path) == []


def test_an_old_plan_cannot_mix_releases(mirror, tmp_path):
    old = plan_download("kits19", tmp_path, [1])
    download(plan_download("kits23", tmp_path, [0]))
    with pytest.raises(InputError, match="holds KiTS23"):
        download(old)


def test_good_files_are_kept_even_if_they_came_after_the_plan(mirror, tmp_path):
    plan = plan_download("kits19", tmp_path, [0], images=True)
    own = [published("/kits19/kits.json") + b"\n", published(mask(1)), OTHER]
    for file, content in zip(plan.files, own, strict=True):
        file.path.parent.mkdir(exist_ok=True)
        file.path.write_bytes(content)
    download(plan)
    assert fetch(tmp_path) == OTHER
    assert [file.path.read_bytes() for file in plan.files] == own


def test_a_good_file_in_another_form_is_kept(mirror, tmp_path):
    unpacked = nibabel.Nifti2Image(np.ones((4, 5, 6), "f4"), np.eye(4)).to_bytes()
    (tmp_path / "case_00000").mkdir()
    (tmp_path / "case_00000/imaging.nii.gz").write_bytes(unpacked)
    assert fetch(tmp_path) == unpacked


@pytest.mark.parametrize("damaged", [b"", b"version https://git-lfs", GOOD[:9000]], ids=len)
def test_a_damaged_file_is_replaced(damaged, mirror, tmp_path):
    (tmp_path / "case_00000").mkdir()
    (tmp_path / "case_00000/imaging.nii.gz").write_bytes(damaged)
    assert fetch(tmp_path) == GOOD


def test_a_ct_is_not_put_beside_a_mask_of_something_else(mirror, tmp_path):
    (tmp_path / "case_00000").mkdir()
    (tmp_path / "case_00000/segmentation.nii.gz").write_bytes(nifti(np.ones((4, 5, 6), "u1")))
    with pytest.raises(InputError, match="8×32×32 voxels and the mask here has 4×5×6"):
        fetch(tmp_path)
    assert names(tmp_path) == ["case_00000", "case_00000/segmentation.nii.gz"]


def test_a_full_disk_is_found_first(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    with pytest.raises(InputError, match=r"needs about 19\.0 GB and the disk has 1\.0 MB"):
        download(plan_download("kits19", tmp_path, images=True))
    assert mirror.requests == []
    with pytest.raises(InputError, match="Make room"):
        fetch(tmp_path)


def test_a_read_only_folder_is_refused_before_any_request(mirror, tmp_path, monkeypatch):
    def refuse(path):  # permission bits would not stop root
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "touch", refuse)
    with pytest.raises(InputError, match=r"Read-only.*folder that you may write to"):
        fetch(tmp_path)
    assert mirror.requests == []


def test_two_downloads_do_not_share_a_folder(mirror, tmp_path):
    with claimed(tmp_path), pytest.raises(InputError, match="Another download"):
        fetch(tmp_path)
    assert fetch(tmp_path) == GOOD
