"""`export_library`."""

import keyword
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from specnn_runtime._export.building import Order, build
from specnn_runtime._export.elsewhere import build_elsewhere
from specnn_runtime._export.interface import Example
from specnn_runtime._export.targets import own_target, target_called
from specnn_runtime._export.writing import compiler, draft_of, require_replaceable
from specnn_runtime._freeze.frozen import FrozenModel
from specnn_runtime._nn.module import Module
from specnn_runtime._spec.namespaces import publish


def export_library(
    model: Module,
    folder: str | os.PathLike[str],
    examples: Iterable[tuple[Any, ...] | Mapping[str, Any]],
    weights: str | None = None,
    cpu: str = "native",
) -> None:
    """Write a model in eval mode as a library that needs neither specnn nor Numba.

    The folder gets a shared library, a weights file, a C header, `example.c`, and a Python binding that needs
    only NumPy. After an exception, it is as it was.

    Args:
        model: The library holds the plans and the kernels that `freeze` would run for it.
        folder: Its name is also that of the library, so it must be a name in C and in Python.
        examples: Each is a tuple of arguments or a dict of keyword arguments, and gets a plan for its shapes.
            Whatever is not a tensor is fixed in the plan.
        weights: The stored format of the products' weights, as for `freeze`.
        cpu: The instruction set: "native", "x86-64", "x86-64-v2", "x86-64-v3" or "x86-64-v4".

    Raises:
        RuntimeError: A plan cannot follow the model, or one of its steps needs Python. The message names the
            place.
    """
    if sys.platform != "linux":
        raise NotImplementedError(f"export_library: libraries are built on and for Linux, not {sys.platform}")
    if isinstance(model, FrozenModel):
        model = model._model
    if not isinstance(model, Module):
        raise TypeError(f"export_library: expected a Module, got {type(model).__name__}")
    path = Path(os.path.abspath(folder))
    if not re.fullmatch(r"[A-Za-z]\w*", path.name, re.ASCII) or keyword.iskeyword(path.name):
        raise ValueError(
            "export_library: expected the folder's name to be a letter and then letters, digits and "
            f"underscores, and no keyword, since C and Python know the library by it; got {path.name!r}"
        )
    taken = [
        Example(model, example) for example in ([examples] if isinstance(examples, Mapping) else examples)
    ]
    if not taken or not all(example.arrays for example in taken):
        raise ValueError("export_library: expected at least one example, and a tensor in each")
    order = Order(model, taken, weights, cpu, target_called(cpu))
    compiler()
    require_replaceable(path)
    with draft_of(path) as draft:
        (build if order.target.extensions == own_target().extensions else build_elsewhere)(order, draft)


publish("specnn", export_library)
