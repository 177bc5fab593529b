"""Decorators for the two halves of an `autograd.Function` that runs under autocast."""

import functools
from typing import Any

from specnn_runtime._tensor import Tensor, dtypes
from specnn_runtime._tensor.autocast import autocast, get_autocast_dtype, is_autocast_enabled


def custom_fwd(fwd: Any = None, *, device_type: str = "cuda", cast_inputs: dtypes.dtype | None = None) -> Any:
    """Under autocast, and given `cast_inputs`, convert the floats to that and run `forward` without it."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    def cast(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(cast, value))
        is_eligible = isinstance(value, Tensor) and value.is_floating_point() and value.itemsize <= 4
        return value.to(cast_inputs) if is_eligible else value

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any) -> Any:
        enabled = is_autocast_enabled(device_type)
        ctx._autocast = get_autocast_dtype(device_type), enabled and cast_inputs is None
        if not enabled or cast_inputs is None:
            return fwd(ctx, *args)
        with autocast(device_type, enabled=False):
            return fwd(ctx, *cast(args))

    return forward


def custom_bwd(bwd: Any = None, *, device_type: str = "cuda") -> Any:
    """Run `backward` under the autocast that `forward` ran under."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *gradients: Any) -> Any:
        with autocast(device_type, *ctx._autocast):
            return bwd(ctx, *gradients)

    return backward
