"""`func`'s derivatives, of functions whose arguments and results are trees of tensors."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from specnn_runtime._func import products, trees
from specnn_runtime._func.products import Tensors
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor import Tensor, enable_grad, is_grad_enabled
from specnn_runtime._tensor.graph import Node, next_order

Function = Callable[..., Any]
Positions = int | tuple[int, ...]


class _Call:
    """One recorded call of `function(primals)`.

    Its derivatives are recorded in turn only if something outside can differentiate them: an enclosing
    transform, or the caller's own graph.
    """

    def __init__(self, name: str, function: Function, primals: Any, has_aux: bool) -> None:
        self.name, self.primals, self.start = name, primals, next_order()
        given = trees.leaves(primals)
        products.require_tensors(name, "the arguments to differentiate by", given, ValueError)
        self.inputs, arguments = products.as_variables(given, is_grad_enabled())
        with enable_grad():
            self.result = function(trees.rebuilt(primals, arguments))
        self.aux: tuple[Any, ...] = ()
        if has_aux:
            if not isinstance(self.result, tuple) or len(self.result) != 2:
                raise RuntimeError(f"{name}: with has_aux, the function must return (output, aux)")
            self.result, self.aux = self.result[0], (self.released(self.result[1]),)
        self.outputs = trees.leaves(self.result)
        products.require_tensors(name, "the function's results", self.outputs, RuntimeError)

    def is_tracked(self, tensors: Sequence[Any]) -> bool:
        """Return whether any of these needs a gradient for a reason other than this call's own leaves."""
        if not is_grad_enabled():
            return False
        edges = [tensor._edge() for tensor in tensors if isinstance(tensor, Tensor)]
        seen = set(map(id, self.inputs))
        while edges:
            edge = edges.pop()
            if edge is None or id(source := edge[0]) in seen:
                continue
            if not isinstance(source, Node) or source.order < self.start:
                return True
            seen.add(id(source))
            edges += source.edges
        return False

    def released(self, tree: Any) -> Any:
        """Return results without the history that only this call needed."""
        if self.is_tracked(trees.leaves(tree)):
            return tree
        return trees.mapped(lambda leaf: leaf.detach() if isinstance(leaf, Tensor) else leaf, tree)

    def vectors(self, what: str, given: Any, like: Any) -> list[Tensor]:
        vectors = trees.aligned(
            given, like, RuntimeError(f"{self.name}: the {what} have the wrong structure")
        )
        products.require_tensors(self.name, what, vectors, RuntimeError)
        products.require_shapes(self.name, what, vectors, trees.leaves(like))
        return vectors

    def pull_back(self, vectors: Tensors, create_graph: bool | None = None, retain: bool = True) -> Any:
        create_graph = create_graph is not False and self.is_tracked([*self.outputs, *vectors])
        found = products.vector_jacobian(
            self.outputs, self.inputs, vectors, create_graph, retain or create_graph
        )
        return trees.rebuilt(self.primals, products.or_zeros(found, self.inputs))


def _call_by(name: str, func: Function, argnums: Positions, has_aux: bool, args: Any, kwargs: Any) -> _Call:
    """Call `func`, to be differentiated by the arguments at `argnums`."""
    positions = argnums if isinstance(argnums, tuple) else (argnums,)
    if not positions or not all(isinstance(n, int) and -len(args) <= n < len(args) for n in positions):
        raise RuntimeError(f"{name}: argnums must be positions among {len(args)} arguments, got {argnums!r}")
    positions = tuple(position % len(args) for position in positions)
    if len(set(positions)) < len(positions):
        raise RuntimeError(f"{name}: argnums must not name an argument twice, got {argnums!r}")

    def function(primals: Any) -> Any:
        chosen = dict(zip(positions, primals if isinstance(argnums, tuple) else [primals], strict=True))
        return func(*(chosen.get(position, arg) for position, arg in enumerate(args)), **kwargs)

    primals = tuple(args[position] for position in positions)
    return _Call(name, function, primals if isinstance(argnums, tuple) else primals[0], has_aux)


def grad_and_value(func: Function, argnums: Positions = 0, has_aux: bool = False) -> Function:
    """Return a function that gives the gradient of the scalar `func`, and what `func` returns."""

    @functools.wraps(func, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        call = _call_by("grad", func, argnums, has_aux, args, kwargs)
        if not isinstance(call.result, Tensor) or call.result.ndim:
            got = (
                f"shape {list(call.result.shape)}"
                if isinstance(call.result, Tensor)
                else type_name(call.result)
            )
            raise RuntimeError(f"grad: the function must return a Tensor without axes, got {got}")
        if call.result.is_complex():
            raise RuntimeError(f"grad: the function must return a real Tensor, got {call.result.dtype}")
        value = call.released(call.result)
        return call.pull_back([value.new_ones(())]), (value, *call.aux) if has_aux else value

    return transformed


def grad(func: Function, argnums: Positions = 0, has_aux: bool = False) -> Function:
    """Return a function that gives the gradient of the scalar `func`, and with `has_aux` its aux too."""
    with_value = grad_and_value(func, argnums, has_aux)

    @functools.wraps(func, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        gradient, value = with_value(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return transformed


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `func(*primals)`, and a function that multiplies cotangents with its Jacobian."""
    call = _Call("vjp", lambda arguments: func(*arguments), primals, has_aux)

    def pull_back(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        return call.pull_back(call.vectors("cotangents", cotangents, call.result), create_graph, retain_graph)

    return call.released(call.result), pull_back, *call.aux


def linearize(func: Function, *primals: Any) -> tuple[Any, Function]:
    """Return `func(*primals)`, and a function that multiplies its Jacobian with tangents."""
    call = _Call("linearize", lambda arguments: func(*arguments), primals, False)
    transposed = products.Transposed(call.outputs, call.inputs)
    return call.released(call.result), lambda *tangents: _push_forward(call, transposed, tangents)


def jvp(
    func: Function, primals: tuple[Any, ...], tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> tuple[Any, ...]:
    """Return `func(*primals)`, and the product of its Jacobian with `tangents`."""
    if not isinstance(primals, tuple):
        raise RuntimeError(f"jvp: primals must be a tuple, got {type_name(primals)}")
    call = _Call("jvp", lambda arguments: func(*arguments), primals, has_aux)
    product = _push_forward(call, products.Transposed(call.outputs, call.inputs), tangents, strict)
    return call.released(call.result), product, *call.aux


def _push_forward(call: _Call, transposed: products.Transposed, tangents: Any, strict: bool = False) -> Any:
    vectors = call.vectors("tangents", tangents, call.primals)
    found = transposed.product(vectors, call.is_tracked([*call.outputs, *vectors]))
    if strict and any(result is None for result in found):
        raise RuntimeError("jvp: an output is independent of the inputs, and strict is True")
    return trees.rebuilt(call.result, products.or_zeros(found, call.outputs))


def _jacobian(name: str, blocks_of: Function, func: Function, argnums: Positions, has_aux: bool) -> Function:
    @functools.wraps(func, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        call = _call_by(name, func, argnums, has_aux, args, kwargs)
        if any(tensor.is_complex() for tensor in (*call.inputs, *call.outputs)):
            raise RuntimeError(f"{name}: expected real inputs and outputs, got a complex one")
        blocks = blocks_of(call.outputs, call.inputs, call.is_tracked(call.outputs))
        rows = products.with_zero_blocks(blocks, call.outputs, call.inputs)
        jacobian = trees.rebuilt(call.result, [trees.rebuilt(call.primals, row) for row in rows])
        return (jacobian, *call.aux) if has_aux else jacobian

    return transformed


def jacrev(
    func: Function, argnums: Positions = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Function:
    """Return a function that gives the Jacobian of `func` a row at a time, whatever `chunk_size` is."""
    return _jacobian("jacrev", products.jacobian_by_rows, func, argnums, has_aux)


def jacfwd(
    func: Function, argnums: Positions = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    """Return a function that gives the Jacobian of `func` a column at a time, from one call of it."""
    if randomness not in ("error", "same"):
        raise ValueError(f"jacfwd: all columns share one call, so randomness cannot be {randomness!r}")
    return _jacobian("jacfwd", products.jacobian_by_columns, func, argnums, has_aux)


def hessian(func: Function, argnums: Positions = 0) -> Function:
    """Return a function that gives the Hessian of `func`."""
    return jacrev(jacrev(func, argnums), argnums)
