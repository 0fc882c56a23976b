"""The one home of numba.

Kernels are serial and release the GIL, so threads run them side by side. Numba notices a
change only in a kernel's own file, so a kernel calls no kernel of another file.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import _nrt_python
from numba.extending import intrinsic

from kitsview.core import compiling
from kitsview.core.folders import user_cache

Function = TypeVar("Function", bound=Callable[..., Any])

_X86_64_V3 = {"+avx2", "+bmi", "+bmi2", "+f16c", "+fma", "+lzcnt", "+movbe"}

os.environ.setdefault("NUMBA_CACHE_DIR", str(user_cache() / "kernels"))
numba.config.reload_config()


class _CompileListener(event.Listener):
    """A kernel that is found in the cache sends no event."""

    def on_start(self, event: Any) -> None:
        compiling.begin()

    def on_end(self, event: Any) -> None:
        compiling.end()


event.register("numba:compile", _CompileListener())


@cache
def _declare_runtime() -> None:
    """The half of numba's `rtsys.initialize` that a compiled kernel needs.

    The other half compiles code of which each kernel has its own copy, and costs 20 MB.
    """
    for name, address in _nrt_python.c_helpers.items():
        binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


class _LeanCache(FunctionCache):
    """Loads a compiled kernel without first importing the whole compiler.

    That import, which brings SciPy's BLAS with it, costs 0.3 s and 60 MB in every process.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        _declare_runtime()
        with self._guard_against_spurious_io_errors():
            own = self._load_overload(sig, target_context)
            return own or self._load_shipped(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        """A full disk costs only time. Numba writes the index first, which may name old code."""
        try:
            super().save_overload(sig, data)
        except OSError:
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()

    def _load_shipped(self, sig: Any, target_context: Any) -> Any:
        """The desktop bundle has kernels beside their source, compiled for a family of CPUs."""
        _, (triple, _, features), code = self._index_key(sig, target_context.codegen())
        family = "x86-64-v3" if set(features.split(",")) >= _X86_64_V3 else "generic"
        folder = Path(self._py_func.__code__.co_filename).with_name("__pycache__")
        stamp = self._impl.locator.get_source_stamp()
        shipped = IndexDataCacheFile(folder, self._impl.filename_base, stamp)
        data = shipped.load((sig, (triple, family, ""), code))
        return data and self._impl.rebuild(target_context, data)


def kernel(function: Function) -> Function:
    return _compile(function)


def summing_kernel(function: Function) -> Function:
    """May add in any order, which lets a sum use the processor's vector instructions."""
    return _compile(function, fastmath={"reassoc", "contract"})


def _compile(function: Function, **options: object) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if not numba.config.DISABLE_JIT:
        # No kernel uses a plug-in of numba's, and the search reads every installed package's list.
        dispatcher._compilation_chain_init_hook = lambda: None
        with suppress(RuntimeError):  # numba found no folder that it may write to
            dispatcher._cache = _LeanCache(function)
    return cast(Function, dispatcher)


def _bit_instruction(emit: Callable[[Any, Any, Any], Any]) -> Callable[[Any], int]:
    def typer(typing_context: Any, word: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit(builder, arguments[0], context.get_constant(numba.boolean, False))

        return numba.int64(numba.uint64), generate

    return intrinsic(typer)


# Each takes a 64-bit word; the two counts of zeros give 64 for an empty one.
count_ones = _bit_instruction(lambda builder, word, _: builder.ctpop(word))
trailing_zeros = _bit_instruction(lambda builder, word, strict: builder.cttz(word, strict))
leading_zeros = _bit_instruction(lambda builder, word, strict: builder.ctlz(word, strict))
