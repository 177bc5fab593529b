"""Values of the standard library and of NumPy, rebuilt from what a pickle says about them.

Each rebuilder takes the pickled arguments, and the pickled state if there is one. None lets a file choose
what is called or ask for more memory than its own data fills.
"""

import argparse
import datetime
import math
import pathlib
import re
import types
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from specnn_runtime._checkpoint.values import naturals, require
from specnn_runtime._native.memory import Array

# Classes that may be values themselves, such as a defaultdict's factory.
CLASSES: dict[str, Any] = {
    **{f"builtins.{cls.__name__}": cls for cls in (bool, int, float, str, list, tuple, set, dict)},
    **{f"numpy.{cls.__name__}": cls for cls in np.sctypeDict.values()},
    "numpy.ndarray": np.ndarray,
    # Protocol 2 uses Python 2's names.
    "builtins.long": int,
    "builtins.unicode": str,
}


def _bytes(data: Any = b"") -> bytes:
    """Python 2 wrote bytes as strings."""
    require(isinstance(data, str | bytes | bytearray), "it is damaged: some bytes are missing")
    return data.encode("latin1") if isinstance(data, str) else bytes(data)


def _encoded(text: str, encoding: str) -> bytes:
    require(encoding == "latin1", f"it is damaged: it holds bytes in the encoding {encoding!r}")
    return text.encode("latin1")


def _namespace(cls: type, state: Any = None) -> Any:
    namespace = cls()
    vars(namespace).update(state or {})
    return namespace


def _path(pure: type, *parts: str) -> pathlib.PurePath:
    """A path from another operating system can only be a pure one."""
    return pathlib.Path(*parts) if isinstance(pathlib.Path(), pure) else pure(*parts)


def _slice(*bounds: Any) -> slice:
    require(
        all(isinstance(bound, int | None) for bound in bounds), "it holds a slice that is not of integers"
    )
    return slice(*bounds)


def _dtype(code: str, *_: Any, state: tuple[Any, ...]) -> np.dtype[Any]:
    require(re.fullmatch(r"[biufcmMOSU]\d+", code), "it holds a NumPy value of a structured or custom dtype")
    if code[0] in "mM":
        unit, count, *_rest = state[8][1]
        code += f"[{count:d}{_bytes(unit).decode()}]"
    return np.dtype(object) if code[0] == "O" else np.dtype(code).newbyteorder(state[1])


def _array(data: Any, dtype: np.dtype[Any], shape: Any, order: Any = "C", axes: Any = None) -> Array:
    count = math.prod(naturals(shape))
    if dtype.hasobject:
        require(isinstance(data, list) and len(data) == count, "it is damaged: an array lacks its objects")
        return np.fromiter(data, object, count).reshape(shape)
    content = bytearray(_bytes(data))
    require(len(content) == count * dtype.itemsize, "it is damaged: an array's data does not fit its shape")
    array: Array = np.ndarray(shape, dtype, content, order="F" if order == "F" else "C")
    return array if axes is None else array.transpose(axes)


def _reconstructed(cls: Any, *_: Any, state: tuple[Any, ...]) -> Array:
    require(cls is np.ndarray, "it holds a subclass of NumPy's array")
    shape, dtype, is_fortran, data = state[-4:]
    return _array(data, dtype, shape, "F" if is_fortran else "C")


def _scalar(dtype: np.dtype[Any], data: Any) -> Any:
    return _array(data, dtype, ())[()]


_NUMPY: dict[str, Callable[..., Any]] = {
    "multiarray._reconstruct": _reconstructed,
    "multiarray.scalar": _scalar,
    "numeric._frombuffer": _array,
}
_PATHS: dict[str, Callable[..., Any]] = {
    "PosixPath": partial(_path, pathlib.PurePosixPath),
    "WindowsPath": partial(_path, pathlib.PureWindowsPath),
    "PurePosixPath": pathlib.PurePosixPath,
    "PureWindowsPath": pathlib.PureWindowsPath,
}
REBUILDERS: dict[str, Callable[..., Any]] = {
    "_codecs.encode": _encoded,
    "argparse.Namespace": partial(_namespace, argparse.Namespace),
    "builtins.bytearray": lambda *data: bytearray(_bytes(*data[:1])),
    "builtins.bytes": _bytes,
    "builtins.complex": complex,
    "builtins.range": range,
    "builtins.slice": _slice,
    "builtins.xrange": range,
    "numpy.dtype": _dtype,
    "types.SimpleNamespace": partial(_namespace, types.SimpleNamespace),
    **{
        f"datetime.{name}": getattr(datetime, name)
        for name in ("date", "datetime", "time", "timedelta", "timezone")
    },
    **{f"numpy.{core}.{name}": rebuild for core in ("core", "_core") for name, rebuild in _NUMPY.items()},
    **{
        f"{home}.{name}": rebuild
        for home in ("pathlib", "pathlib._local")
        for name, rebuild in _PATHS.items()
    },
}
