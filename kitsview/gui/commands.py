"""Every menu command, declared once with its keys."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal

from kitsview.analyses import registry
from kitsview.analyses.menus import entries
from kitsview.gui.theme import THEMES, current_theme

if TYPE_CHECKING:
    from kitsview.gui.main_window import MainWindow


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
    """It begins a new group of its menu, as does the submenu that it begins."""
    only_in: Literal["menu", "palette"] | None = None


def opening_commands(window: "MainWindow") -> Iterator[Command]:
    yield Command("File", "Open folder…", window.ask_for_folder, ("Ctrl+O",))
    yield Command("File", "Open file…", window.ask_for_file, ("Ctrl+G",))
    yield Command("File", "Open the demo cohort", partial(window.workspace.open, "demo"))


def case_commands(window: "MainWindow") -> Iterator[Command]:
    yield Command("Review", "Next case", partial(window.workspace.step_case, 1), ("N",))
    yield Command("Review", "Previous case", partial(window.workspace.step_case, -1), ("P",))


def file_commands(window: "MainWindow") -> Iterator[Command]:
    yield Command("File", "Quit", window.close, ("Ctrl+Q",), separated=True)


def window_commands(window: "MainWindow") -> Iterator[Command]:
    layouts = window.layouts
    yield Command("View", "Review layout", layouts.review, ("Ctrl+1",), separated=True)
    yield Command("View", "Analyse layout", layouts.analyse, ("Ctrl+2",))
    yield Command("View", "Images only", layouts.toggle_images_only, ("Ctrl+3",))
    yield Command("View", "Go to History", window.show_history, ("Ctrl+H",))
    for title, dock in layouts.docks.items():
        action = dock.toggleViewAction()
        yield Command(
            "View/Panels", title, partial(layouts.toggle, title), checked=action.isChecked
        )
    yield Command("View/Panels", "Reset the layout", layouts.reset, separated=True)
    for name in ("dark", "light"):
        use, in_use = partial(window.use_theme, name), partial(_is_theme, name)
        yield Command("View/Theme", name.title(), use, checked=in_use)


def _is_theme(name: str) -> bool:
    return current_theme() is THEMES[name]


def analysis_commands(window: "MainWindow") -> Iterator[Command]:
    def runnable(*names: str) -> list[str]:
        return [name for name in names if window.workspace.can_run(name)]

    def open_latest(*names: str) -> None:
        window.open_analysis(window.results.side.latest_of(runnable(*names)))

    def command(menu: str, title: str, hint: str, *names: str) -> Command:
        run = partial(open_latest, *names)
        return Command(menu, f"{title}…", run, enabled=lambda: bool(runnable(*names)), hint=hint)

    for menu, title, names, begins_group in entries():
        analyses = [registry.find(name) for name in names]
        if not title:
            single = command(menu, analyses[0].title, analyses[0].summary, *names)
            yield replace(single, separated=begins_group)
            continue
        shared = command(menu, title, "; ".join(own.title for own in analyses), *names)
        yield replace(shared, separated=begins_group, only_in="menu")
        for name, own in zip(names, analyses, strict=True):
            choice = command(f"{menu}/{title}", own.title, own.summary, name)
            yield replace(choice, only_in="palette")


def help_commands(window: "MainWindow") -> Iterator[Command]:
    yield Command("Help", "Find a command…", window.show_palette, ("Ctrl+K", "Ctrl+Shift+P"))
    yield Command("Help", "Help on what is shown", window.show_help, ("F1",))
    yield Command("Help", "Manual", window.show_manual, ("Shift+F1",))
    yield Command("Help", "Mouse and keys", window.show_shortcuts)
    yield Command("Help", "Welcome page", window.viewer.toggle_welcome, ("Ctrl+W",))
    yield Command("Help", "About kitsview", window.show_about)
