"""`freeze(model, weights=...)`: which parameters are stored in another format."""

import inspect
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from specnn_runtime._kernels.half import is_readable
from specnn_runtime._native import Array
from specnn_runtime._nn.module import Module
from specnn_runtime._operators.compact import FORMATS, compacted
from specnn_runtime._operators.kinds import is_floating
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.compact import is_compact
from specnn_runtime._tensor.compact_array import CompactArray, compact_array

_PROJECTIONS = ("in_proj_weight", "q_proj_weight", "k_proj_weight", "v_proj_weight")


def chosen_format(model: Module, keywords: dict[str, Any]) -> str | None:
    """Take `weights` out of `freeze`'s keywords, unless the model's `forward` has such an argument."""
    if "weights" not in keywords:
        return None
    format, parameters = keywords["weights"], inspect.signature(model.forward).parameters.values()
    names = [one.name for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters)
    if "weights" in names or (takes_any and isinstance(format, Tensor | np.ndarray)):
        return None
    del keywords["weights"]
    if format is not None and not (isinstance(format, str) and format in FORMATS):
        given = repr(format) if isinstance(format, str) else f"a {type(format).__name__}"
        raise ValueError(f"freeze: weights must be {', '.join(map(repr, FORMATS))} or None, got {given}")
    if format == "float16" and not is_readable(np.dtype(np.float16)):
        raise RuntimeError("freeze: this processor has no instructions for float16; use weights='bfloat16'")
    return format


def compact_arrays(model: Module, format: str) -> dict[int, Any]:
    """Return what takes the place of each weight's array, by the `id` of that. Tied weights get the same."""
    made: dict[Any, Any] = {}
    replacements = {}
    for weight, is_transposed in _matrices(model):
        array: Any = weight._array
        if type(array) is CompactArray and array.matrix.format == format:
            continue
        place = array.matrix if type(array) is CompactArray else array.ctypes.data
        key = place, array.shape, array.strides, array.dtype
        if key not in made:
            matrix = compacted(np.asarray(array).T if is_transposed else np.asarray(array), format)
            whole = matrix and compact_array(matrix, array.dtype)
            made[key] = whole.transpose() if matrix and is_transposed else whole
        if made[key] is not None:
            replacements[id(array)] = made[key]
    return replacements


def without_gradients(model: Module) -> None:
    for parameter in filter(is_compact, model.parameters()):
        parameter._requires_grad = False


def _matrices(model: Module) -> Iterator[tuple[Tensor, bool]]:
    """Yield the weights of linear layers and embeddings, and whether each has a column for each filter.

    They are known by their attributes, since packages have linear layers of their own, such as GPT-2's.
    A wrong guess is only slow.
    """
    by_columns = {type(module) for module in model.modules() if _bias_axes(module) == [1]}
    for module in model.modules():
        is_table = hasattr(module, "num_embeddings") and not hasattr(module, "mode")
        is_linear = hasattr(module, "in_features") or bool(_bias_axes(module))
        names = (
            ("weight",)
            if is_linear or (is_table and getattr(module, "max_norm", None) is None)
            else _PROJECTIONS
        )
        for weight in map(module._parameters.get, names):
            if weight is not None and _is_matrix(weight):
                yield weight, type(module) in by_columns


def _is_matrix(weight: Tensor) -> bool:
    array = weight._array
    return isinstance(array, np.ndarray | CompactArray) and array.ndim == 2 and is_floating(array.dtype)


def _bias_axes(module: Module) -> list[int]:
    """The axes of a module's matrix that are as long as its bias."""
    weight, bias = map(module._parameters.get, ("weight", "bias"))
    if weight is None or bias is None or not _is_matrix(weight):
        return []
    return [axis for axis, size in enumerate(weight.shape) if bias.shape == (size,)]


def weights_summary(model: Module, packed: list[Array]) -> str:
    """Say how much memory the parameters and buffers take, by format, with a plan's packed copies."""
    sizes: dict[str, dict[Any, int]] = {}
    for tensor in chain(model.parameters(), model.buffers()):
        array: Any = tensor._array
        if type(array) is CompactArray:
            sizes.setdefault(array.matrix.format, {})[array.matrix] = array.matrix.panels.nbytes
        elif isinstance(array, np.ndarray):
            sizes.setdefault(array.dtype.name, {})[array.ctypes.data] = array.nbytes
    if copies := {array.ctypes.data: array.nbytes for array in packed if array.size}:
        sizes["packed copies"] = copies
    totals = sorted(((sum(each.values()), name) for name, each in sizes.items()), reverse=True)
    parts = ", ".join(f"{_size(nbytes)} in {name}" for nbytes, name in totals)
    return f"weights of {_size(sum(nbytes for nbytes, _ in totals))}{': ' * bool(parts)}{parts}"


def _size(nbytes: int) -> str:
    return f"{nbytes / 2**20:.1f} MiB" if nbytes >= 2**20 else f"{nbytes / 2**10:.1f} KiB"
