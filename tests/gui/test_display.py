import os
import shutil
import socket
import subprocess
import sys

import pytest

from kitsview.core.errors import InputError
from kitsview.gui import display

PLUGINS = display._plugin_folder()
linux_wheel = pytest.mark.skipif(PLUGINS is None, reason="only the Linux wheel of Qt is checked")
VARIABLES = "DISPLAY QT_QPA_PLATFORM SSH_CONNECTION WAYLAND_DISPLAY WAYLAND_SOCKET XDG_SESSION_TYPE"


@pytest.fixture
def session(monkeypatch):
    """Sets the variables that describe a session, and no others."""

    def use(**variables):
        for name in VARIABLES.split():
            monkeypatch.delenv(name, raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return use


@pytest.fixture
def xcb():
    if missing := display._missing_libraries(PLUGINS / "libqxcb.so"):
        pytest.skip(f"this machine lacks {missing}")


@pytest.fixture
def x_server(xcb):
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield f":{int(server.stdout.readline())}"
        server.terminate()


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    ("system", "variables", "expected"),
    [
        ("linux", {}, False),
        ("linux", {"DISPLAY": "", "QT_QPA_PLATFORM": ""}, False),
        ("linux", {"DISPLAY": ":10", "SSH_CONNECTION": "x"}, True),
        ("linux", {"WAYLAND_DISPLAY": "wayland-0"}, True),
        ("linux", {"QT_QPA_PLATFORM": "offscreen"}, True),
        ("darwin", {}, True),
        ("darwin", {"DISPLAY": ":10", "SSH_CONNECTION": "x"}, False),
        ("darwin", {"QT_QPA_PLATFORM": "cocoa", "SSH_CONNECTION": "x"}, True),
        ("win32", {}, True),
        ("win32", {"SSH_CONNECTION": "x"}, False),
    ],
)
def test_has_display(system, variables, expected, session, monkeypatch):
    session(**variables)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        assert display.has_display() is expected


def test_checking_imports_no_qt(session):
    session(QT_QPA_PLATFORM="offscreen:configfile=none")
    code = "import sys; from kitsview.gui.display import check_qt; check_qt()\n"
    assert python(code + "print('PySide6' in sys.modules)").stdout == "False\n"


@linux_wheel
def test_every_missing_library_is_named(xcb, session, tmp_path, monkeypatch):
    plugin = (PLUGINS / "libqxcb.so").read_bytes()
    plugin = plugin.replace(b"libxcb-cursor.so.0", b"libxcb-absent.so.0")
    plugin = plugin.replace(b"libxkbcommon-x11.so.0", b"libxkbcommon-x99.so.0")
    folder = tmp_path / "plugins" / "platforms"
    folder.mkdir(parents=True)
    (folder / "libqxcb.so").write_bytes(plugin)
    (tmp_path / "lib").symlink_to(PLUGINS.parents[1] / "lib")
    monkeypatch.setattr(display, "_plugin_folder", lambda: folder)
    session(QT_QPA_PLATFORM="xcb")
    with pytest.raises(InputError) as raised:
        display.check_qt()
    message = str(raised.value)
    assert "missing: libxcb-absent.so.0, libxkbcommon-x99.so.0." in message
    assert "sudo apt install libxcb-absent0 libxkbcommon-x99-0\n" in message
    assert "sudo dnf install 'libxcb-absent.so.0()(64bit)' 'libxkbcommon-x99" in message


@linux_wheel
@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="needs Debian's package database")
def test_package_names_are_debians(xcb):
    plugins = [PLUGINS / "libqxcb.so", *PLUGINS.glob("libqwayland*.so")]
    listing = subprocess.check_output(["ldd", *plugins], text=True).splitlines()
    libraries = {line.split()[0] for line in listing if "=> /" in line and "PySide6" not in line}
    libraries = {name for name in libraries if name.startswith(("libx", "libX", "libGL", "libEGL"))}
    libraries |= {"libdbus-1.so.3", "libfontconfig.so.1", "libgthread-2.0.so.0", "libz.so.1"}
    assert len(libraries) > 20
    found = subprocess.check_output(["dpkg-query", "-S", *(f"*/{name}" for name in libraries)])
    owners = {
        (line.rpartition("/")[2], line.partition(":")[0].removesuffix("t64"))
        for line in found.decode().splitlines()
    }
    assert {(name, display.debian_package(name)) for name in libraries} <= owners


@linux_wheel
@pytest.mark.parametrize("listening", [False, True], ids=["refused", "silent"])
def test_a_display_that_does_not_answer(listening, xcb, session, monkeypatch):
    monkeypatch.setattr(display, "_ANSWER_SECONDS", 0.2)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        session(DISPLAY=f"127.0.0.1:{port.getsockname()[1] - 6000}")
        with pytest.raises(InputError, match=f"does not answer.*DISPLAY={os.environ['DISPLAY']}"):
            display.check_qt()


@linux_wheel
def test_an_unknown_platform_lists_the_known_ones(session):
    session(QT_QPA_PLATFORM="windows")
    with pytest.raises(InputError, match=r"“windows”.*offscreen.*xcb"):
        display.check_qt()
    session(QT_QPA_PLATFORM="windows;offscreen")
    display.check_qt()


@linux_wheel
def test_a_dead_wayland_is_refused_unless_qt_can_fall_back_on_x(x_server, session, tmp_path):
    session(WAYLAND_DISPLAY=str(tmp_path / "none"))
    with pytest.raises(InputError, match=r"WAYLAND_DISPLAY=|libwayland"):
        display.check_qt()
    session(WAYLAND_DISPLAY=str(tmp_path / "none"), DISPLAY=x_server)
    started = python(
        "from kitsview.gui.display import check_qt; check_qt()\n"
        "from PySide6.QtGui import QGuiApplication; print(QGuiApplication([]).platformName())"
    )
    assert started.stdout == "xcb\n", started.stderr
