"""The open case's lesions and findings, and its surfaces as files."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kitsview.core.context import Context
from kitsview.gui import file_choosers
from kitsview.gui.commands import Command
from kitsview.gui.lesions.panel import LesionsPanel
from kitsview.gui.lesions.places import Places
from kitsview.imaging.mask import Mask

if TYPE_CHECKING:
    from kitsview.gui.main_window import MainWindow


def install(window: "MainWindow") -> None:
    workspace = window.workspace
    window.layouts.add_panel("Lesions", LesionsPanel(workspace, window.viewer.scene), "upper right")
    Places(workspace, window.viewer.scene)

    def has_mask() -> bool:
        return bool(workspace.loaded and workspace.loaded.mask and workspace.loaded.mask.regions)

    def tell(paths: list[Path]) -> None:
        workspace.news.emit(f"Saved {', '.join(path.name for path in paths)} in {paths[0].parent}")

    def export() -> None:
        if not (loaded := workspace.loaded) or not loaded.mask:
            return
        work = partial(_export, loaded.mask, loaded.case.id)
        if folder := file_choosers.choose_folder(window, "Choose a folder for the STL files"):
            workspace.jobs.start(
                "STL", "Exporting STL", partial(work, folder), tell, interrupt=False
            )

    hint = "One closed surface for each label, in LPS millimetres"
    command = Command("File", "Export STL…", export, enabled=has_mask, hint=hint, separated=True)
    window.menus.add([command])


def _export(mask: Mask, stem: str, folder: Path, context: Context) -> list[Path]:
    from kitsview.imaging.stl import export_surfaces

    return export_surfaces(mask, folder, stem, context.report)
