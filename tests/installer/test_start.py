"""The real installer and the real pip, on a tiny stand-in for the project, with no network."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

INSTALLER = Path(__file__).parents[2] / "installer"

PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
BACKEND = """
import os, shutil

def build_editable(folder, config_settings=None, metadata_directory=None):
    import zipfile
    name = shutil.copy("kitsview-1-py3-none-any.whl", folder)
    with zipfile.ZipFile(name, "a") as wheel:
        wheel.writestr("kitsview.pth", os.getcwd())
    return os.path.basename(name)
"""
MAIN = """
import json, os, sys, time, part

if sys.argv[1:] == ["warm-up"]:
    sys.exit("a failed warm-up")
if sys.argv[1:] == ["wait"]:
    try:
        print("waiting", flush=True)
        time.sleep(60)
    except KeyboardInterrupt:
        sys.exit(42)
print(json.dumps([sys.argv[1:], os.getcwd(), sys.stdin.read(), part.VERSION, __file__]))
sys.exit(7)
"""


def write_wheel(folder, name, version, files, metadata=""):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        heading = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{info}/METADATA", heading + metadata)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "".join(f"{file},,\n" for file in files))
        for file, text in files.items():
            wheel.writestr(file, text)


class Checkout:
    def __init__(self, folder):
        self.folder, self.root, wheels = folder, folder / "my kitsview é", folder / "wheels"
        shutil.copytree(INSTALLER, self.root / "installer")
        self.write("pyproject.toml", PYPROJECT)
        self.write("backend.py", BACKEND)
        self.write("kitsview/__init__.py", "")
        self.write("kitsview/__main__.py", MAIN)
        self.write("tests/test_one.py", "")
        self.lock(1)
        needs = 'Requires-Dist: part\nProvides-Extra: test\nRequires-Dist: pytest; extra == "test"'
        write_wheel(self.root, "kitsview", 1, {}, needs)
        wheels.mkdir()
        for version in (1, 2):
            write_wheel(wheels, "part", version, {"part.py": f"VERSION = {version}"})
        echo = "import json, sys; print(json.dumps(sys.argv[1:]))"
        write_wheel(wheels, "pytest", 1, {"pytest.py": echo})
        self.variables = {
            **{name: value for name, value in os.environ.items() if not name.startswith("PIP_")},
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_FIND_LINKS": wheels.as_uri(),
            "PIP_NO_INDEX": "1",
            "PYTHONUTF8": "1",
        }

    def write(self, name, text):
        (self.root / name).parent.mkdir(exist_ok=True)
        (self.root / name).write_text(text, "utf-8")

    def lock(self, version):
        self.write("installer/requirements.lock", f"part=={version}\n")

    def begin(self, *arguments, script="start.py", **variables):
        command = [sys.executable, self.root / "installer" / script, *arguments]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        variables = self.variables | variables
        return subprocess.Popen(command, cwd=self.folder, env=variables, encoding="utf-8", **pipes)

    def run(self, *arguments, **options):
        with self.begin(*arguments, **options) as process:
            output, errors = process.communicate("piped", timeout=300)
        return subprocess.CompletedProcess(arguments, process.returncode, output, errors)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """Shared, since making an environment takes seconds."""
    return Checkout(tmp_path_factory.mktemp("installer").resolve())


def test_two_first_starts_set_up_once_and_hand_everything_over(tmp_path):
    checkout = Checkout(tmp_path.resolve())
    (tmp_path / "part.py").write_text("raise SystemExit('imported from the working directory')")
    arguments = ["run", "a b", "", "--json", "é$HOME*"]
    with checkout.begin(*arguments) as first:
        assert "Setting kitsview up" in first.stderr.readline()
        second = checkout.run(*arguments)
        output, errors = first.communicate("piped")
    assert "compiled on first use" in errors
    assert "Setting kitsview up" not in second.stderr
    assert (first.returncode, second.returncode) == (7, 7)
    main = str(checkout.root / "kitsview" / "__main__.py")
    expected = [arguments, str(checkout.folder), "piped", 1, main]
    assert json.loads(output) == json.loads(second.stdout) == expected
    assert list((checkout.root / ".venv").rglob("part.*.pyc"))
    assert checkout.run().stderr == ""

    checkout.root = checkout.root.rename(tmp_path.resolve() / "moved")
    assert Path(json.loads(checkout.run().stdout)[4]).is_relative_to(checkout.root)


def test_a_changed_lock_is_followed_and_tests_run_from_anywhere(checkout):
    checkout.lock(1)
    settings = ["-c", str(checkout.root / "pyproject.toml")]
    everything = checkout.run("-k", "tests", script="test.py")
    assert json.loads(everything.stdout) == [*settings, str(checkout.root / "tests"), "-k", "tests"]
    chosen = f"{checkout.root.name}/tests/test_one.py::test_it"
    assert json.loads(checkout.run(chosen, script="test.py").stdout) == [*settings, chosen]
    assert checkout.run().stderr == ""
    checkout.lock(2)
    assert json.loads(checkout.run().stdout)[3] == 2
    assert checkout.run(script="test.py").stderr == ""


def test_a_lock_that_this_system_cannot_meet_is_relaxed_with_a_note(checkout):
    checkout.lock(3)
    strict = checkout.run(script="environment.py")
    assert (strict.returncode, "could not be installed" in strict.stderr) == (1, True)
    relaxed = checkout.run()
    assert (relaxed.returncode, "not published for this system" in relaxed.stderr) == (7, True)


@pytest.fixture
def ctrl_c():
    """A background job ignores SIGINT, and its children would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_stops_set_up_which_resumes_and_later_reaches_kitsview(checkout):
    checkout.write("pyproject.toml", PYPROJECT + "# changed\n")
    with checkout.begin() as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.communicate()[1]
    assert process.returncode == 130
    with checkout.begin("wait") as process:
        assert process.stdout.readline() == "waiting\n"
        process.send_signal(signal.SIGINT)
        assert "Setting kitsview up" in process.communicate()[1]
    assert process.returncode == 42


def test_no_network(checkout):
    checkout.lock(4)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        index = f"http://127.0.0.1:{unanswered.getsockname()[1]}/"
        result = checkout.run(
            PIP_NO_INDEX="0", PIP_INDEX_URL=index, PIP_RETRIES="1", no_proxy="127.0.0.1"
        )
    assert (result.returncode, result.stdout) == (1, "")
    assert "needs the internet" in result.stderr


def test_a_python_without_ensurepip(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import importlib.machinery as m\n"
        "find = m.PathFinder.find_spec\n"
        "m.PathFinder.find_spec = lambda name, *a: None if name == 'ensurepip' else find(name, *a)"
    )
    result = Checkout(tmp_path).run(PYTHONPATH=str(tmp_path))
    assert result.returncode == 1
    assert f"sudo apt install python3.{sys.version_info.minor}-venv" in result.stderr


@pytest.mark.parametrize("script", ["start.py", "test.py"])
def test_an_old_python(script, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 10, 9)")
    checkout = Checkout(tmp_path)
    result = checkout.run(script=script, PYTHONPATH=str(tmp_path))
    assert (result.returncode, "needs Python 3.11 or later" in result.stderr) == (1, True)
    assert not (checkout.root / ".venv").exists()
