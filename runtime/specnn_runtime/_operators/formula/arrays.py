"""A pointwise tree as a function of arrays, which runs on NumPy or on a kernel, whichever suits the call."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from specnn_formula.formula import Formula, Result
from specnn_formula.numpy_code import numpy_function, simplified
from specnn_formula.tree import Node, walk
from specnn_runtime._native import Array
from specnn_runtime._operators import large
from specnn_runtime._operators.arguments import require_broadcastable
from specnn_runtime._operators.formula.pointwise import PointwiseOperator
from specnn_runtime._operators.kinds import FLOAT32, NumpyDtype
from specnn_runtime._operators.large.copying import copy_to

# Kernels have polynomials for these in float32. In float64 they call the C library, which NumPy beats.
_APPROXIMATED = frozenset({"exp", "expm1", "log", "log1p", "tanh", "sigmoid", "erf", "sin", "cos"})
_NOT_IN_NUMPY = frozenset({"erf", "erfc"})
# A kernel's general power loses digits as the result grows.
_ONLY_IN_NUMPY = frozenset({"foreign", "pow"})
# NumPy's time for an element, where a sum takes 1. Its `where` branches.
_COSTS = {"where": 16, "sign": 16, "maximum": 4, "minimum": 4}
_NEVER, _ALWAYS = 0, math.inf
_SMALL = 2048


class ArrayFormula:
    """`build(variant)` gives the tree for "integers", "complex", "floats" or "kernel".

    NumPy runs it until a kernel repays its launch. A `steady` formula that kernels approximate runs on them
    at every size, so that its bits do not depend on the size. `kinds` are NumPy's letters for what it takes.
    """

    def __init__(
        self,
        name: str,
        inputs: Sequence[str],
        build: Callable[[str], Node],
        *,
        kinds: str = "buifcV",
        steady: bool = False,
    ) -> None:
        self.name, self.inputs, self.build, self.kinds, self.steady = name, inputs, build, kinds, steady
        # By dtype: the function on NumPy, and what it costs for an element.
        self._routes: dict[NumpyDtype, tuple[Callable[..., Any], float]] = {}

    def run(self, *arrays: Array, out: Array | None = None) -> Array:
        """The arrays broadcast, and all but masks have the dtype of the first. `out` may go unused."""
        dtype = arrays[0].dtype
        on_numpy, cost = self._routes.get(dtype) or self._route(dtype)
        for array in arrays:
            if array.size * cost >= large.LARGE and _suit_kernels(arrays):
                return self._on_kernel(arrays, out)
        try:
            return on_numpy(arrays, out)
        except ValueError:
            require_broadcastable(self.name, *(array.shape for array in arrays))
            raise

    @cached_property
    def kernel(self) -> PointwiseOperator | None:
        """The formula as an operator without gradients, unless only NumPy can compute it."""
        root = simplified(self.build("kernel"))
        if root.is_mask or not _ONLY_IN_NUMPY.isdisjoint(node.op for node in walk([root])):
            return None
        operands, results = dict.fromkeys(self.inputs, ()), {"output": Result((), root)}
        formula = Formula(operands, (), results, dict.fromkeys(self.inputs))
        return PointwiseOperator(self.name, lambda: formula, self.inputs, ())

    def _route(self, dtype: NumpyDtype) -> tuple[Callable[..., Any], float]:
        if dtype.kind not in self.kinds:
            raise NotImplementedError(f"{self.name}: not defined for tensors of {dtype}")
        variant = "integers" if dtype.kind in "bui" else "complex" if dtype.kind == "c" else "floats"
        root = simplified(self.build(variant))
        return self._routes.setdefault(
            dtype, (numpy_function(root, self.inputs, dtype), self._cost(root, dtype))
        )

    def _cost(self, root: Node, dtype: NumpyDtype) -> float:
        if dtype.char not in "fd" or self.kernel is None:
            return _NEVER
        steps = [node.op for node in walk([root]) if node.args]
        if not _NOT_IN_NUMPY.isdisjoint(steps):
            return _ALWAYS
        if not _APPROXIMATED.isdisjoint(steps) and (dtype != FLOAT32 or self.steady):
            return _ALWAYS if dtype == FLOAT32 else _NEVER
        return sum(_COSTS.get(step, 1) for step in steps)

    def _on_kernel(self, arrays: Sequence[Array], out: Array | None) -> Array:
        assert self.kernel is not None
        if len(arrays) == 1 and out is None and arrays[0].flags.carray:
            return self.kernel.forward(arrays[0])
        if all(array.size < _SMALL for array in arrays):
            # Copying them is cheaper than compiling a kernel for their layout.
            shape = require_broadcastable(self.name, *(array.shape for array in arrays))
            if math.prod(shape) < _SMALL:
                arrays = [np.array(np.broadcast_to(array, shape), order="C") for array in arrays]
        if out is None:
            return self.kernel.forward(*arrays)
        is_apart = all(array is out or not np.may_share_memory(array, out) for array in arrays)
        result = self.kernel.forward(*arrays, out=out if is_apart and out.flags.carray else None)
        if result is not out:
            copy_to(out, result)
        return out


def _suit_kernels(arrays: Sequence[Array]) -> bool:
    return len(arrays) == 1 or all(array.dtype in (arrays[0].dtype, np.bool_) for array in arrays)
