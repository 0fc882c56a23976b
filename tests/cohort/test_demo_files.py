import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kitsview.cohort.demo import cache, open_demo, write_demo
from kitsview.cohort.opening import open_cohort
from kitsview.core.context import LocalContext
from kitsview.core.errors import CancelledError, InputError


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def cancelling():
    context = LocalContext(lambda fraction, message: fraction > 0 and context.cancel())
    return context


@pytest.fixture
def small_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KITSVIEW_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "PATIENTS", 3)
    return lambda context=None: cache.cached_folder(context or LocalContext())


def test_the_demo_is_marked_and_can_go_to_a_worker_process(demo):
    assert (demo.name, demo.synthetic, demo.release) == ("Demo cohort (synthetic)", True, "")
    assert "synthetic" in demo.notes[0]
    assert len(demo) == len(demo.cases) == 120
    case = pickle.loads(pickle.dumps(demo["case_00002"]))
    assert list(case.images) == ["CT", "nephrographic"]
    assert case.read_mask().labels[3].name == "cyst"


def test_a_later_open_writes_nothing_and_loads_no_heavy_library(demo):
    path = demo["case_00000"].mask_path
    written = path.stat().st_mtime_ns
    code = (
        "import sys; from kitsview.cohort.demo import open_demo; open_demo();"
        "print({'numba', 'nibabel', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert open_demo()["case_00000"].mask_path.stat().st_mtime_ns == written


@pytest.mark.parametrize("name", ["kits.json", "case_00001/segmentation.nii.gz", "checksum"])
@pytest.mark.parametrize("damage", ["lost", "cut", "changed"])
def test_a_damaged_cache_is_made_again(small_cache, name, damage):
    folder = small_cache()
    whole, file = contents(folder), folder / name
    data = file.read_bytes()
    file.unlink()
    if damage != "lost":
        file.write_bytes(data[:20] if damage == "cut" else data[::-1])
    assert contents(small_cache()) == whole


def test_another_version_makes_its_own_files(small_cache, monkeypatch):
    old = small_cache()
    monkeypatch.setattr(cache, "__version__", "another")
    assert small_cache() != old


def test_two_writers_at_once_after_an_interrupted_one(small_cache, tmp_path):
    with pytest.raises(CancelledError):
        small_cache(cancelling())
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(small_cache, [None, None])
    write_demo(tmp_path / "alone", LocalContext(), images=False, patients=3)
    assert first == second
    assert contents(first).items() >= contents(tmp_path / "alone").items()


def test_a_written_demo_reopens_as_synthetic_with_the_same_images(demo, tmp_path):
    write_demo(tmp_path, LocalContext(), patients=2, second_phase=True)
    cohort = open_cohort(tmp_path)
    assert (cohort.name, cohort.notes, cohort.release) == (demo.name, demo.notes, "")
    assert cohort.synthetic
    assert open_cohort(tmp_path / "case_00001").synthetic
    case = cohort["case_00001"]
    assert case.labels[3].name == "cyst"
    for phase in ("CT", "nephrographic"):
        assert np.array_equal(case.read_image(phase).array, demo[case.id].read_image(phase).array)


def test_the_same_seed_gives_the_same_bytes(tmp_path):
    for name, seed in (("a", 5), ("b", 5), ("c", 7)):
        write_demo(tmp_path / name, LocalContext(), patients=1, seed=seed)
    a, b, c = (contents(tmp_path / name) for name in "abc")
    assert a == b
    assert len(a) == 4
    assert all(a[file] != c[file] for file in a)


def test_cancel_leaves_the_folder_empty(tmp_path):
    with pytest.raises(CancelledError):
        write_demo(tmp_path, cancelling(), images=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (".", {}, "already holds files"),
        ("kits.json", {}, "cannot be written"),
        ("new", {"patients": 0}, "0 patients"),
        ("new", {"seed": -1}, "negative"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, target, options, message):
    (tmp_path / "kits.json").write_text("mine")
    with pytest.raises(InputError, match=message):
        write_demo(tmp_path / target, LocalContext(), **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
