"""A digest of everything that Numba freezes into a function's machine code."""

import dis
import hashlib
import linecache
import sys
from collections.abc import Iterator
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

# These change only with a version, and the cache key holds their versions.
_LIBRARIES = frozenset({"llvmlite", "numba", "numpy", *sys.stdlib_module_names})
_VECTOR_PACKAGE = f"{__package__}.vector"


def fingerprint(function: FunctionType) -> str:
    """Digest `function`'s code and the helpers and constants that it reaches, in whatever file."""
    return hashlib.sha256("\0".join(_function_parts(function, set())).encode()).hexdigest()


def _function_parts(function: FunctionType, seen: set[int]) -> Iterator[str]:
    yield f"{function.__module__}.{function.__qualname__}"
    if id(function) in seen:
        return
    seen.add(id(function))
    codes = list(_nested_code(function.__code__))
    names = sorted({name for code in codes for name in code.co_names})
    for code in codes:
        constants = [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
        yield repr((code.co_code, code.co_names, code.co_argcount))
        yield from _value_parts(constants, names, seen)
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    loaded = sorted({name for code in codes for name in _globals_loaded(code)})
    referenced = {name: function.__globals__[name] for name in loaded if name in function.__globals__}
    yield from _value_parts([function.__defaults__, captured, referenced], names, seen)


@cache
def _globals_loaded(code: CodeType) -> list[str]:
    """The code's other names are attributes, such as `tanh` in `vector.tanh`, whatever global shares them."""
    return [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _value_parts(value: Any, names: list[str], seen: set[int]) -> Iterator[str]:
    if isinstance(value, tuple | list | dict | frozenset):
        yield f"{type(value).__name__} {len(value)} {getattr(value, '_fields', '')}"
        items = value.items() if isinstance(value, dict) else value
        for item in sorted(items, key=repr) if isinstance(value, frozenset) else items:
            yield from _value_parts(item, names, seen)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape, value.tobytes()))
    elif isinstance(value, WeakValueDictionary):  # It holds whatever happens to be alive.
        yield type(value).__name__
    elif isinstance(value, ModuleType):
        yield value.__name__
        if _is_editable(value.__name__) and (visit := hash((id(value), *names))) not in seen:
            seen.add(visit)
            yield from _value_parts(
                {name: vars(value)[name] for name in names if name in vars(value)}, names, seen
            )
    elif hasattr(value, "py_func"):
        yield repr(
            sorted((key, sorted(v) if isinstance(v, set) else v) for key, v in value.targetoptions.items())
        )
        yield from _function_parts(value.py_func, seen)
    elif callable(value) and hasattr(value, "__qualname__") and hasattr(value, "__module__"):
        yield f"{value.__module__}.{value.__qualname__} {getattr(value, '_fields', '')}"
        yield from _callable_parts(value, names, seen)
    else:
        yield f"{type(value).__name__} {getattr(value, '__qualname__', None) or repr(value)}"


def _callable_parts(value: Any, names: list[str], seen: set[int]) -> Iterator[str]:
    if not _is_editable(value.__module__ or "builtins"):
        return
    function = getattr(value, "__wrapped__", value)
    if isinstance(function, FunctionType):
        # An intrinsic or an overload may get its meaning from anywhere in its file.
        yield "".join(linecache.getlines(function.__code__.co_filename))
        yield from _function_parts(function, seen)
    elif isinstance(value, type) and not issubclass(value, tuple) and id(value) not in seen:
        seen.add(id(value))
        names = [
            name for name, member in vars(value).items() if name in names or isinstance(member, FunctionType)
        ]
        yield from _value_parts({name: vars(value)[name] for name in names}, [], seen)


def _is_editable(module: str) -> bool:
    return module.partition(".")[0] not in _LIBRARIES and not module.startswith(_VECTOR_PACKAGE)
