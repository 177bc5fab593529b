"""NumPy's and SciPy's functions as steps of a tree: `numpy.arcsin(x)`, or `scipy.airy[0](x)`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from specnn_formula.tree import Node, Value, call
from specnn_runtime._operators.optional import scipy_module


@dataclass(frozen=True)
class LibraryFunction:
    """Calling it builds a "foreign" node, of which it is the payload."""

    library: str
    name: str
    result: int | None = None

    def __getitem__(self, result: int) -> LibraryFunction:
        return replace(self, result=result)

    def __call__(self, *values: Value) -> Node:
        return call("foreign", *values, payload=self)

    def on_arrays(self) -> Callable[..., Any]:
        module = np if self.library == "numpy" else scipy_module("special", self.name)
        function = getattr(module, self.name)
        if module is np and self.result is None:
            return function

        def chosen(*arrays: Any) -> Any:
            results = function(*arrays)
            result = results if self.result is None else results[self.result]
            # Some of SciPy's functions always give float64.
            return result if module is np else np.asarray(result, arrays[-1].dtype)

        return chosen

    def slopes(self, result: Node, *args: Node) -> list[Node]:
        return [call("foreign", arg, payload=_UnknownSlope(self.name)) for arg in args]


@dataclass(frozen=True)
class _UnknownSlope:
    """Stands for a derivative that no spec states. It is an error only if a gradient needs it."""

    name: str

    def on_arrays(self) -> Callable[..., Any]:
        raise NotImplementedError(f"{self.name} has no derivative in this argument; detach() that tensor")

    def slopes(self, result: Node, arg: Node) -> list[Node]:
        return [result]


class _Library:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> LibraryFunction:
        if name.startswith("_"):
            raise AttributeError(name)
        return LibraryFunction(self._name, name)


numpy, scipy = _Library("numpy"), _Library("scipy")
