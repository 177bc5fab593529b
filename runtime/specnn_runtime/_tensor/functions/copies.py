"""Views as copies, and copies with one view overwritten."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from specnn_runtime._tensor.functions import complex_numbers, shapes
from specnn_runtime._tensor.functions.operands import Operand, axis_of, named
from specnn_runtime._tensor.tensor import Tensor, as_operand

_Arguments = ParamSpec("_Arguments")
_Views = TypeVar("_Views", Tensor, tuple[Tensor, ...])


def _copying(view: Callable[_Arguments, _Views], name: str) -> Callable[_Arguments, _Views]:
    @functools.wraps(view)
    def function(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Any:
        views: Any = view(*args, **kwargs)
        return views.clone() if isinstance(views, Tensor) else tuple([one.clone() for one in views])

    return named(function, f"{name}_copy", f"Do `{name}`, but return new memory.")


def _sliced(
    input: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    return as_operand(input)[(*[slice(None)] * axis_of(dim, input.ndim), slice(start, end, step))]


def alias_copy(input: Tensor) -> Tensor:
    """Return a copy."""
    return as_operand(input).clone()


def detach_copy(input: Tensor) -> Tensor:
    """Return a copy without history."""
    return as_operand(input).detach().clone()


def view_copy(input: Tensor, *shape: Any, **keywords: Any) -> Tensor:
    """Do `view`, but return new memory."""
    # Without a parameter named `dtype`, which `out=` would fill in, and so reinterpret the bits.
    return shapes.view(as_operand(input), *shape, **keywords).clone()


diagonal_copy = _copying(shapes.diagonal, "diagonal")
expand_copy = _copying(shapes.expand, "expand")
narrow_copy = _copying(shapes.narrow, "narrow")
permute_copy = _copying(shapes.permute, "permute")
select_copy = _copying(shapes.select, "select")
slice_copy = _copying(_sliced, "slice")
split_copy = _copying(shapes.split, "split")
split_with_sizes_copy = _copying(shapes.split, "split_with_sizes")
squeeze_copy = _copying(shapes.squeeze, "squeeze")
t_copy = _copying(shapes.t, "t")
transpose_copy = _copying(shapes.transpose, "transpose")
unbind_copy = _copying(shapes.unbind, "unbind")
unfold_copy = _copying(shapes.unfold, "unfold")
unsqueeze_copy = _copying(shapes.unsqueeze, "unsqueeze")
view_as_complex_copy = _copying(complex_numbers.view_as_complex, "view_as_complex")
view_as_real_copy = _copying(complex_numbers.view_as_real, "view_as_real")


def _with_part(name: str, input: Tensor, src: Tensor, view: Callable[..., Tensor], *where: Any) -> Tensor:
    result = as_operand(input).clone()
    part = view(result, *where)
    if part.shape != as_operand(src, "src").shape:
        raise RuntimeError(f"{name}: expected src of shape {list(part.shape)}, got {list(src.shape)}")
    part.copy_(src)
    return result


def diagonal_scatter(input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """Return a copy of `input` with `src` for a diagonal."""
    return _with_part("diagonal_scatter", input, src, shapes.diagonal, offset, dim1, dim2)


def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """Return a copy of `input` with `src` at `index` along `dim`."""
    return _with_part("select_scatter", input, src, shapes.select, dim, index)


def slice_scatter(
    input: Tensor, src: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    """Return a copy of `input` with `src` at `start:end:step` along `dim`."""
    return _with_part("slice_scatter", input, src, _sliced, dim, start, end, step)


def fill(input: Tensor, value: Operand) -> Tensor:
    """Return a copy of `input` with `value` everywhere."""
    return as_operand(input).clone().fill_(value)
