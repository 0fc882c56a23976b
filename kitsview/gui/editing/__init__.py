from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kitsview.gui.main_window import MainWindow


def install(window: "MainWindow") -> None:
    pass
