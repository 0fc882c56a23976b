import json
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitsview.cohort.download import RELEASES, image_file, plan_download
from kitsview.core.errors import InputError
from tests.cohort.download_server import published

MASK = published("/kits19/case_00000/segmentation.nii.gz")
CT = published("/images/case_00000.nii.gz")


def lay(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def record(count):
    return json.dumps([{"case_id": f"case_{number:05d}"} for number in range(count)]).encode()


@pytest.mark.parametrize(
    ("release", "base", "name"),
    [
        ("kits19", "kits19/master/data", "kits.json"),
        ("KiTS23", "kits23/main/dataset", "kits23.json"),
    ],
)
def test_addresses_are_the_published_ones(release, base, name, tmp_path, monkeypatch):
    monkeypatch.delenv("KITSVIEW_MIRROR", raising=False)
    assert [file.url for file in plan_download(release, tmp_path, [7], images=True).files] == [
        f"https://raw.githubusercontent.com/neheller/{base}/{name}",
        f"https://raw.githubusercontent.com/neheller/{base}/case_00007/segmentation.nii.gz",
        "https://huggingface.co/datasets/neheller/KiTS-Challenge-Imaging"
        "/resolve/main/images/case_00007.nii.gz",
    ]


@pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)
def test_case_ids_are_those_of_the_real_record(release, shared):
    rows = json.loads((shared / "data" / release.key / release.record_name).read_bytes())
    assert release.case_ids == tuple(row["case_id"] for row in rows)


def test_real_folder_needs_only_its_cts_and_the_estimate_is_near(shared, tmp_path):
    folder = shared / "data" / "kits19"
    assert plan_download("kits19", folder).files == ()
    assert {file.kind for file in plan_download("kits19", folder, images=True).files} == {"CT"}
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    assert plan_download("kits19", tmp_path).estimated_bytes == pytest.approx(size, rel=0.1)


def test_real_files_pass_the_thorough_check(shared, tmp_path):
    shutil.copyfile(shared / "data/kits23/kits23.json", tmp_path / "kits23.json")
    mask = "case_00038/segmentation.nii.gz"
    lay(tmp_path, {mask: (shared / "data/kits23" / mask).read_bytes()})
    assert plan_download("kits23", tmp_path, [38], recheck=True).files == ()
    assert plan_download("kits19", shared / "data/kits19", [15, 61], recheck=True).files == ()


def test_plan_shows_size_and_licence_and_writes_nothing(tmp_path):
    text = plan_download("kits23", tmp_path / "new", images=True).describe()
    for part in (
        "1 record, 489 masks, 489 CTs",
        "about 44.2 GB (an estimate",
        "BY-NC-SA",
        "Heller",
    ):
        assert part in text
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("cases", "numbers"),
    [
        ("3, 1;case_00001", [1, 3]),
        (["298 – 401"], [298, 299, 400, 401]),
        (["Case_00587-case_00999"], [587, 588]),
        (range(2), [0, 1]),
    ],
)
def test_cases_as_typed(cases, numbers):
    assert RELEASES["kits23"].choose(cases) == tuple(f"case_{number:05d}" for number in numbers)


@pytest.mark.parametrize("cases", ["350", "300-399", "9-3", "../x", "", [], [-1], [5, -7]])
def test_unknown_cases_are_refused_with_the_numbering(cases):
    with pytest.raises(InputError, match="0-299, 400-588"):
        RELEASES["kits23"].choose(cases)


@given(st.text("0123456789-–, case_"))
def test_any_text_gives_cases_of_the_release_or_a_message(text):
    try:
        chosen = RELEASES["kits19"].choose(text)
    except InputError:
        return
    assert chosen
    assert set(chosen) <= set(RELEASES["kits19"].case_ids)


def test_bad_names_are_refused(tmp_path):
    with pytest.raises(InputError, match="kits19 or kits23"):
        plan_download("kits21", tmp_path)
    with pytest.raises(InputError, match="no CT"):
        image_file("../case_00000", tmp_path)
    with pytest.raises(InputError, match="not a web address"):
        plan_download("kits19", tmp_path, mirror="somewhere")


@pytest.mark.parametrize(
    ("release", "files", "cause"),
    [
        ("kits23", {"kits.json": record(210)}, "holds KiTS19"),
        ("kits19", {"kits23.json": published("/kits23/kits23.json")}, "holds KiTS23"),
        ("kits19", {"kits.json": record(300)}, "not the record"),  # KiTS21
        ("kits19", {"kits.json": record(120)}, "not the record"),  # the demo cohort
        ("kits19", {"kits.json": b"<html>"}, "not the record"),
        ("kits19", {"case_00000/segmentation.nii.gz": MASK}, "no record"),
    ],
)
def test_releases_are_never_mixed(release, files, cause, tmp_path):
    lay(tmp_path, files)
    with pytest.raises(InputError, match=cause):
        plan_download(release, tmp_path)


def test_a_clone_of_the_repository_is_completed_in_place(tmp_path):
    pointer = b"version https://git-lfs.github.com/spec/v1\n"
    case = {"segmentation.nii.gz": MASK, "imaging.nii.gz": pointer}
    lay(tmp_path / "data", {"kits.json": record(210)})
    lay(tmp_path / "data/case_00000", case)
    plan = plan_download("kits19", tmp_path, [0], images=True)
    assert plan.damaged == (tmp_path / "data/case_00000/imaging.nii.gz",)
    assert ([file.kind for file in plan.files], plan.present) == (["CT"], 2)


def test_recheck_finds_a_file_that_another_program_cut_short(tmp_path):
    lay(tmp_path, {"case_00000/imaging.nii.gz": CT[:-4]})
    assert len(plan_download("kits19", tmp_path, [0], images=True, recheck=True).damaged) == 1


def test_planning_loads_no_network_code(tmp_path):
    code = (
        "import sys; from kitsview.cohort.download import plan_download;"
        "plan_download('kits19', sys.argv[1]); print({'httpx', 'anyio'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path]).strip() == b"set()"
