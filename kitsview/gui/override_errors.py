"""Keeps an error in a method that Qt calls, such as `paintEvent`, from crashing the program.

Python 3.11 leaves an error from C code, such as a division by zero, as a bare message until
something catches it. PySide writes to that message as if it were an exception.
"""

import functools
import inspect
import re
import sys
from collections.abc import Callable
from typing import Any

from shiboken6 import Shiboken

# No slots: PySide counts a slot's parameters, which a wrapper would hide.
CALLED_BY_QT = re.compile(
    r"\w+Event|event|eventFilter|paint|paintSection|drawForeground|boundingRect|shape|itemChange"
    r"|\w*[sS]izeHint|heightForWidth|updateGeometries|showPopup"
    r"|data|headerData|flags|rowCount|columnCount|sort"
)


def guard_overrides() -> None:
    """Of every class that derives from Qt's, now or later, pyqtgraph's among them."""
    if sys.version_info >= (3, 12):
        return
    root: Any = Shiboken.Object
    root.__init_subclass__ = classmethod(_guard)
    classes = [root]
    for own in classes:
        classes += own.__subclasses__()
    for own in set(classes):
        _guard(own)


def _guard(subclass: type) -> None:
    for name, method in list(vars(subclass).items()):
        if inspect.isfunction(method) and CALLED_BY_QT.fullmatch(name):
            setattr(subclass, name, _catching(method))


def _catching(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def guarded(*arguments: Any, **named: Any) -> Any:
        try:
            return method(*arguments, **named)
        except Exception:  # catching it is what makes it a real exception
            raise

    return guarded
