"""The public face of the runtime: all that your kernels, operators and generated code import."""

from copy import deepcopy
from typing import TYPE_CHECKING

from specnn_formula import maths
from specnn_formula.tree import Node
from specnn_runtime._native import Array, Kernel, dense, empty, helper, kernel, launch, vector
from specnn_runtime._nn.module import Module
from specnn_runtime._operators.contract import Operator, operator
from specnn_runtime._operators.formula.defining import formula
from specnn_runtime._operators.formula.helpers import elementwise
from specnn_runtime._spec.lazy import LazyModule
from specnn_runtime._spec.module import SpecModule
from specnn_runtime._spec.namespaces import lazy_names, publish
from specnn_runtime._spec.options import Field, Options, accepts
from specnn_runtime._spec.values import (
    TensorLike,
    cpp_float,
    cpp_sizes,
    cpp_text,
    expand,
    join_fields,
    outside,
    wrap_array,
    write_into,
)
from specnn_runtime._tensor import DeviceLike, Parameter, Tensor, as_operand, dispatch, no_grad
from specnn_runtime._tensor import dtype as DType

# For kernels and operators.
__all__ = [
    "Array",
    "Kernel",
    "Operator",
    "dense",
    "empty",
    "helper",
    "kernel",
    "launch",
    "operator",
    "vector",
]
# For functions over tensors.
__all__ += ["DType", "DeviceLike", "Module", "Parameter", "Tensor", "TensorLike"]
__all__ += ["as_operand", "dispatch", "expand", "no_grad"]
# For generated code.
__all__ += ["Field", "LazyModule", "Options", "SpecModule", "accepts", "elementwise", "lazy_names", "publish"]
__all__ += ["Node", "formula", "maths"]
__all__ += [
    "cpp_float",
    "cpp_sizes",
    "cpp_text",
    "deepcopy",
    "join_fields",
    "outside",
    "wrap_array",
    "write_into",
]

# For the torch target's generated code. They import torch, so they wait until they are asked for.
if TYPE_CHECKING:
    from specnn_runtime._torch_target import TorchModule as TorchModule
    from specnn_runtime._torch_target import TorchOperator as TorchOperator
else:
    __getattr__, __dir__ = lazy_names(
        __name__, {"specnn_runtime._torch_target": ["TorchModule", "TorchOperator"]}
    )
