"""Arrays that tell their layout and refuse their values, for an operator whose launches are taken down."""

from typing import Any, NoReturn

import numpy as np

from specnn_runtime._native import Array, empty, launch
from specnn_runtime._native.replay import Launch
from specnn_runtime._operators.large.copying import copy_launch

_LAYOUT = {"dtype", "flags", "itemsize", "nbytes", "ndim", "shape", "size", "strides", "base", "ctypes"}
_VIEWS = {"T", "mT", "ravel", "reshape", "squeeze", "swapaxes", "transpose", "view"}
_ALLOWED = _LAYOUT | _VIEWS | {"astype", "copy", "fill", "take"}
_FUNCTIONS = {"expand_dims", "may_share_memory", "moveaxis", "ndim", "result_type", "shape", "size", *_VIEWS}


class NeedsPythonError(Exception):
    """An operator does more than launches can repeat."""


def refuse(how: str) -> NoReturn:
    raise NeedsPythonError(f"it needs NumPy for {how}")


class Unread(np.ndarray[Any, Any]):
    """An array whose values do not exist yet. Copying to it is a launch."""

    def __getattribute__(self, name: str) -> Any:
        return super().__getattribute__(name) if name in _ALLOWED or name[0] == "_" else refuse(name)

    def __array_finalize__(self, parent: Any) -> None:
        if self.flags.owndata:
            refuse("a copy")

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **keywords: Any) -> Any:
        refuse(ufunc.__name__)

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        if function in (np.empty_like, np.zeros_like) and len(args) == 1 and keywords.keys() <= {"dtype"}:
            new = empty(self.shape, keywords.get("dtype") or self.dtype)
            if function is np.zeros_like:
                new.fill(0)
            return new
        if function is np.broadcast_to and not keywords:
            return function(np.asarray(self), args[1]).view(Unread)
        if function.__name__ not in _FUNCTIONS:
            refuse(function.__name__)
        return super().__array_function__(function, types, args, keywords)

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        is_basic = not any(isinstance(part, np.ndarray | list | tuple | bool) for part in parts)
        view = super().__getitem__(key) if is_basic else None
        return view if isinstance(view, Unread) else refuse("indexing")

    def __setitem__(self, key: Any, values: Any) -> None:
        parts = key if isinstance(key, tuple) else (key,)
        target = self[parts if any(part is ... for part in parts) else (*parts, ...)]
        source = values if isinstance(values, Unread) else np.array(values, self.dtype)
        if target.size:
            made = copying(np.asarray(target), np.asarray(source))
            launch(made.kernel, made.count, *made.args, work=made.work)

    def fill(self, value: Any) -> None:
        self[...] = value

    def copy(self, order: Any = "C") -> Any:
        new = empty(self.shape, self.dtype) if order == "C" else refuse("copy")
        new[...] = self
        return new

    def astype(self, dtype: Any, *_: Any, copy: bool = True, **__: Any) -> Any:  # type: ignore[override]
        return refuse("astype") if dtype != self.dtype else self.copy() if copy else self

    def take(self, indices: Any, axis: Any = None) -> Any:  # type: ignore[override]
        """Only a run of rows, which is what a recurrent layer's last states are."""
        is_run = axis == 0 and type(indices) is np.ndarray and indices.ndim == 1 and indices.size
        if not (is_run and 0 <= indices[0] <= indices[-1] < len(self) and (np.diff(indices) == 1).all()):
            refuse("take")
        return self[indices[0] : indices[-1] + 1].copy()

    def __bool__(self) -> NoReturn:
        refuse("a number")

    __int__ = __float__ = __complex__ = __index__ = __bool__


def copying(target: Array, source: Array) -> Launch:
    is_plain = target.dtype == source.dtype and not np.may_share_memory(target, source)
    return (is_plain and copy_launch(target, source)) or refuse("assignment")
