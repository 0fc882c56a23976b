"""The open case's labels and their parts, with every measurement of the chosen one."""

from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QHeaderView, QSplitter, QTreeWidget, QTreeWidgetItem, QWidget

from kitsview.cohort.case_columns import tumor_kidney_ratio
from kitsview.core.columns import shipped_dictionary
from kitsview.gui.viewer.scene import Display, Scene, label_color, label_title
from kitsview.gui.widgets import column, having, label, swatch, tip
from kitsview.gui.workspace import Workspace

_LISTED_PARTS = 50
_KEYS = ("label", "region", "rank")
_ROW = Qt.ItemDataRole.UserRole
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_UNREAD = "The mask could not be read."
_NO_MASK = "This case has no mask. Press 4 to draw one, or use File > Add a mask to this case."


class MasksPanel(QWidget):
    def __init__(self, workspace: Workspace, scene: Scene, display: Display) -> None:
        super().__init__()
        self._workspace, self._scene, self._display = workspace, scene, display
        self._fields = shipped_dictionary("measurements")
        self._rows: list[dict[str, Any]] = []
        self._is_ticking = False
        """A click on a tick counts for Qt as a click on its row too."""
        self.labels = _tree(["Label", "Side", self._fields["volume_cm3"].title])
        self.labels.setAccessibleName("Labels")
        self.details = _tree(["Measurement", "Value"])
        self.details.setAccessibleName("Measurements")
        self.details.setRootIsDecorated(False)
        self.details.setHeaderHidden(True)
        self._empty = label(role="muted", wrap=True)
        self._lists = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._lists.addWidget(self.labels)
        self._lists.addWidget(self.details)
        self._lists.setSizes([100, 170])
        self.setLayout(column(self._empty, self._lists, margin=6))
        self.labels.currentItemChanged.connect(self._show_details)
        self.labels.itemPressed.connect(self._forget_tick)
        self.labels.itemClicked.connect(self._jump)
        self.labels.itemActivated.connect(self._forget_tick)
        self.labels.itemActivated.connect(self._jump)
        self.labels.itemChanged.connect(self._apply_checks)
        workspace.case_loaded.connect(self._fill)
        workspace.case_measured.connect(self._fill)
        self._fill()

    def _fill(self) -> None:
        loaded = self._workspace.loaded
        self._rows = []
        with QSignalBlocker(self.labels):
            self.labels.clear()
        self.details.clear()
        self._lists.setVisible(bool(loaded and loaded.labels))
        self._empty.setVisible(self._lists.isHidden())
        if not loaded or not loaded.mask:
            missing = _UNREAD if loaded and loaded.case.masks else _NO_MASK
            self._empty.setText(missing if loaded else "No case is open.")
            return
        self._empty.setText("The mask is empty.")
        names = loaded.mask.labels
        ratio = tumor_kidney_ratio(loaded.labels)
        for whole in loaded.labels:
            value = whole["label"]
            parts = [part for part in loaded.lesions if part["label"] == value]
            if names[value].key == "tumor" and ratio is not None:
                whole = whole | {"tumor_kidney_ratio": ratio}
            item = self._item(label_title(names, value), whole)
            item.setIcon(0, swatch(label_color(names, value)))
            shown = value not in self._display.look.hidden
            item.setCheckState(0, Qt.CheckState.Checked if shown else Qt.CheckState.Unchecked)
            item.addChildren([self._item(f"Part {p['rank']}", p) for p in parts[:_LISTED_PARTS]])
            self.labels.addTopLevelItem(item)
            if value == loaded.main_label:
                self.labels.setCurrentItem(item)
        for tree in (self.labels, self.details):
            tree.header().length()  # this sizes the columns now, and saves a second painting

    def _item(self, title: str, row: dict[str, Any]) -> QTreeWidgetItem:
        side, volume = (self._fields[name].format(row[name]) for name in ("side", "volume_cm3"))
        item = QTreeWidgetItem([title, side, volume])
        item.setTextAlignment(2, _RIGHT)
        item.setData(0, _ROW, len(self._rows))
        self._rows.append(row)
        return item

    def _show_details(self, item: QTreeWidgetItem | None) -> None:
        self.details.clear()
        for name, value in self._rows[item.data(0, _ROW)].items() if item else ():
            if name not in _KEYS:
                field = self._fields[name]
                line = QTreeWidgetItem(self.details, [field.title, field.format(value)])
                line.setToolTip(0, tip(field.description))
                line.setTextAlignment(1, _RIGHT)

    def _forget_tick(self) -> None:
        self._is_ticking = False

    def _jump(self, item: QTreeWidgetItem) -> None:
        row, loaded = self._rows[item.data(0, _ROW)], self._workspace.loaded
        if not self._is_ticking:
            self._scene.label_picked.emit(row["label"])
        self._is_ticking = False
        if loaded and "rank" in row:
            self._scene.jump_to(loaded.position_of(row["label"], row["rank"]))

    def _apply_checks(self, item: QTreeWidgetItem) -> None:
        value, hidden = self._rows[item.data(0, _ROW)]["label"], self._display.look.hidden
        shown, self._is_ticking = item.checkState(0) == Qt.CheckState.Checked, True
        self._display.set(hidden=hidden - {value} if shown else hidden | {value})


def _tree(headings: list[str]) -> QTreeWidget:
    tree = having(QTreeWidget(), uniformRowHeights=True, indentation=14)
    tree.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click leaves the keys with the view
    tree.setHeaderLabels(headings)
    tree.setMinimumHeight(60)
    tree.header().setStretchLastSection(False)
    tree.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    return tree
