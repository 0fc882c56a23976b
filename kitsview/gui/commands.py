"""Every menu command, declared once with its keys."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from kitsview.analyses import registry
from kitsview.gui.viewer.scene import WINDOW_PRESETS

if TYPE_CHECKING:
    from kitsview.gui.main_window import MainWindow

_OPACITY_STEP = 0.1


@dataclass(frozen=True)
class Command:
    menu: str
    """Such as "View" or "View/Window"."""
    title: str
    run: Callable[[], object]
    keys: tuple[str, ...] = ()
    checked: Callable[[], bool] | None = None
    enabled: Callable[[], bool] | None = None
    hint: str = ""
    separated: bool = False
    """It begins a new group of its menu."""


def opening_commands(window: "MainWindow") -> Iterator[Command]:
    yield Command("File", "Open folder…", window.ask_for_folder, ("Ctrl+O",))
    yield Command("File", "Open file…", window.ask_for_file, ("Ctrl+G",))
    yield Command("File", "Open the demo cohort", partial(window.workspace.open, "demo"))


def file_commands(window: "MainWindow") -> Iterator[Command]:
    workspace = window.workspace
    yield Command("File", "Next case", partial(workspace.step_case, 1), ("N",), separated=True)
    yield Command("File", "Previous case", partial(workspace.step_case, -1), ("P",))
    yield Command("File", "Quit", window.close, ("Ctrl+Q",), separated=True)


def view_commands(window: "MainWindow") -> Iterator[Command]:
    viewer, display = window.viewer, window.viewer.display

    def switch(title: str, field: str, *keys: str, separated: bool = False) -> Command:
        def is_on() -> bool:
            return getattr(display.look, field)

        def flip() -> None:
            display.set(**{field: not is_on()})

        return Command("View", title, flip, keys, is_on, separated=separated)

    def fade(step: float) -> None:
        display.set(opacity=min(max(display.look.opacity + step, 0), 1))

    yield Command("View", "Review layout", window.layouts.review, ("Ctrl+1",))
    yield Command("View", "Analyse layout", window.layouts.analyse, ("Ctrl+2",))
    yield switch("Masks", "masks", "S", "G", separated=True)
    yield Command("View", "Fainter masks", partial(fade, -_OPACITY_STEP), ("A",))
    yield Command("View", "Stronger masks", partial(fade, _OPACITY_STEP), ("D",))
    yield switch("Crosshair", "crosshair", "X")
    yield switch("Smooth sampling", "smooth")
    yield Command("View", "Fit the image", viewer.fit, ("R",))
    for name in WINDOW_PRESETS:
        yield Command("View/Window", name, partial(viewer.controls.use_preset, name))
    automatic = partial(viewer.controls.use_preset, "Automatic")
    yield Command("View/Window", "Automatic", automatic, ("Alt+I",))
    for dock in window.layouts.docks.values():
        action = dock.toggleViewAction()
        yield Command("View/Panels", dock.windowTitle(), action.trigger, checked=action.isChecked)
    for name in ("dark", "light"):
        yield Command("View/Theme", name.title(), partial(window.use_theme, name))


def analysis_commands(window: "MainWindow") -> Iterator[Command]:
    def can_run(reads_images: bool) -> bool:
        cohort = window.workspace.cohort
        return cohort is not None and (bool(cohort.cases) or not reads_images)

    for name, menu in registry.menus_by_name().items():
        analysis = registry.find(name)
        enabled = partial(can_run, analysis.reads_images)
        opener = partial(window.open_analysis, name)
        yield Command(menu, f"{analysis.title}…", opener, enabled=enabled, hint=analysis.summary)


def help_commands(window: "MainWindow") -> Iterator[Command]:
    yield Command("Help", "About kitsview", window.show_about)
