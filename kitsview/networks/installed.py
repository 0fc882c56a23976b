"""Whether the optional packages are there, found out without importing them."""

import sys
from importlib.util import find_spec

from kitsview.core.errors import InputError

_TITLES = {"torch": "PyTorch", "safetensors": "safetensors", "transformers": "Transformers"}


def require_torch() -> None:
    _require("torch", "safetensors")


def require_transformers() -> None:
    _require(*_TITLES)


def _require(*modules: str) -> None:
    if missing := [_TITLES[name] for name in modules if not find_spec(name)]:
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise InputError(
            f"This needs {' and '.join(missing)}, which kitsview does not install by default.",
            f"To add the networks extra, run: {python} -m pip install {' '.join(_TITLES)}",
        )
