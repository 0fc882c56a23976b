"""The window: it wires the workspace to the viewer, the docks and the menus."""

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QGuiApplication, QIcon, QKeyEvent
from PySide6.QtWidgets import QMainWindow, QMessageBox

from kitsview.analyses import registry
from kitsview.analyses.menus import MENUS
from kitsview.core.context import Context
from kitsview.core.folders import resource
from kitsview.core.version import __version__
from kitsview.gui import (
    bare_imports,  # noqa: F401
    capstone,
    cluster,
    commands,
    data,
    editing,
    file_choosers,
    lesions,
    model,
    overlays,
    radiomics,
    review,
    segmenting,
    settings,
    study,
)
from kitsview.gui.data.picks_bar import PicksBar
from kitsview.gui.jobs import Jobs
from kitsview.gui.layouts import HISTORY, Layouts
from kitsview.gui.menus import Menus
from kitsview.gui.override_errors import guard_overrides
from kitsview.gui.palette import CommandPalette, ShortcutSheet
from kitsview.gui.panels.cases import CasesPanel
from kitsview.gui.panels.cohort_table import CohortPanel
from kitsview.gui.panels.masks import MasksPanel
from kitsview.gui.panels.perturb import PerturbPanel
from kitsview.gui.panels.results import ResultsPanel
from kitsview.gui.preloading import preload
from kitsview.gui.status_bar import StatusBar
from kitsview.gui.theme import apply_theme
from kitsview.gui.typing_guard import TypingGuard
from kitsview.gui.viewer.commands import picture_commands, view_commands
from kitsview.gui.viewer.viewer import Viewer
from kitsview.gui.welcome import Welcome
from kitsview.gui.widgets import scrolling
from kitsview.gui.workspace import Workspace
from kitsview.study.warm_up import warm_up
from kitsview.study.worker import Worker

_PREFERRED_SIZE = QSize(1680, 1020)
_SMALLEST_SCREEN = QSize(1366, 768)

guard_overrides()


class MainWindow(QMainWindow):
    closing = Signal(object)
    """The last chance to save, or to ignore the QCloseEvent and stay open."""

    def __init__(self) -> None:
        super().__init__()
        apply_theme("light" if settings.recall("theme", "") == "light" else "dark")
        self.setWindowIcon(QIcon(str(resource("icons", "kitsview.svg"))))
        self.jobs, self.worker = Jobs(self), Worker()
        self.workspace = workspace = Workspace(self.jobs)
        self.viewer = viewer = Viewer(workspace, Welcome(workspace, self._run_command))
        self.cases = CasesPanel(workspace)
        self.masks = MasksPanel(workspace, viewer.scene, viewer.display)
        self.perturb = PerturbPanel(workspace, viewer.scene)
        self.cohort = CohortPanel(workspace)
        self.results = ResultsPanel(workspace, self.worker)
        self.status = StatusBar(self.jobs)
        self.setCentralWidget(viewer)
        self.status.addPermanentWidget(PicksBar(self.cohort.browser))
        self.setStatusBar(self.status)
        self.layouts = Layouts(self)
        self.layouts.add_panel("Cases", self.cases, "left")
        self.layouts.add_panel("Masks", self.masks, "upper right")
        self.layouts.add_panel("Perturb", scrolling(self.perturb), "lower right")
        self.layouts.add_panel("Cohort", self.cohort, "bottom")
        self.layouts.add_panel("Results", self.results, "bottom")
        self.menus = Menus(self)
        self.menus.add([*commands.opening_commands(self), *commands.case_commands(self)])
        features = (data, study, capstone, editing, segmenting, review, lesions, radiomics, model)
        for feature in features:
            feature.install(self)
        self.menus.add([*picture_commands(viewer, workspace), *view_commands(viewer)])
        overlays.install(self)
        cluster.install(self)
        for group in (commands.file_commands, commands.window_commands, commands.help_commands):
            self.menus.add(group(self))

        TypingGuard(self, self.status.tell)
        self.cohort.table.case_chosen.connect(viewer.take_keys)
        self.results.case_chosen.connect(viewer.take_keys)
        viewer.readout_changed.connect(self.status.readout.setText)
        viewer.display.tool_changed.connect(lambda: self.status.tell(viewer.display.tool.hint))
        workspace.news.connect(self.status.tell)
        workspace.cohort_opened.connect(self._take_cohort)
        workspace.case_loaded.connect(self._retitle)
        workspace.autosave.changed.connect(self._retitle)
        workspace.case_loaded.connect(self._warm_up)
        for name in MENUS[1:]:
            self.menus.menu(name).aboutToShow.connect(self._get_ready_to_analyse)
        self.jobs.failed.connect(workspace.problem)
        workspace.opening_failed.connect(lambda error, *_: workspace.problem.emit(error))
        self._retitle()
        self.resize(_SMALLEST_SCREEN)
        self.menus.add_later(registry.menus_by_name().values(), commands.analysis_commands(self))

    def show_fitted(self) -> None:
        """At a comfortable size, or filling a screen that has no room for it."""
        room = self.screen().availableSize()
        if QGuiApplication.platformName() != "offscreen":
            self.resize(_PREFERRED_SIZE.boundedTo(room))
            if self.size() != _PREFERRED_SIZE:
                self.setWindowState(Qt.WindowState.WindowMaximized)
        self.layouts.restore()
        self.show()

    def open_analysis(self, name: str) -> None:
        self.show_results()
        self.results.open_analysis(name)

    def show_results(self) -> None:
        if self.layouts.preset != "analyse":
            self.layouts.analyse()
        self.layouts.reveal("Results")

    def show_history(self) -> None:
        self.layouts.show_history()
        if panel := self.layouts.docks[HISTORY].widget():
            panel.setFocus()

    def ask_for_folder(self) -> None:
        if path := file_choosers.choose_folder(self, "Open a cohort, a case or a DICOM series"):
            self.workspace.open(path)

    def ask_for_file(self) -> None:
        if path := file_choosers.choose_file(self, "Open an image, a mask, a table or a study"):
            self.workspace.open(path)

    def use_theme(self, name: str) -> None:
        apply_theme(name)
        settings.remember("theme", name)
        self.results.redraw()

    def show_palette(self) -> None:
        CommandPalette(self, self.menus.commands()).open()

    def show_shortcuts(self) -> None:
        ShortcutSheet(self, self.menus.commands()).show()

    def show_help(self) -> None:
        if self.results.form and not self.results.visibleRegion().isEmpty():
            self.show_manual(f"reference.md#{self.results.side.name}")
        else:
            self.show_shortcuts()

    def show_manual(self, place: str = "tutorial.md") -> None:
        from kitsview.gui.manual import Manual

        (self.findChild(Manual) or Manual(self)).show_place(place)

    def show_about(self) -> None:
        QMessageBox.about(
            self,
            "About kitsview",
            f"kitsview {__version__}\n\nA workstation for kidney-tumour CT research. "
            "It is not a medical device, and not for diagnosis.",
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.viewer.take_keys()
        else:
            super().keyPressEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.closing.emit(event)
        if event.isAccepted():
            self.layouts.remember()
            self.jobs.close()
            self.worker.close()

    def _run_command(self, title: str) -> None:
        self.menus.find(title).trigger()

    def _take_cohort(self) -> None:
        assert self.workspace.cohort is not None
        if not self.workspace.cohort.cases:
            self.layouts.analyse("Cohort", share=0.9)
        elif self.layouts.preset == "analyse":
            self.layouts.review()
        self.viewer.setFocus()

    def _retitle(self) -> None:
        opened, loaded = self.workspace.study, self.workspace.loaded
        names = [loaded.case.id if loaded else "", opened.title if opened else "", "kitsview"]
        self.setWindowTitle(" – ".join(dict.fromkeys(filter(None, names))))

    def _get_ready_to_analyse(self) -> None:
        """A menu of analyses has opened, which leaves about a second to load what they need."""

        def prepare(context: Context) -> None:
            self.worker.start()
            preload("kitsview.gui.panels.result_view", context)

        self.jobs.start("worker", "", prepare, interrupt=False)

    def _warm_up(self) -> None:
        """Once something is on screen, get ready for the first menu and the first slider move."""
        cohort = self.workspace.cohort
        if self.workspace.loaded or (cohort is not None and not cohort.cases):
            self.workspace.case_loaded.disconnect(self._warm_up)
            self.jobs.start("warm-up", "", _get_ready)


def _get_ready(context: Context) -> None:
    for name in registry.menus_by_name():
        registry.find(name)
    warm_up()
