"""Going through a cohort: thumbnails, and marks that accept, flag or reject a case."""

from functools import partial
from typing import TYPE_CHECKING

from kitsview.gui.commands import Command
from kitsview.gui.review.gallery import GalleryPanel
from kitsview.gui.review.mark_bar import VERDICT_COMMANDS, MarkBar
from kitsview.gui.review.marking import Marking
from kitsview.gui.review.thumbnail_store import ThumbnailStore
from kitsview.gui.review.tiles import Tiles

if TYPE_CHECKING:
    from kitsview.gui.main_window import MainWindow


def install(window: "MainWindow") -> None:
    workspace, display = window.workspace, window.viewer.display
    marking, store = Marking(workspace), ThumbnailStore(workspace)
    bar = MarkBar(workspace, marking)
    Tiles(window.cases.cases, store, marking, display)
    window.cases.add_footer(bar)
    window.layouts.add_panel("Gallery", GalleryPanel(workspace, store, marking, display), "bottom")
    bar.comment_ended.connect(window.viewer.take_keys)
    window.closing.connect(bar.keep_comment)
    window.closing.connect(marking.save_before_closing)

    def withdraw(failure: Exception) -> None:
        if window.viewer.notice.message.text() == str(failure):
            window.viewer.notice.clear()

    marking.recovered.connect(withdraw)

    def start_comment() -> None:
        window.layouts.review()
        window.layouts.reveal("Cases")
        bar.comment.setFocus()
        bar.comment.end(False)

    command = partial(Command, "Review", enabled=lambda: marking.case is not None)
    commands = [
        command(f"{title} case", partial(marking.judge, verdict), keys, separated=title == "Accept")
        for verdict, (title, keys) in VERDICT_COMMANDS.items()
    ]
    commands.append(command("Comment on case", start_comment, ("C",)))
    commands.append(command("Clear the case's mark", marking.clear, ("Shift+U",)))
    window.menus.add(commands)
    for each in commands:  # a key that is held down must not mark the whole cohort
        window.menus.actions[each].setAutoRepeat(False)
