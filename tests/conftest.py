import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep the tests out of the user's own cache and settings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KITSVIEW_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("KITSVIEW_CONFIG", str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference values."""
    default = Path(__file__).parents[2] / "shared"
    folder = Path(os.environ.get("KITSVIEW_TEST_DATA", default)).resolve()
    if not (folder / "data").is_dir():
        reason = f"no real data at {folder}; set KITSVIEW_TEST_DATA"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    return folder


@pytest.fixture(scope="session")
def demo(private_folders):
    import kitsview

    return kitsview.open_cohort("demo")
