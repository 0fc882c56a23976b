"""The checkout's .venv: made, kept up to date and entered with the standard library alone.

`python3 installer/environment.py [EXTRA...]` only sets it up, and insists on the locked versions.
"""

import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from python_check import OLDEST

ROOT = Path(__file__).resolve().parent.parent
LOCK = ROOT / "installer" / "requirements.lock"
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
STAMP = VENV / "setup.done"
"""A fingerprint, then the extras installed. It exists only while the environment is whole."""
LOG = VENV / "setup.log"
TURN = VENV / "setup.lock"

# -P keeps the working directory, which may hold anything, off the import path.
_MODULE = [str(PYTHON), "-P", "-m"]
# Users have no compiler, so take wheels, but for the pure Python packages that publish none.
_WHEELS = ["--only-binary", ":all:", "--no-binary", "autograd-gamma"]
_NETWORK_FAILURE = re.compile(
    r"connection broken|ConnectionError|ProxyError|SSLError|TimeoutError|Could not fetch URL"
)


class SetupError(Exception):
    """Why the environment cannot be made, and what to do."""


def hand_over(module: str, arguments: Sequence[str], extras: Sequence[str] = ()) -> NoReturn:
    """Become `python -m module` of a ready environment."""
    prepare(extras)
    command = [*_MODULE, module, *arguments]
    if sys.platform == "win32":  # its exec would return to the prompt at once
        signal.signal(signal.SIGINT, lambda *_: None)  # the child gets Ctrl+C too, and decides
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


def pytest_arguments(given: Sequence[str]) -> list[str]:
    """Point pytest at this checkout from any folder, unless the arguments already name tests."""
    named = [
        Path(argument.partition("::")[0])
        for option, argument in zip(["", *given], given, strict=False)
        if option not in ("-k", "-m", "--deselect", "--ignore")
    ]
    chosen = any(path.resolve().is_relative_to(ROOT / "tests") and path.exists() for path in named)
    return ["-c", str(ROOT / "pyproject.toml"), *([] if chosen else [str(ROOT / "tests")]), *given]


def prepare(extras: Sequence[str], *, only_locked: bool = False) -> None:
    """Return once the environment is ready, or exit with the reason."""
    try:
        if _is_ready(extras):
            return
        with _own_turn():
            if not _is_ready(extras):
                _set_up(sorted({*extras, *_stamp()[1:]}), only_locked)
    except SetupError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"Set-up failed: {error}.\nKeep kitsview in a folder you may write to, with room.")
    except KeyboardInterrupt:
        _say("\nSet-up was interrupted. The same command will finish it.")
        sys.exit(130)


def _stamp() -> list[str]:
    return STAMP.read_text("utf-8").split() if STAMP.exists() else []


def _is_ready(extras: Sequence[str]) -> bool:
    stamp = _stamp()
    return PYTHON.exists() and stamp[:1] == [_fingerprint()] and set(extras) <= set(stamp)


def _fingerprint() -> str:
    """Changes with the dependencies, and when the checkout or its Python is moved or replaced."""
    settings = (VENV / "pyvenv.cfg").read_bytes() if (VENV / "pyvenv.cfg").exists() else b""
    homes = re.findall(rb"(?m)^home = ([^\r\n]*)", settings)
    places = (ROOT, PYTHON.resolve(), [Path(os.fsdecode(home)).exists() for home in homes])
    declared = (ROOT / "pyproject.toml").read_bytes() + LOCK.read_bytes()
    return hashlib.sha256(declared + ascii(places).encode()).hexdigest()


@contextmanager
def _own_turn() -> Iterator[None]:
    """Wait for any other set-up of this checkout. The system frees the lock of one that died."""
    VENV.mkdir(exist_ok=True)
    with TURN.open("w") as held:
        if not _try_lock(held.fileno()):
            _say("Waiting for another set-up of kitsview to finish...")
            while not _try_lock(held.fileno()):
                time.sleep(0.2)
        yield


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # any other error means a disk without locks, as on some clusters
        return not isinstance(error, BlockingIOError | PermissionError)
    return True


def _set_up(extras: Sequence[str], only_locked: bool) -> None:
    STAMP.unlink(missing_ok=True)
    LOG.unlink(missing_ok=True)
    _say(f"Setting kitsview up in {VENV}. Later starts skip this.")
    _make_venv()
    _install(extras, only_locked)
    sources = [VENV / ("Lib" if sys.platform == "win32" else "lib"), ROOT / "kitsview"]
    _run([*_MODULE, "compileall", "-qq", "-j0", *map(str, sources)], "Compiling bytecode")
    STAMP.write_text("\n".join([_fingerprint(), *extras]), "utf-8")
    if _run([*_MODULE, "kitsview", "warm-up"], "Compiling the image kernels").returncode:
        _say(f"That failed, so they will be compiled on first use. See {LOG}.")


def _make_venv() -> None:
    probe = [str(PYTHON), "-I", "-c", f"import sys; sys.exit(sys.version_info < {OLDEST})"]
    if not PYTHON.exists() or not (VENV / "pyvenv.cfg").exists() or _run(probe).returncode:
        for name in ("bin", "lib", "Lib", "Scripts"):  # what is left of a Python that is gone
            shutil.rmtree(VENV / name, ignore_errors=True)
        _check_venv_step(_run([sys.executable, "-I", "-m", "venv", "--without-pip", str(VENV)]))
    if _run([*_MODULE, "pip", "--version"]).returncode:
        _check_venv_step(_run([*_MODULE, "ensurepip", "--upgrade"], "Making the environment"))


def _check_venv_step(step: subprocess.CompletedProcess[str]) -> None:
    if step.returncode and re.search(r"No module named (venv|ensurepip)|is disabled", step.stdout):
        package = f"python{sys.version_info.major}.{sys.version_info.minor}-venv"
        raise SetupError(
            "This Python cannot make environments: its venv or ensurepip module is missing.\n"
            f"On Debian or Ubuntu, run this and start again: sudo apt install {package}"
        )
    if step.returncode:
        raise _failure("The environment could not be made.", step)


def _install(extras: Sequence[str], only_locked: bool) -> None:
    project = f".[{','.join(extras)}]" if extras else "."
    command = [*_MODULE, "pip", "install", "--editable", project, "--no-compile", "--no-input"]
    command += [*_WHEELS, "--disable-pip-version-check", "--progress-bar", "off"]
    step = _run([*command, "--constraint", str(LOCK)], "Installing packages")
    if step.returncode and _NETWORK_FAILURE.search(step.stdout):
        raise SetupError(
            "The packages could not be downloaded. Set-up needs the internet, once.\n"
            "Check the connection and start again. Behind a proxy, set HTTPS_PROXY, and PIP_CERT "
            f"if it has its own certificate; for a mirror, set PIP_INDEX_URL.\nDetails: {LOG}"
        )
    unavailable = re.search("ResolutionImpossible|No matching distribution", step.stdout)
    if step.returncode and unavailable and not only_locked:
        _say("Some locked versions are not published for this system. Using the newest that are.")
        step = _run(command, "Installing packages")
    if step.returncode:
        raise _failure("The packages could not be installed.", step)


def _failure(what: str, step: subprocess.CompletedProcess[str]) -> SetupError:
    ending = "\n".join(f"  {line}" for line in step.stdout.splitlines()[-15:])
    return SetupError(f"{what} The last messages were:\n{ending}\nDetails: {LOG}")


def _run(command: Sequence[str], doing: str = "") -> subprocess.CompletedProcess[str]:
    """Run a step with its output in the log. Standard input and output belong to kitsview."""
    started = time.monotonic()
    with LOG.open("ab+") as log:
        offset = log.tell()
        _say(doing and f"  {doing}", end="")
        with subprocess.Popen(
            command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        ) as process:
            while process.poll() is None:
                _say(doing and ".", end="")
                with suppress(subprocess.TimeoutExpired):
                    process.wait(3)
        _say(doing and f" {time.monotonic() - started:.0f} s\n", end="")
        log.seek(offset)
        output = log.read().decode(errors="replace")
    return subprocess.CompletedProcess(command, process.returncode, output)


def _say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


if __name__ == "__main__":
    prepare(sys.argv[1:], only_locked=True)
