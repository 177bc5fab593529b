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
# With fewer input channels, rounding a convolution's pixels costs more than its product gains.
_LEAST_CHANNELS = 128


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
            made[key] = _compact(np.asarray(array), is_transposed, format)
        if made[key] is not None:
            replacements[id(array)] = made[key]
    return replacements


def _compact(array: Array, is_transposed: bool, format: str) -> Any:
    matrix = compacted(array.T if is_transposed else array.reshape(array.shape[:2]), format)
    if matrix is None:
        return None
    whole = compact_array(matrix, array.dtype)
    return whole.viewed(whole.outline.T if is_transposed else whole.outline.reshape(array.shape))


def without_gradients(model: Module) -> None:
    for parameter in filter(is_compact, model.parameters()):
        parameter._requires_grad = False


def _matrices(model: Module) -> Iterator[tuple[Tensor, bool]]:
    """Yield the weights that products and embeddings read, and whether each has a column for each filter.

    They are known by their attributes, since packages have linear layers of their own, such as GPT-2's.
    A wrong guess is only slow.
    """
    by_columns = {type(module) for module in model.modules() if _bias_axes(module) == [1]}
    for module in model.modules():
        has, weight = vars(module).get, _floats(module, "weight")
        if weight is None:
            projections = (_floats(module, name) for name in _PROJECTIONS)
            yield from ((one, False) for one in projections if one is not None and one.ndim == 2)
        elif weight.ndim == 2:
            # A bag has a kernel of its own, and `max_norm` writes to the table.
            is_table = has("num_embeddings") and not has("mode") and has("max_norm") is None
            if is_table or has("in_features") or _bias_axes(module):
                yield weight, type(module) in by_columns
        else:
            is_pointwise = set(weight.shape[2:]) == {1} and has("groups") == 1 and not has("transposed")
            if is_pointwise and weight.shape[1] >= _LEAST_CHANNELS:
                yield weight, False


def _floats(module: Module, name: str) -> Tensor | None:
    """Return a parameter, if it holds floats."""
    parameter = module._parameters.get(name)
    array = getattr(parameter, "_array", None)
    return parameter if isinstance(array, np.ndarray | CompactArray) and is_floating(array.dtype) else None


def _bias_axes(module: Module) -> list[int]:
    """The axes of a module's matrix that are as long as its bias."""
    weight, bias = _floats(module, "weight"), _floats(module, "bias")
    if weight is None or bias is None or weight.ndim != 2:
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
    if copies := {array.ctypes.data: array.nbytes for array in packed}:
        sizes["packed copies"] = copies
    totals = sorted(((sum(each.values()), name) for name, each in sizes.items()), reverse=True)
    parts = ", ".join(f"{_size(nbytes)} in {name}" for nbytes, name in totals)
    return f"weights of {_size(sum(nbytes for nbytes, _ in totals))}{': ' * bool(parts)}{parts}"


def _size(nbytes: int) -> str:
    return f"{nbytes / 2**20:.1f} MiB" if nbytes >= 2**20 else f"{nbytes / 2**10:.1f} KiB"
