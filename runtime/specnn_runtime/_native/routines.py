"""Compiled functions that kernels call by address.

A helper is compiled again into every kernel that uses it. A routine is compiled once, which suits the large
pieces that many kernels share, and it lets a kernel call a function that is chosen at run time.
"""

from collections.abc import Sequence
from typing import Any

from numba.core import types
from numba.np.numpy_support import from_dtype

from specnn_runtime._native.jit import compile_cached
from specnn_runtime._native.vector.primitive import Argument, no_result, primitive

# Numba's result of compiling each, by its address. Nothing else shows that their code is in use.
routines: dict[int, Any] = {}


def flat_array_of(dtype: Any) -> Any:
    return types.Array(from_dtype(dtype), 1, "C")


def routine_address(function: Any, *argument_types: Any) -> int:
    """Compile `function`, which returns nothing, for these Numba types, and return its address."""
    dispatcher = compile_cached(function)
    dispatcher.compile(argument_types)
    compiled = dispatcher.overloads[argument_types]
    address = int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))
    routines.setdefault(address, compiled)
    return address


def emit_call(context: Any, builder: Any, address: Any, given: Sequence[Any], values: Sequence[Any]) -> None:
    convention = context.call_conv
    function = builder.inttoptr(address, convention.get_function_type(types.none, given).as_pointer())
    status, _ = convention.call_function(builder, function, types.none, given, values)
    with builder.if_then(status.is_error, likely=False):
        convention.return_status_propagate(builder, status)


@primitive(no_result)
def call_routine(address: Argument, *args: Argument) -> None:
    """Call the routine at `address`. Nothing checks that the arguments have the types it was compiled for."""
    given = [types.unliteral(arg.type) for arg in args]
    emit_call(address.context, address.builder, address.integer, given, [arg.value for arg in args])
