"""Whether a window can open, found out before Qt tries: Qt aborts the process if it cannot."""

import ctypes
import os
import re
import sys
import threading
from importlib.util import find_spec
from pathlib import Path

from kitsview.core.errors import InputError

_ANSWER_SECONDS = 10.0
_WITHOUT_WINDOW = "Commands such as `kitsview run` need no window."
_IRREGULAR_DEBIAN_NAMES = {
    "libGLdispatch.so.0": "libglvnd0",
    "libgcc_s.so.1": "libgcc-s1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgthread-2.0.so.0": "libglib2.0-0",
    "libz.so.1": "zlib1g",
}


def has_display() -> bool:
    """Whether there is reason to expect a screen that the user can see."""
    if os.environ.get("QT_QPA_PLATFORM"):
        return True
    if sys.platform in ("darwin", "win32"):  # their windows cannot be forwarded over SSH
        return not os.environ.get("SSH_CONNECTION")
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def check_qt() -> None:
    """Raise InputError unless one of the platform plugins that Qt will try can start."""
    folder = _plugin_folder()
    if folder is None:
        return
    problems = []
    for platform in _platforms():
        try:
            _load_plugin(platform, folder)
            _reach_display(platform)
        except InputError as problem:
            problems.append(problem)
        else:
            return
    raise problems[-1]


def _plugin_folder() -> Path | None:
    """Only the Linux wheel needs checking. Other builds of Qt bring what they need."""
    package = find_spec("PySide6")
    if sys.platform != "linux" or package is None or package.origin is None:
        return None
    folder = Path(package.origin).parent / "Qt" / "plugins" / "platforms"
    return folder if folder.is_dir() else None


def _platforms() -> list[str]:
    """In the order that QGuiApplication tries them."""
    entries = os.environ.get("QT_QPA_PLATFORM", "").lower().split(";")
    if chosen := [re.split("[:-]", entry)[0] for entry in entries if entry]:
        return chosen
    if os.environ.get("WAYLAND_DISPLAY") or os.environ.get("XDG_SESSION_TYPE") == "wayland":
        return ["wayland", "xcb"] if os.environ.get("DISPLAY") else ["wayland"]
    return ["xcb"]


def _load_plugin(platform: str, folder: Path) -> None:
    """Qt finds the libraries already loaded, so this adds nothing to the start."""
    plugins = {re.split("[-.]", path.name)[0]: path for path in sorted(folder.glob("libq*.so"))}
    plugin = plugins.get(f"libq{platform}")
    if plugin is None:
        raise InputError(
            f"QT_QPA_PLATFORM asks for “{platform}”, which Qt does not have.",
            f"Unset it, or choose one of: {', '.join(name[4:] for name in plugins)}.",
        )
    try:
        ctypes.CDLL(str(plugin))
    except OSError as error:
        if missing := _missing_libraries(plugin):
            raise InputError(
                f"The window needs system libraries that are missing: {', '.join(missing)}.",
                _how_to_install(missing),
            ) from error
        raise InputError(
            f"Qt’s {platform} plugin cannot be loaded ({error}).",
            f"If LD_LIBRARY_PATH leads to another Qt, unset it. {_WITHOUT_WINDOW}",
        ) from error


def _missing_libraries(plugin: Path) -> list[str]:
    """The loader stops at the first one; ldd lists them all."""
    import subprocess

    try:
        listing = subprocess.run(["ldd", plugin], capture_output=True, text=True).stdout
    except OSError:
        return []
    return sorted(set(re.findall(r"(\S+) => not found", listing)))


def _how_to_install(libraries: list[str]) -> str:
    for_apt = " ".join(sorted(set(map(debian_package, libraries))))
    for_dnf = " ".join(f"'{library}()(64bit)'" for library in libraries)
    return (
        f"Install them and start again.\n  Debian, Ubuntu: sudo apt install {for_apt}\n"
        f"  Fedora, RHEL:   sudo dnf install {for_dnf}\n{_WITHOUT_WINDOW}"
    )


def debian_package(library: str) -> str:
    """The package of a shared library, which Debian Policy 8.1 names after it."""
    stem, _, version = library.lower().replace("_", "-").partition(".so.")
    regular = f"{stem}-{version}" if stem[-1].isdigit() else stem + version
    return _IRREGULAR_DEBIAN_NAMES.get(library, regular)


def _reach_display(platform: str) -> None:
    if platform == "xcb":
        variable, connect = "DISPLAY", _x_answers
    elif platform == "wayland" and "WAYLAND_SOCKET" not in os.environ:  # that serves only once
        variable, connect = "WAYLAND_DISPLAY", _wayland_answers
    else:
        return
    answers: list[bool] = []
    attempt = threading.Thread(target=lambda: answers.append(connect()), daemon=True)
    attempt.start()
    attempt.join(_ANSWER_SECONDS)
    if not any(answers):
        raise InputError(
            f"The display does not answer, or refuses you ({variable}={os.getenv(variable, '')}).",
            "Start kitsview from a desktop session or through `ssh -X`. "
            f"To work in the terminal, unset {variable} and QT_QPA_PLATFORM.",
        )


def _x_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    # Left open: an X server resets when its only client leaves, and would then turn Qt away.
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    return not xcb.xcb_connection_has_error(connection)


def _wayland_answers() -> bool:
    wayland = ctypes.CDLL("libwayland-client.so.0")
    wayland.wl_display_connect.restype = ctypes.c_void_p
    connection = wayland.wl_display_connect(None)
    if connection:
        wayland.wl_display_disconnect(ctypes.c_void_p(connection))
    return bool(connection)
