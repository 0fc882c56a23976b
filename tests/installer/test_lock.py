import re
import tomllib
from itertools import product
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
TEXT = (ROOT / "installer" / "requirements.lock").read_text("utf-8")
PINS = [Requirement(line) for line in TEXT.splitlines() if not line.startswith("#")]
SYSTEMS = {"linux": "Linux", "darwin": "Darwin", "win32": "Windows"}


@pytest.mark.parametrize(("system", "minor"), list(product(SYSTEMS, range(11, 15))))
def test_every_dependency_has_one_locked_version_that_fits(system, minor):
    machine = {
        "sys_platform": system,
        "platform_system": SYSTEMS[system],
        "python_version": f"3.{minor}",
        "python_full_version": f"3.{minor}.1",
    }

    def applying(requirements):
        return [each for each in requirements if not each.marker or each.marker.evaluate(machine)]

    extras = PROJECT["optional-dependencies"]
    declared = map(Requirement, [*PROJECT["dependencies"], *extras["test"], *extras["lint"]])
    for wanted in applying(declared):
        pins = [pin for pin in applying(PINS) if pin.name == canonicalize_name(wanted.name)]
        fits = [str(pin.specifier).removeprefix("==") in wanted.specifier for pin in pins]
        assert fits == [True], f"{wanted} is not locked: run the command at the top of the lock"


def test_lock_holds_exact_versions_and_no_address():
    assert all(re.fullmatch(r"==[^,*]+", str(pin.specifier)) and not pin.extras for pin in PINS)
    assert not re.search(r"://|\s/|[A-Z]:\\|index-url|find-links", TEXT)


def test_the_manual_gives_the_command_that_made_the_lock():
    command = TEXT.splitlines()[1].lstrip("# ")
    assert command in (ROOT / "docs" / "install.md").read_text("utf-8")
