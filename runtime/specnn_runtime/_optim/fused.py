"""Launching an optimiser's kernel on a parameter and its state."""

from typing import Any

from specnn_runtime._kernels.optimizers import BLOCK
from specnn_runtime._native import Array, Kernel, dense, empty, launch
from specnn_runtime._operators.kinds import is_inexact
from specnn_runtime._operators.large.copying import copy_to, widened
from specnn_runtime._optim.stepping import PerParameterOptimizer
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.writing import require_writable


class FusedOptimizer(PerParameterOptimizer):
    """An optimiser whose update of one parameter is a single kernel."""

    def _run(
        self, update: Kernel, param: Tensor, state: dict[str, Any], wanted: dict[str, bool], *settings: Any
    ) -> None:
        """Launch `update` on a parameter, its gradient, the state named in `wanted`, and `settings`.

        Wanted state starts as zeros. The parameter stands in for the rest, which the kernel leaves alone.
        """
        weights = param._array
        if not is_inexact(weights.dtype):
            raise RuntimeError(
                f"{type(self).__name__}: expected floating-point parameters, got {param.dtype}"
            )
        copies: list[tuple[Array, Array]] = []
        arrays = [self._flat("the parameter", param, weights, copies)]
        arrays.append(self._flat("the gradient", param._grad, weights, None))
        for name, needed in wanted.items():
            if needed and state.get(name) is None:
                state[name] = Tensor._wrap(empty(weights.shape, weights.dtype))
                state[name]._array.fill(0)
            arrays.append(self._flat(name, state[name], weights, copies) if needed else arrays[0])
        launch(update, -(-arrays[0].size // BLOCK), *arrays, *settings, work=weights.size * len(arrays))
        for original, copy in copies:
            copy_to(original, copy)
        param._bump_version()

    def _flat(self, name: str, tensor: Any, like: Array, copies: list[tuple[Array, Array]] | None) -> Array:
        """Return a tensor as a kernel takes it. If it is to be written and is copied, note it in `copies`."""
        array = tensor._array
        if array.shape != like.shape or array.dtype != like.dtype:
            raise RuntimeError(
                f"{type(self).__name__}: {name} is {array.dtype} of shape {list(array.shape)}, "
                f"but the parameter is {like.dtype} of shape {list(like.shape)}"
            )
        if array.flags.carray and array.dtype.char in "fd":
            return array.ravel()
        # The parts of a complex number are updated as two real ones, and half precision in float32.
        array = array[..., None].view(array.real.dtype) if array.dtype.kind == "c" else array
        copy = dense(widened(array))
        if copies is not None:
            require_writable(f"{type(self).__name__}: {name}", tensor, False)
            copies.append((array, copy))
        return copy.ravel()
