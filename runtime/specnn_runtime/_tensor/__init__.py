"""Tensors and reverse-mode autograd."""

from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.dtypes import dtype, dtype_of, get_default_dtype, numpy_dtype
from specnn_runtime._tensor.functions.creation import as_tensor, empty
from specnn_runtime._tensor.generator import Generator, default_generator, manual_seed
from specnn_runtime._tensor.modes import (
    Tracer,
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
    tracing,
)
from specnn_runtime._tensor.parameter import Parameter
from specnn_runtime._tensor.placement import DeviceLike, Size, device, require_cpu
from specnn_runtime._tensor.tensor import Tensor, as_operand

__all__ = [
    "DeviceLike",
    "Generator",
    "Parameter",
    "Size",
    "Tensor",
    "Tracer",
    "as_operand",
    "as_tensor",
    "default_generator",
    "device",
    "dispatch",
    "dtype",
    "dtype_of",
    "empty",
    "enable_grad",
    "get_default_dtype",
    "inference_mode",
    "is_grad_enabled",
    "manual_seed",
    "no_grad",
    "numpy_dtype",
    "require_cpu",
    "set_grad_enabled",
    "tracing",
]
