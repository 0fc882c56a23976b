"""What goes wrong in every format, worded once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kitsview.core.errors import InputError

COPY_AGAIN = "Copy or download it again."
NO_ORIENTATION = "The file stores no orientation, so left, right and axial are assumed."
NO_PIXEL_SIZE = "The file stores no pixel size, so 1 mm is assumed: sizes are in pixels."


def cut_short(path: Path) -> InputError:
    return InputError("The file is truncated: it ends before the image does.", COPY_AGAIN, path)


def misnamed(format_name: str) -> InputError:
    return InputError(
        f"It is not a {format_name} image, whatever its name says.",
        "Check that it is the right file.",
    )


def several_frames(count: int) -> InputError:
    return InputError(f"It holds {count} frames, not one volume.", "Save each as its own file.")


def not_single_numbers(kind: str) -> InputError:
    return InputError(
        f"Its voxels are {kind}, not single real numbers.", "Export one real-valued channel."
    )


@contextmanager
def parsing_header() -> Iterator[None]:
    """A field that is absent or holds nonsense makes the header a damaged one."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"Its header is damaged: it lacks {error}.", COPY_AGAIN) from error
    except (ArithmeticError, IndexError, ValueError) as error:
        raise InputError(f"Its header is damaged ({error}).", COPY_AGAIN) from error
