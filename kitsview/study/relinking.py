"""Notes in a study that its cohort, or a file that a step names, is now elsewhere."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath

from kitsview.cohort.study_file import Contents
from kitsview.core.errors import InputError, reading


def move_cohort(old: str, new: str, folder: Path, contents: Contents) -> None:
    """`folder` is the study's. Other files are looked for as if they had moved with either."""
    index = contents.index
    moves = [[old, new], *index["moves"], *([own, folder.as_posix()] for own in index["folders"])]
    index.update(source=new, moves=moves, folders=[])


def move_file(moves: list[list[str]], contents: Contents) -> None:
    contents.index["moves"] = [*moves, *contents.index["moves"]]


def moves_of(
    paths: Sequence[str], wanted: str, place: Path, locate: Callable[[str], Path]
) -> list[list[str]]:
    """From each path under which steps know one file to its new place."""
    place = Path(os.path.abspath(place.expanduser()))  # noqa: PTH100 - links keep their names
    with reading(place):
        place.stat()
    whole = [own for own in paths if own == wanted or locate(own) == Path(wanted).absolute()]
    found = {*map(locate, whole or (own for own in paths if PureWindowsPath(own).name == wanted))}
    if len(found) != 1:
        remedy = f"Give one of: {', '.join(paths)}." if paths else "Relink its cohort instead."
        raise InputError(f"“{wanted}” does not name one file that its steps read.", remedy)
    return [[own, str(place)] for own in paths if locate(own) in found]
