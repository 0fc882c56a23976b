"""The viewer's menu commands."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtWidgets import QApplication

from kitsview.cohort.inputs import protect_inputs
from kitsview.core.errors import InputError
from kitsview.gui.commands import Command
from kitsview.gui.file_choosers import choose_output
from kitsview.gui.viewer.planes import PLANES
from kitsview.gui.viewer.scene import WINDOW_PRESETS
from kitsview.gui.viewer.stage import ARRANGEMENTS
from kitsview.gui.viewer.tool_strip import ARRANGEMENT_KEYS, TOOL_KEYS
from kitsview.gui.viewer.viewer import Viewer
from kitsview.gui.viewer.windowing import WindowDialog
from kitsview.gui.widgets import save_picture
from kitsview.gui.workspace import Workspace

_OPACITY_STEP = 0.1


def view_commands(viewer: Viewer) -> Iterator[Command]:
    display, stage, controls = viewer.display, viewer.stage, viewer.controls

    def switch(title: str, field: str, *keys: str, separated: bool = False) -> Command:
        def is_on() -> bool:
            return getattr(display.look, field)

        def flip() -> None:
            display.set(**{field: not is_on()})

        return Command("View", title, flip, keys, is_on, separated=separated)

    def fade(step: float) -> None:
        display.set(opacity=min(max(display.look.opacity + step, 0), 1))

    for name, title in ARRANGEMENTS.items():
        yield Command(
            "View/Arrangement", title, partial(stage.arrange, name), (ARRANGEMENT_KEYS[name],)
        )
    for plane, key in zip(PLANES, "ACS", strict=True):
        use = partial(stage.show_plane, plane)
        yield Command("View/Arrangement", plane.name, use, (f"Shift+{key}",), separated=key == "A")
    for name, tool in viewer.tool_strip.tools.items():
        yield Command(
            "View/Tool",
            tool.title,
            partial(display.use_tool, tool),
            (TOOL_KEYS[name],),
            hint=tool.hint,
        )
    yield Command(
        "View/Tool", "Clear measurements", viewer.scene.clear_measurements, separated=True
    )
    for name, window in WINDOW_PRESETS.items():
        yield Command("View/Window", name, partial(viewer.windowing.use, *window))
    yield Command(
        "View/Window", "Automatic", viewer.windowing.use_automatic, ("Alt+I",), separated=True
    )
    yield Command(
        "View/Window",
        "Histogram…",
        lambda: WindowDialog(viewer, viewer.windowing).show(),
        ("Ctrl+I",),
    )
    yield Command("View", "Fit the image", viewer.fit, ("R",), separated=True)
    yield Command("View", "Fit the masks", partial(viewer.fit, whole=False), ("Shift+R",))
    yield switch("Show the crosshair", "crosshair", "X")
    yield switch("Smooth sampling", "smooth")
    yield switch("Show the masks", "masks", "S", "G", separated=True)
    yield Command("View", "Fainter masks", partial(fade, -_OPACITY_STEP), ("A",))
    yield Command("View", "Stronger masks", partial(fade, _OPACITY_STEP), ("D",))
    for noun, choice, keys in (("phase", controls.phase, "]["), ("mask", controls.mask_name, "}{")):
        for word, steps, key in zip(("Next", "Previous"), (1, -1), keys, strict=True):
            yield Command(
                "View/Phase and mask",
                f"{word} {noun}",
                partial(controls.step, choice, steps),
                (key,),
            )


def picture_commands(viewer: Viewer, workspace: Workspace) -> Iterator[Command]:
    def copy(all_views: bool) -> None:
        QApplication.clipboard().setImage(viewer.picture(all_views))
        workspace.news.emit("The picture is on the clipboard.")

    def save(all_views: bool) -> None:
        picture = viewer.picture(all_views)
        kinds = {"PNG": ".png", "JPEG": ".jpg"}
        if workspace.cohort and (
            path := choose_output(viewer, "Save the picture", viewer.scene.title, kinds)
        ):
            try:
                protect_inputs(path, workspace.cohort)
                save_picture(picture, path)
                workspace.news.emit(f"Saved {path}")
            except InputError as error:
                workspace.problem.emit(error)

    for what, all_views, keys in (("this view", False, ("Ctrl+Shift+C",)), ("all views", True, ())):
        shown = viewer.stage.isVisible
        yield Command("File/Picture", f"Copy {what}", partial(copy, all_views), keys, enabled=shown)
        yield Command("File/Picture", f"Save {what}…", partial(save, all_views), enabled=shown)
