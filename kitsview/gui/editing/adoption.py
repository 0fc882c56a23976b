"""Takes a result's mask of the open case into the editor, as one step that can be undone."""

from collections.abc import Callable

from kitsview.core.context import Context
from kitsview.core.result import Result
from kitsview.gui.editing.editor import Editor
from kitsview.imaging.editing.proposals import Proposals, adopt, made
from kitsview.imaging.mask import Mask

_REMARK = "The result’s mask is now an unsaved edit. Ctrl+Z takes it back."


class Adoption:
    def __init__(self, editor: Editor, show_panel: Callable[[], None]) -> None:
        self._editor, self._show_panel = editor, show_panel
        self._latest: Proposals = {}
        editor.workspace.result_arrived.connect(self._note)
        editor.workspace.cohort_opened.connect(self._forget)
        editor.workspace.mask_wanted.connect(lambda result: self._take(result.artefacts["masks"]))

    def is_offered(self) -> bool:
        return self._editor.workspace.requested_id in self._latest

    def take_latest(self) -> None:
        self._take(self._latest)

    def _note(self, result: Result) -> None:
        self._latest = result.artefacts.get("masks", {})

    def _forget(self) -> None:
        self._latest = {}

    def _take(self, proposals: Proposals) -> None:
        editor, loaded = self._editor, self._editor.workspace.loaded
        if not (loaded and editor.session and loaded.case.id in proposals):
            wanted = next(iter(proposals)) if len(proposals) == 1 else "one of its cases"
            editor.workspace.news.emit(f"This result has no mask of the open case. Open {wanted}.")
            return
        proposal, locked = proposals[loaded.case.id], editor.choices.locked

        def work(mask: Mask, context: Context) -> tuple[Mask, str]:
            return adopt(mask, made(proposal), locked), _REMARK

        self._show_panel()
        editor.choose(label=editor.mask.labels.find("tumor") or editor.choices.label)
        editor.display.set(masks=True)
        editor.run("Take the result’s mask", work)
