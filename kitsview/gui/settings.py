"""What the window remembers between runs. Losing it costs only convenience."""

import json
from contextlib import suppress
from typing import Any, TypeVar

from PySide6.QtCore import QSettings

from kitsview.core.folders import user_config

Value = TypeVar("Value")


def _store() -> QSettings:
    return QSettings(str(user_config() / "window.ini"), QSettings.Format.IniFormat)


def recall(key: str, default: Value) -> Value:
    """The stored value, if it has the type of the default."""
    with suppress(ValueError):
        value = json.loads(str(_store().value(key)))
        if isinstance(value, type(default)):
            return value
    return default


def remember(key: str, value: Any) -> None:
    _store().setValue(key, json.dumps(value))
