import numba

import kitsview.core.jit  # noqa: F401
from kitsview.core.compiling import told_of_compiling


def test_a_compilation_is_announced_once_and_then_the_work_again():
    reports, double = [], numba.njit(lambda x: 2 * x)
    with told_of_compiling(lambda *progress: reports.append(progress)) as report:
        report(0.3, "Fitting")
        assert double(1) + double(2) == 6
        report(0.6, "Fitting")
    assert reports == [(0.3, "Fitting"), (0.3, "Compiling, on first use only"), (0.6, "Fitting")]
