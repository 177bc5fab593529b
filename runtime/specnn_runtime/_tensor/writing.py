"""The rules for writing to a tensor in place, and how autograd learns of a write."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.kinds import CATEGORY, is_inexact
from specnn_runtime._operators.large.copying import copy_to
from specnn_runtime._tensor.dtypes import dtype_of
from specnn_runtime._tensor.graph import Node, ViewGeometry
from specnn_runtime._tensor.modes import state
from specnn_runtime._tensor.tensor import Tensor, native


def array_to_overwrite(op: Operator, value: object) -> Array:
    """Return a user's ndarray as the target of an in-place operation."""
    if not isinstance(value, np.ndarray) or not value.dtype.isnative:
        raise TypeError(f"{op.name}: can write in place only to a Tensor or an ndarray in native byte order")
    return native(value)


def require_writable(name: str, tensor: Tensor, recording: bool) -> None:
    """Raise if writing to `tensor` is impossible, ambiguous or would lose a gradient."""
    _require_writable_array(name, tensor._array)
    base = tensor._base
    owner = tensor if base is None else base
    if not state.grad_enabled or not (recording or owner._requires_grad):
        return
    if base is not None and tensor._unrecorded_view:
        raise RuntimeError(
            f"{name}: a view made under no_grad or by a Function cannot be written in place "
            "while recording; clone() it first"
        )
    if owner._requires_grad and owner._node is None:
        what = "a leaf tensor" if base is None else "a view of a leaf tensor"
        raise RuntimeError(
            f"{name}: {what} that requires grad cannot be used in an in-place operation; "
            "write to it under no_grad()"
        )


def _require_writable_array(name: str, array: Array) -> None:
    if array.flags.carray:
        return
    if array.size and any(step == 0 and n > 1 for n, step in zip(array.shape, array.strides, strict=True)):
        raise RuntimeError(f"{name}: cannot write to a tensor whose elements share memory; clone() it first")
    if not array.flags.writeable:
        raise RuntimeError(f"{name}: cannot write to a tensor on read-only memory; clone() it first")


def may_compute_in_place(into: Tensor, inputs: Sequence[Any], arrays: Sequence[Array | None]) -> bool:
    """Return whether an operator may write straight to `into` while it still reads its inputs.

    The output is taken to be like the first input, unless another input widens or broadcasts it.
    """
    target = into._array
    if not inputs or (inputs[0] is not into and inputs[0] is not target) or not target.flags.carray:
        return False
    for array in arrays[1:]:
        if array is None or array is target:
            continue
        if array.dtype != target.dtype and is_inexact(array.dtype):
            return False
        if array.shape != target.shape and _broadcasts_up(target.shape, array.shape):
            return False
        if np.may_share_memory(array, target):
            return False
    return True


def _broadcasts_up(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    pairs = zip(reversed(shape), reversed(other), strict=False)
    return len(other) > len(shape) or any(mine == 1 and theirs != 1 for mine, theirs in pairs)


def store(name: str, target: Array, result: Array) -> None:
    """Copy an operator's result to the tensor that it was meant for."""
    require_storable(name, target, result)
    copy_to(target, result)


def require_storable(name: str, target: Array, result: Array) -> None:
    """Raise unless `result` fits `target` without being broadcast or truncated."""
    if result.shape != target.shape:
        raise RuntimeError(
            f"{name}: a result of shape {list(result.shape)} cannot be written in place "
            f"to a tensor of shape {list(target.shape)}"
        )
    if CATEGORY[result.dtype.kind] > CATEGORY[target.dtype.kind]:
        raise RuntimeError(
            f"{name}: a result of {dtype_of(result.dtype)} cannot be written in place "
            f"to a tensor of {dtype_of(target.dtype)}"
        )


def record_write(tensor: Tensor, node: Node, output: int = 0) -> None:
    """Make `node` the origin of `tensor`'s values, and of that part of its base."""
    base, array = tensor._base, tensor._array
    if base is None:
        tensor._set_node(node, output)
        return
    edges = (base._edge(), (node, output, array.shape, array.dtype))
    # Every view of the base, this one too, catches up when it is next used.
    base._set_node(Node("write_through_view", ViewGeometry(array, base._array).write_backward(), edges, {}))


def prepare_mutated(op: Operator, inputs: Sequence[Any], arrays: list[Any]) -> list[int]:
    """Return the positions of the inputs that `op` updates, and shield those that are read-only."""
    positions = []
    for name in op.mutates:
        first = op.inputs.index(name)
        rest = op.variadic and name == op.inputs[-1]
        for position in range(first, len(inputs) if rest else min(first + 1, len(inputs))):
            if inputs[position] is not None:
                positions.append(position)
                if not _array_of(inputs[position]).flags.writeable:
                    arrays[position] = arrays[position].copy()
    return positions


def finish_mutated(op: Operator, inputs: Sequence[Any], arrays: list[Any], positions: Sequence[int]) -> None:
    """Write back the updates that `op` made to copies, and count the writes."""
    for position in positions:
        value, updated = inputs[position], arrays[position]
        original = _array_of(value)
        if updated is not original:
            # Read-only statistics are fine as long as nothing changes them, as in eval mode.
            if np.array_equal(original, updated, equal_nan=True):
                continue
            _require_writable_array(op.name, original)
            original[...] = updated
        if isinstance(value, Tensor):
            value._bump_version()


def _array_of(value: Any) -> Array:
    return value._array if isinstance(value, Tensor) else value
