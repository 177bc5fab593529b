"""`autograd.functional`: derivatives of a function from a tensor or a tuple of them to the same."""

from collections.abc import Callable
from typing import Any

from specnn_runtime._func import products
from specnn_runtime._func.products import Results, Tensors
from specnn_runtime._tensor import Tensor, enable_grad

Function = Callable[..., Any]


class _Call:
    """One recorded call of the user's function."""

    def __init__(self, name: str, func: Function, inputs: Any, create_graph: bool, strict: bool) -> None:
        self.name, self.given, self.create_graph, self.strict = name, inputs, create_graph, strict
        self.inputs, arguments = products.as_variables(self._listed("inputs", inputs), create_graph)
        with enable_grad():
            self.result = func(*arguments)
        self.outputs = self._listed("the results of func", self.result)

    def _listed(self, what: str, values: Any) -> list[Tensor]:
        tensors = [*values] if isinstance(values, tuple) else [values]
        products.require_tensors(self.name, what, tensors, TypeError)
        return tensors

    def vectors(self, v: Any, like: Tensors) -> list[Tensor]:
        if v is None:
            if len(like) != 1 or like[0].numel() != 1:
                raise RuntimeError(f"{self.name}: v may be left out only where it would hold one element")
            return [like[0].new_ones(like[0].shape)]
        vectors = self._listed("v", v)
        products.require_shapes(self.name, "v", vectors, like)
        return vectors

    def checked(self, results: Results) -> Results:
        if self.strict and any(result is None for result in results):
            raise RuntimeError(f"{self.name}: an output is independent of an input, and strict is True")
        return results

    def gradients(self) -> list[Tensor]:
        """Return the gradient of a scalar result, recorded."""
        if not isinstance(self.result, Tensor) or self.result.numel() != 1:
            raise RuntimeError(f"{self.name}: func must return one Tensor of one element")
        ones = self.vectors(None, self.outputs)
        found = products.vector_jacobian(self.outputs, self.inputs, ones, create_graph=True)
        return products.or_zeros(self.checked(found), self.inputs)

    def with_value(self, results: Results, like: Tensors, form: Any) -> tuple[Any, Any]:
        outputs = [output if self.create_graph else output.detach() for output in self.outputs]
        return _like(self.result, outputs), _like(form, products.or_zeros(self.checked(results), like))

    def jacobian(self, outputs: Tensors, form: Any, strategy: str) -> Any:
        ways = {"reverse-mode": products.jacobian_by_rows, "forward-mode": products.jacobian_by_columns}
        if strategy not in ways:
            raise ValueError(
                f"{self.name}: strategy must be 'reverse-mode' or 'forward-mode', got {strategy!r}"
            )
        with enable_grad():
            blocks = ways[strategy](outputs, self.inputs, self.create_graph)
        rows = products.with_zero_blocks([*map(self.checked, blocks)], outputs, self.inputs)
        return _like(form, [_like(self.given, row) for row in rows])


def _like(form: Any, values: list[Any]) -> Any:
    return tuple(values) if isinstance(form, tuple) else values[0]


def vjp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """Return `func(*inputs)`, and the product of `v` with its Jacobian."""
    call = _Call("vjp", func, inputs, create_graph, strict)
    found = products.vector_jacobian(call.outputs, call.inputs, call.vectors(v, call.outputs), create_graph)
    return call.with_value(found, call.inputs, inputs)


def jvp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """Return `func(*inputs)`, and the product of its Jacobian with `v`."""
    call = _Call("jvp", func, inputs, create_graph, strict)
    found = products.Transposed(call.outputs, call.inputs).product(call.vectors(v, call.inputs), create_graph)
    return call.with_value(found, call.outputs, call.result)


def vhp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """Return the scalar `func(*inputs)`, and the product of `v` with its Hessian."""
    call = _Call("vhp", func, inputs, create_graph, strict)
    found = products.vector_jacobian(
        call.gradients(), call.inputs, call.vectors(v, call.inputs), create_graph
    )
    return call.with_value(found, call.inputs, inputs)


def hvp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """Return the scalar `func(*inputs)`, and the product of its Hessian with `v`. `vhp` is faster."""
    call = _Call("hvp", func, inputs, create_graph, strict)
    transposed = products.Transposed(call.gradients(), call.inputs)
    return call.with_value(
        transposed.product(call.vectors(v, call.inputs), create_graph), call.inputs, inputs
    )


def jacobian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """Return the Jacobian: for each output and input, a tensor with the axes of both."""
    call = _Call("jacobian", func, inputs, create_graph, strict)
    return call.jacobian(call.outputs, call.result, strategy)


def hessian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """Return the Hessian of a scalar: for each pair of inputs, a tensor with the axes of both."""
    call = _Call("hessian", func, inputs, create_graph, strict)
    return call.jacobian(call.gradients(), inputs, outer_jacobian_strategy)
