"""JSON files, and nested records made flat."""

import json
from pathlib import Path
from typing import Any

from kitsview.core.errors import InputError, reading

MAX_JSON_BYTES = 500_000_000


def read_json(path: Path, remedy: str) -> Any:
    with reading(path):
        if path.stat().st_size > MAX_JSON_BYTES:
            raise InputError(f"It is larger than {MAX_JSON_BYTES // 10**6} MB.", remedy)
        try:
            return json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"It is not whole, valid JSON ({error}).", remedy) from error
