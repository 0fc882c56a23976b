"""A workstation for kidney-tumour CT research. Names load on first use."""

import importlib
from typing import TYPE_CHECKING, Any

from kitsview.core.version import __version__

if TYPE_CHECKING:
    from kitsview.api import (
        capstone,
        compare,
        join,
        measure,
        name_structures,
        open_study,
        perturb,
        replay,
        restate,
        run,
        save,
        structures,
        write_report,
    )
    from kitsview.cohort.cohort import Cohort
    from kitsview.cohort.opening import open_cohort
    from kitsview.core.errors import InputError
    from kitsview.core.result import Result
    from kitsview.imaging.formats import read_volume
    from kitsview.imaging.volume import Volume
    from kitsview.stats.bsgc.estimators import BSGC, GLCM
    from kitsview.study.cluster import on_cluster
    from kitsview.study.study import Study

__all__ = [
    "BSGC",
    "GLCM",
    "Cohort",
    "InputError",
    "Result",
    "Study",
    "Volume",
    "__version__",
    "capstone",
    "compare",
    "join",
    "measure",
    "name_structures",
    "on_cluster",
    "open_cohort",
    "open_study",
    "perturb",
    "read_volume",
    "replay",
    "restate",
    "run",
    "save",
    "structures",
    "write_report",
]

_HOMES = {
    "BSGC": "stats.bsgc.estimators",
    "GLCM": "stats.bsgc.estimators",
    "Cohort": "cohort.cohort",
    "InputError": "core.errors",
    "Result": "core.result",
    "Study": "study.study",
    "Volume": "imaging.volume",
    "on_cluster": "study.cluster",
    "open_cohort": "cohort.opening",
    "read_volume": "imaging.formats",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'kitsview' has no attribute {name!r}")
    return getattr(importlib.import_module(f"kitsview.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
