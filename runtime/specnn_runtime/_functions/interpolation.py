"""Turning the many ways to ask for a resize into one call of an operator."""

from collections.abc import Sequence
from typing import Any

from specnn_runtime._operators import adaptive_pool, interpolation
from specnn_runtime._operators.arguments import integers, number
from specnn_runtime._tensor import Tensor, as_operand, dispatch, naming

# The numbers of spatial axes that each mode handles.
_PICKING_MODES = dict.fromkeys(("nearest", "nearest-exact", "area"), (1, 2, 3))
_MODES = {
    **_PICKING_MODES,
    "linear": (1,),
    "bilinear": (2,),
    "bicubic": (2,),
    "lanczos": (2,),
    "trilinear": (3,),
}


def as_floats(scale_factor: Any) -> float | tuple[float, ...] | None:
    """Return a module's `scale_factor` as it is stored."""
    if isinstance(scale_factor, tuple | list):
        return tuple([number("Upsample", "scale_factor", factor) for factor in scale_factor])
    return number("Upsample", "scale_factor", scale_factor) if scale_factor else None


def _for_each_axis(argument: str, value: Any, dims: int) -> Sequence[Any]:
    if not isinstance(value, tuple | list):
        return (value,) * dims
    if len(value) != dims:
        raise ValueError(f"interpolate: {argument} must have one value for each of {dims} axes, got {value}")
    return value


def _check_mode(mode: str, dims: int, align_corners: bool | None, antialias: bool) -> None:
    if mode in _PICKING_MODES and align_corners is not None:
        raise ValueError(f"interpolate: mode {mode!r} takes no align_corners, got {align_corners}")
    if antialias and (dims != 2 or _MODES.get(mode) != (2,)):
        raise ValueError(
            f"interpolate: antialias needs 4D input in mode bilinear, bicubic or lanczos, "
            f"got {dims + 2}D in mode {mode!r}"
        )
    if dims not in _MODES.get(mode, ()):
        fitting = ", ".join(name for name, ranks in _MODES.items() if dims in ranks)
        wanted = f"one of {fitting}" if fitting else "3D, 4D or 5D input"
        raise NotImplementedError(f"interpolate: expected {wanted}, got mode {mode!r} for {dims + 2}D input")
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError("interpolate: mode 'lanczos' needs antialias=True and no align_corners")


def interpolate(
    input: Tensor,
    size: int | Sequence[int] | None,
    scale_factor: float | Sequence[float] | None,
    mode: str,
    align_corners: bool | None,
    recompute_scale_factor: bool | None,
    antialias: bool,
) -> Tensor:
    input = as_operand(input, "interpolate: input")
    dims = input._array.ndim - 2
    if (size is None) == (scale_factor is None):
        raise ValueError(f"interpolate: expected one of size and scale_factor, got {size} and {scale_factor}")
    if size is not None and recompute_scale_factor:
        raise ValueError(f"interpolate: recompute_scale_factor needs a scale_factor, got size={size}")
    argument, value = ("scale_factor", scale_factor) if size is None else ("size", size)
    given = _for_each_axis(argument, value, dims)
    _check_mode(mode, dims, align_corners, antialias)
    scales: tuple[float | None, ...] = (None,) * dims
    if size is None:
        factors = tuple([number("interpolate", "scale_factor", factor) for factor in given])
        scaled = [length * factor for length, factor in zip(input._array.shape[2:], factors, strict=True)]
        if not all(abs(length) < 2**63 for length in scaled):
            raise RuntimeError(f"interpolate: scale_factor must give sizes below 2**63, got {scale_factor}")
        sizes, scales = tuple(map(int, scaled)), scales if recompute_scale_factor else factors
    else:
        sizes = integers("interpolate", "size", given)
    if mode == "area":
        return dispatch(adaptive_pool.adaptive_avg_pool, input, dims=dims, output_size=sizes)
    blends_bytes = input._array.dtype.char == "B" and _MODES[mode] == (2,) and naming.library == "torch"
    return dispatch(
        interpolation.interpolate_bytes if blends_bytes else interpolation.interpolate,
        input,
        size=sizes,
        scales=scales,
        mode=mode,
        align_corners=bool(align_corners),
        antialias=bool(antialias),
    )
