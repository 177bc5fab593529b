"""Calls into NumPy's and SciPy's LAPACK, whose idle threads would otherwise spin on the cores of ours."""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from specnn_runtime._native.launcher import get_num_threads
from specnn_runtime._native.locks import free_in_children
from specnn_runtime._native.memory import Array

_Result = TypeVar("_Result")

# From this many elements, a factorisation takes far longer than the spinning that follows it.
_WORTH_THREADS = 1024 * 1024


class LinAlgError(RuntimeError):
    """A matrix is singular or not positive definite, or an iteration did not converge."""


@functools.cache
def _libraries(with_scipy: bool) -> Any:
    """Find the loaded BLAS libraries. SciPy brings one of its own, so we look again once it is there."""
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="blas")


class _Limit:
    """The limit holds for the whole process, so the first thread in sets it and the last out lifts it."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        free_in_children(self._lock)

    def enter(self, threads: int) -> None:
        with self._lock:
            if not self._users:
                self._limiter = _libraries("scipy.linalg" in sys.modules).limit(limits=threads)
            self._users += 1

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limiter.restore_original_limits()


_limit = _Limit()


def lapack(function: Callable[..., _Result], matrices: Array, /, *args: Any, **kwargs: Any) -> _Result:
    """Call `function(matrices, ...)` on one thread, or for a large matrix on as many as we use."""
    _limit.enter(get_num_threads() if matrices.shape[-1] * matrices.shape[-2] >= _WORTH_THREADS else 1)
    try:
        return function(matrices, *args, **kwargs)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"linalg.{function.__name__}: {error}") from None
    finally:
        _limit.leave()
