"""The bar above the views: window, masks, slab, and which of a case's files is on show."""

from collections.abc import Callable, Collection
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QAbstractSpinBox, QComboBox, QDoubleSpinBox, QSlider, QToolBar

from kitsview.gui.viewer.windowing import Windowing
from kitsview.gui.widgets import combo, fill_combo, having, label
from kitsview.gui.workspace import Workspace
from kitsview.imaging.volume import Volume
from kitsview.study.loading import load_phase

_STYLES = (("Fill, outline", "both"), ("Fill", "fill"), ("Outline", "outline"))
_SLABS = (("One slice", 0), *((f"MIP {mm} mm", mm) for mm in (5, 10, 20, 50)))
_AUTOMATIC = "Automatic"


class ViewControls(QToolBar):
    def __init__(self, workspace: Workspace, windowing: Windowing) -> None:
        super().__init__()
        self._workspace, self._windowing = workspace, windowing
        self._scene, self._display = windowing.scene, windowing.display
        display = self._display
        self._case = label(role="heading")
        self._case.setContentsMargins(4, 0, 6, 0)
        self.addWidget(self._case)
        self.preset = self._choice("Window preset", 7, self._use_preset)
        self.preset.setPlaceholderText("Custom")
        self.window_width = self._number_box("W ", "Window width", 0)
        self.window_level = self._number_box("L ", "Window level", -1e9)
        self.slab = self._choice(
            "Maximum intensity over a slab", 7, lambda mm: display.set(slab_mm=mm)
        )
        self.addSeparator()
        self.mask_style = self._choice(
            "How masks are drawn", 8, lambda style: display.set(style=style)
        )
        self.opacity = having(
            QSlider(Qt.Orientation.Horizontal), toolTip="Mask opacity", maximum=100
        )
        self.opacity.setFixedWidth(70)
        self.opacity.setAccessibleName("Mask opacity")
        self.opacity.valueChanged.connect(lambda percent: display.set(opacity=percent / 100))
        self.addWidget(self.opacity)
        self.addSeparator()
        self.phase = self._choice("Contrast phase", 9, self._use_phase)
        self.mask_name = self._choice("Mask", 9, workspace.open_mask)
        fill_combo(self.mask_style, _STYLES)
        fill_combo(self.slab, _SLABS)
        display.changed.connect(self._show_look)
        windowing.presets_changed.connect(self._list_presets)
        workspace.case_loaded.connect(self._list_files)
        self._list_presets()
        self._list_files()

    def step(self, choice: QComboBox, steps: int) -> None:
        if choice.count() > 1:
            choice.setCurrentIndex((choice.currentIndex() + steps) % choice.count())
            choice.activated.emit(choice.currentIndex())

    def _choice(self, name: str, characters: int, use: Callable[..., object]) -> QComboBox:
        box = combo(characters=characters)
        box.setToolTip(name)
        box.setAccessibleName(name)
        box.activated.connect(lambda: use(box.currentData()))
        self.addWidget(box)
        return box

    def _number_box(self, prefix: str, name: str, least: float) -> QDoubleSpinBox:
        box = having(
            QDoubleSpinBox(),
            prefix=prefix,
            toolTip=name,
            accessibleName=name,
            keyboardTracking=False,
        )
        box.setRange(least, 1e9)
        box.setFixedWidth(box.fontMetrics().horizontalAdvance("W -0000") + 14)
        box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        box.valueChanged.connect(
            lambda: self._windowing.use(self.window_width.value(), self.window_level.value())
        )
        self.addWidget(box)
        return box

    def _use_preset(self, name: str) -> None:
        if name == _AUTOMATIC:
            self._windowing.use_automatic()
        else:
            self._windowing.use(*self._windowing.presets[name])
        self._show_look()

    def _use_phase(self, name: str) -> None:
        if loaded := self._workspace.loaded:
            self._workspace.jobs.start(
                "phase",
                f"Loading {name}",
                partial(load_phase, loaded, name, True),
                partial(self._show_phase, name),
                failed=self._keep_phase,
                cancelled=self._keep_phase,
            )

    def _show_phase(self, name: str, image: Volume) -> None:
        self._scene.show_phase(name if self.phase.currentIndex() else "", image)
        self._workspace.news.emit(" ".join(image.notes))

    def _keep_phase(self, error: Exception | None = None) -> None:
        self.phase.setCurrentIndex(max(self.phase.findData(self._scene.phase), 0))
        if error:
            self._workspace.problem.emit(error)

    def _list_presets(self) -> None:
        self._presets = self._windowing.presets
        fill_combo(self.preset, [(name, name) for name in (*self._presets, _AUTOMATIC)])
        self._show_look()

    def _list_files(self) -> None:
        self._workspace.jobs.drop("phase")
        loaded, cohort = self._workspace.loaded, self._workspace.cohort
        case = cohort.cases.get(loaded.case.id) if loaded and cohort is not None else None
        self._case.setText(
            self.fontMetrics().elidedText(self._scene.title, Qt.TextElideMode.ElideMiddle, 130)
        )
        self._case.setFixedSize(self._case.sizeHint())  # or each case lays the window out again
        self._offer(self.phase, case.images if case and loaded and loaded.image else {})
        self.list_masks()

    def list_masks(self) -> None:
        loaded, cohort = self._workspace.loaded, self._workspace.cohort
        case = cohort.cases.get(loaded.case.id) if loaded and cohort is not None else None
        shown = next(iter(loaded.case.masks), None) if loaded else None
        self._offer(
            self.mask_name, {**case.masks, **loaded.case.masks} if case and loaded else {}, shown
        )

    def _offer(self, box: QComboBox, names: Collection[str], shown: str | None = None) -> None:
        fill_combo(box, [(name, name) for name in names], shown)
        action = next(each for each in self.actions() if self.widgetForAction(each) is box)
        action.setVisible(len(names) > 1)

    def _show_look(self) -> None:
        look, window = self._display.look, self._windowing.current
        name = next((name for name, preset in self._presets.items() if preset == window), None)
        for box, value in (
            (self.preset, name),
            (self.mask_style, look.style),
            (self.slab, look.slab_mm),
        ):
            box.setCurrentIndex(box.findData(value))
        for number_box, number in zip((self.window_width, self.window_level), window, strict=True):
            with QSignalBlocker(number_box):
                number_box.setDecimals(0 if look.width >= 20 else 2)
                number_box.setValue(number)
        with QSignalBlocker(self.opacity):
            self.opacity.setValue(round(look.opacity * 100))
