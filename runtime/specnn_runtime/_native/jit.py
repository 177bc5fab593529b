"""The two decorators that compile code: `kernel` for what is launched, `helper` for what kernels call."""

from collections.abc import Callable
from functools import update_wrapper
from types import FunctionType
from typing import Any, TypeVar, cast

from llvmlite.binding import ffi
from numba.core import config
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from specnn_runtime._native.borrowing import HelperCompiler
from specnn_runtime._native.cache import KernelCache
from specnn_runtime._native.cpu import CHECK_BOUNDS
from specnn_runtime._native.entry import KernelCompiler
from specnn_runtime._native.fingerprint import fingerprint
from specnn_runtime._native.interrupts import uninterrupted
from specnn_runtime._native.locks import computed_once, hold_across_forks

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS = {
    "nopython": True,
    "boundscheck": CHECK_BOUNDS,
    "error_model": "numpy",
    # Fused multiply-add, and nothing that assumes away NaN or changes the order of a sum.
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}

hold_across_forks(ffi.lib._lock._lock)  # around every call of LLVM
hold_across_forks(global_compiler_lock)


class _Dispatcher(CPUDispatcher):
    """Numba imports and registers its parts as it first needs them, and cannot resume if it is stopped."""

    compile = uninterrupted(CPUDispatcher.compile)
    _compile_for_args = uninterrupted(CPUDispatcher._compile_for_args)


@uninterrupted
def compile_cached(function: Any, pipeline: Any = Compiler) -> Any:
    """Return a dispatcher that releases the GIL and keeps its variants on disk."""
    if config.DISABLE_JIT:
        raise RuntimeError(
            "specnn cannot run with NUMBA_DISABLE_JIT set: its kernels are built on vector instructions, "
            "which have no Python form. Unset that variable"
        )
    identity = fingerprint(function)
    # Variants from one factory share a name, and Numba derives its symbols from the name.
    renamed = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    renamed.__qualname__ = f"{function.__qualname__}#{identity[:12]}"
    dispatcher = _Dispatcher(renamed, {}, {**_OPTIONS, "nogil": True}, pipeline_class=pipeline)
    dispatcher._cache = KernelCache(function.__name__.strip("_<>"), identity + repr(_OPTIONS))
    return dispatcher


class Kernel:
    """A loop over `range(start, stop)`, compiled on first use. `launch` runs it."""

    def __init__(self, body: Callable[..., None]) -> None:
        if body.__code__.co_argcount < 2:
            raise TypeError(
                f"kernel {body.__name__} must take `start` and `stop` as its first two parameters"
            )
        self._body = body
        update_wrapper(self, body)

    @computed_once
    def _entry(self) -> Any:
        return compile_cached(self._body, KernelCompiler)

    def __call__(self, *args: Any) -> None:
        raise TypeError(f"a kernel is not called: run it with launch({self._body.__name__}, count, ...)")

    def __repr__(self) -> str:
        code = self._body.__code__
        return f"<kernel {self._body.__name__} at {code.co_filename}:{code.co_firstlineno}>"


def kernel(body: Callable[..., None]) -> Kernel:
    """Compile `body(start, stop, *args)`, which does the items from `start` to `stop` and returns nothing.

    Several threads run it at once on different ranges, so no two items may write to the same place.
    """
    return Kernel(body)


class _Helper(CPUDispatcher):
    def __call__(self, *args: Any, **keywords: Any) -> None:
        raise TypeError(f"helper {self.py_func.__name__} works only inside a kernel or another helper")


def helper(function: _Function) -> _Function:
    """Compile a function that kernels call. It is inlined, so it can take and return vectors."""
    options = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
    return cast(_Function, _Helper(function, {}, options, pipeline_class=HelperCompiler))
