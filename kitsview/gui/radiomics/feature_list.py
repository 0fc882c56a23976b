"""A region's features, searchable, beside those of its changed contour."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QLineEdit

from kitsview.core.columns import Column, Dictionary
from kitsview.gui.panels.table_view import Index, TableModel, TableView
from kitsview.gui.widgets import tip

_COLUMNS = {
    "feature": Column("Feature"),
    "value": Column("Value"),
    "changed": Column("Changed", description="Of the contour that the Perturb panel has made."),
    "percent": Column("%", decimals=1, description="The change, over the original's size."),
    "tag": Column("Tag", description="The field's name in tables and scripts."),
}


class _Model(TableModel):
    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.ToolTipRole:
            row = self.table.iloc[self.rows[index.row()]]
            return tip(f"{row['feature']}\nIn scripts: {row['tag']}")
        return super().data(index, role)


class FeatureList(TableView):
    """Its owner places the `search` box."""

    def __init__(self) -> None:
        super().__init__(_Model())
        self.search = QLineEdit(placeholderText="Find a feature", clearButtonEnabled=True)
        self.search.setAccessibleName("Find a feature")
        self.setAccessibleName("Radiomic features")
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._all = pd.DataFrame({"feature": [], "value": [], "tag": []})
        self.search.textChanged.connect(self._show_found)

    def show_values(
        self, entries: Dictionary, values: Mapping[str, float], changed: Mapping[str, float] | None
    ) -> None:
        own = np.array([values[tag] for tag in entries])
        fields = {"feature": [entry.title for entry in entries.values()], "value": own}
        if changed is not None:
            other = np.array([changed.get(tag, np.nan) for tag in entries])
            fields |= {
                "changed": other,
                "percent": 100 * (other - own) / np.where(own, abs(own), np.nan),
            }
        self._all = pd.DataFrame({**fields, "tag": list(entries)})
        position = self.verticalScrollBar().value()
        self._show_found()
        self.verticalScrollBar().setValue(position)

    def _show_found(self) -> None:
        wanted, table = self.search.text().casefold().split(), self._all
        texts = map(" ".join, zip(table["feature"], table["tag"], strict=True))
        found = np.array([all(word in text.casefold() for word in wanted) for text in texts], bool)
        self.source.show(table[found], [_COLUMNS[name] for name in table.columns])
        header, digit = self.horizontalHeader(), self.fontMetrics().horizontalAdvance("0")
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for section, name in enumerate(table.columns[1:], 1):
            header.setSectionHidden(section, name == "tag")  # it is still searched and copied
            header.setSectionResizeMode(section, QHeaderView.ResizeMode.Fixed)
            header.resizeSection(section, (8 if name == "percent" else 11) * digit)

    def _size_visible_columns(self) -> None:
        """The names take whatever room the numbers leave."""
