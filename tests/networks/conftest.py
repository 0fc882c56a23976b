import pytest

from tests.networks.phantoms import phantom_cohort


@pytest.fixture(scope="module")
def phantoms(tmp_path_factory):
    return phantom_cohort(tmp_path_factory.mktemp("phantoms"))
