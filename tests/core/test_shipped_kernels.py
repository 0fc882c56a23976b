import os
import platform
import subprocess
import sys

import pytest
from numba.core.codegen import get_host_cpu_features

MODULE = """
from kitsview.core.jit import kernel

@kernel
def scaled(x):
    return {} * x
"""


@pytest.mark.skipif(
    platform.machine() != "x86_64" or "+avx2" not in get_host_cpu_features(), reason="needs AVX2"
)
def test_a_shipped_kernel_serves_a_moved_copy_only_if_cpu_and_source_fit(tmp_path):
    def use(folder, **variables):
        code = "from own import scaled; print(scaled(7), len(scaled.stats.cache_hits))"
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(command, cwd=folder, env=variables, text=True).split()

    built = tmp_path / "built"
    built.mkdir()
    (built / "own.py").write_text(MODULE.format(2))
    use(built, NUMBA_CACHE_DIR="", NUMBA_CPU_NAME="x86-64-v3", NUMBA_CPU_FEATURES="")
    moved = built.rename(tmp_path / "moved")
    assert use(moved) == ["14", "1"]
    assert use(moved, NUMBA_CPU_NAME="nehalem", NUMBA_CPU_FEATURES="+sse4.2") == ["14", "0"]
    (moved / "own.py").write_text(MODULE.format(3))
    assert use(moved) == ["21", "0"]


def test_a_cached_kernel_allocates_before_and_after_another_is_compiled(tmp_path):
    (tmp_path / "own.py").write_text(
        "import numpy as np\nfrom kitsview.core.jit import kernel\n\n"
        "@kernel\ndef twice(x):\n    return np.full(2, x)\n"
    )

    def use(*calls):
        code = f"from own import twice; print({', '.join(calls)}, len(twice.stats.cache_hits))"
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True).strip()

    assert use("twice(1)") == "[1 1] 0"
    assert use("twice(2)", "twice(0.5)", "twice(3)") == "[2 2] [0.5 0.5] [3 3] 1"
