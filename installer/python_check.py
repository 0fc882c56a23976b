"""Stop on a Python that is too old. This file and those that import it parse on any Python."""

import sys

OLDEST = (3, 11)


def require():  # type: ignore[no-untyped-def]
    if sys.version_info < OLDEST:
        sys.exit(
            "kitsview needs Python 3.11 or later, and this is Python "
            + sys.version.split()[0]
            + ".\nInstall a newer one (https://www.python.org/downloads/) and start again with it,"
            " as in: python3.13 installer/start.py"
        )
