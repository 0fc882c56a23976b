"""What a folder holds, told from names alone."""

from pathlib import Path

from kitsview.core.errors import InputError, reading


class UnknownLayoutError(InputError):
    """The folder is in no layout that kitsview knows. The window then offers to pair its files."""


def entries_of(folder: Path) -> list[Path]:
    """In order of name, without hidden files, half-written ones and Office's lock files."""
    with reading(folder):
        return sorted(
            (
                path
                for path in folder.iterdir()
                if not path.name.startswith((".", "~$", "__MACOSX"))
            ),
            key=lambda path: path.name,
        )
