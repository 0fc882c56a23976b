"""The widget for each kind of parameter. Values stay as typed; the Params model checks them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from PySide6.QtCore import SignalInstance
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from kitsview.analyses.contract import (
    CaseChoice,
    ColumnChoice,
    Destination,
    LevelChoice,
    Live,
    ModelChoice,
    Offered,
    StepChoice,
)
from kitsview.analyses.parameters import Parameter
from kitsview.analyses.wording import choice_title
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.cohort.editing import additions_of
from kitsview.core.columns import Kind, level_text, shipped_dictionary
from kitsview.core.properties import cached_property
from kitsview.gui import file_choosers
from kitsview.gui.panels.checklist import Checklist
from kitsview.gui.panels.folder_list import FolderList
from kitsview.gui.panels.number_slider import NumberSlider
from kitsview.gui.panels.step_field import StepField
from kitsview.gui.widgets import (
    button,
    column,
    combo,
    fill_combo,
    having,
    holding,
    row,
)

Options = Sequence[tuple[str, str]]
AUTOMATIC = "Automatic"
_MOST_LEVELS = 50


@dataclass(frozen=True)
class Field:
    widget: QWidget
    value: Callable[[], Any]
    changed: Sequence[SignalInstance] = ()
    """Emitted when the user has settled on a value, or while a slider moves."""
    set_number: Callable[[float], None] | None = None
    show_used: Callable[[Sequence[str]], None] | None = None
    """Shows the columns that a run took in place of an empty value. The value stays empty."""


@dataclass
class Columns:
    """A cohort's columns, listed once for all the fields of a form."""

    cohort: Cohort

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.cohort.known_table()

    @cached_property
    def entries(self) -> dict[str, tuple[str, Kind]]:
        """The title and kind of each. Floats come in thousands, so they go by their type."""
        found = {}
        for name, dtype in zip(self.table.columns, self.table.dtypes, strict=True):
            entry = self.cohort.column(name)
            is_float = dtype.kind == "f" and not entry.kind
            found[name] = entry.title, "number" if is_float else kind_of(self.table[name], entry)
        return {name: own for name, own in found.items() if name != self.cohort.id_column}


def make_field(
    parameter: Parameter, columns: Columns, value: Any, earlier: dict[str, Field], page: QWidget
) -> Field:
    if levels := parameter.marker(LevelChoice):
        return _level_field(columns, value, earlier[levels.of], page)
    if parameter.marker(Offered):
        offered = combo(parent=page)
        fill_combo(offered, [(AUTOMATIC, None), *([(value, value)] if value else [])], value)
        return Field(offered, offered.currentData, [offered.activated])
    if parameter.marker(StepChoice):
        step = StepField(parameter, columns.cohort, value or "", page)
        return Field(step, step.text)
    if parameter.value_type is Path and parameter.count is None:
        folders = FolderList(parameter.title, value or [])
        return Field(folders, folders.paths)
    options = _options(parameter, columns, value)
    optional = parameter.default is None and not parameter.required
    if options is not None and parameter.count != 1:
        has_usual = _is_automatic(parameter) or bool(parameter.default_for(columns.cohort))
        chosen = [value] if isinstance(value, str) else value or []
        ticks = Checklist(options, chosen, optional and has_usual, page)
        return Field(
            ticks,
            lambda: ticks.ticked() or (None if optional else []),
            [ticks.changed],
            show_used=ticks.show_usual,
        )
    if options is not None:
        unset = AUTOMATIC if _is_automatic(parameter) else "None"
        blank = [(unset if optional else "Choose…", None)] if optional or value is None else []
        box = combo(parent=page)
        fill_combo(box, [*blank, *options], value)
        show_used = partial(_name_the_blank, box, unset) if optional else None
        return Field(box, box.currentData, [box.activated], show_used=show_used)
    if parameter.value_type is bool:
        check = having(QCheckBox(parameter.title, page), checked=bool(value))
        return Field(check, check.isChecked, [check.clicked])
    if (live := parameter.marker(Live)) and live.low is not None and live.high is not None:
        is_whole = parameter.value_type is int
        slider = NumberSlider(live.low, live.high, value, live.log, is_whole, page)
        slider.allow_blank(parameter.default is None)
        return Field(slider, slider.text, [slider.changed], slider.set_number)
    return (_path_field if parameter.value_type is Path else _typed)(parameter, value, page)


def _name_the_blank(box: QComboBox, unset: str, used: Sequence[str]) -> None:
    place = box.findData(used[0]) if used else -1
    box.setItemText(0, f"{box.itemText(place)} (automatic)" if place > 0 else unset)


def _is_automatic(parameter: Parameter) -> bool:
    """Whether leaving it empty means the usual choice, rather than none."""
    return "by default" in parameter.help.lower()


def _options(parameter: Parameter, columns: Columns, value: Any) -> Options | None:
    cohort = columns.cohort
    if choice := parameter.marker(ColumnChoice):
        # A default may name a measurement that is still on its way.
        chosen = [value] if isinstance(value, str) else value or []
        sets = additions_of(cohort).feature_sets if parameter.count is None else {}
        titles = {f"@{name}": f"{name} (set of {len(own.columns)})" for name, own in sets.items()}
        titles |= {name: own[0] for name, own in columns.entries.items() if own[1] in choice.kinds}
        return [
            (titles.get(name) or cohort.column(name).title, name)
            for name in dict.fromkeys([*titles, *chosen])
        ]
    if parameter.marker(CaseChoice):
        return [(case.id, case.id) for case in cohort] or None
    known = shipped_dictionary("agreement")
    return [
        (known[c].title if c in known else choice_title(c), c) for c in parameter.choices
    ] or None


def _level_field(columns: Columns, value: Any, source: Field, page: QWidget) -> Field:
    box, cohort = combo(parent=page), columns.cohort

    def refill(keep: Any = None) -> None:
        name, table = source.value(), columns.table
        values = table[name].dropna().unique()[:_MOST_LEVELS] if name in table else []
        levels = sorted((cohort.column(name).format(each), level_text(each)) for each in values)
        fill_combo(box, [(AUTOMATIC, None), *levels], keep)

    source.widget.currentIndexChanged.connect(lambda: refill())  # type: ignore[attr-defined]
    refill(value)
    return Field(box, box.currentData, [box.activated])


def _typed(parameter: Parameter, value: Any, page: QWidget) -> Field:
    several = parameter.count != 1
    shown = [] if value is None else value if several else [value]
    edit = QLineEdit(" ".join(map(level_text, shown)), page)
    edit.setPlaceholderText("Numbers, with spaces between" if several else "")
    return Field(
        edit,
        lambda: (edit.text().split() if several else edit.text().strip()) or None,
        [edit.editingFinished],
        lambda number: edit.setText(f"{number:.4g}"),
    )


def _path_field(parameter: Parameter, value: Any, page: QWidget) -> Field:
    edit = QLineEdit(str(value or ""))

    def browse(choose: Callable[[QWidget, str], Path | None]) -> None:
        if path := choose(edit, parameter.title):
            edit.setText(str(path))

    choosers: dict[str, Callable[[QWidget, str], Path | None]]
    choosers = {"File…": file_choosers.choose_file, "Folder…": file_choosers.choose_folder}
    if parameter.marker(ModelChoice):
        edit.setPlaceholderText("The latest model")
        del choosers["Folder…"]
    if to := parameter.marker(Destination):
        as_file = partial(
            file_choosers.choose_output, stem=to.kind.lower(), kinds={to.kind: to.suffix}
        )
        choosers = {"Choose…": as_file if to.suffix else file_choosers.choose_folder}
    buttons = row(*(button(text, partial(browse, choose)) for text, choose in choosers.items()))
    group = holding(column(edit, buttons), page)
    group.setFocusProxy(edit)
    return Field(group, lambda: edit.text().strip() or None)
