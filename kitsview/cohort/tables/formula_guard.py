"""An apostrophe that stops a spreadsheet from running a text cell of a CSV file."""

import pyarrow as pa
import pyarrow.compute as pc

_RISKY_START = r"'*[\s]*[=+\-@]"


def guard(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, f"^({_RISKY_START})", r"'\1", max_replacements=1)


def unguard(cells: pa.Array) -> pa.Array:
    if not pa.types.is_string(cells.type) or not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'({_RISKY_START})", r"\1", max_replacements=1)
