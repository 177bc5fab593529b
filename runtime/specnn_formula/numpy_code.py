"""A tree without axes as a plain Python function of NumPy calls, which is quick to call on small arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from specnn_formula.interpreter import function_of
from specnn_formula.tree import LOGIC, Node, as_node, rebuilt, rewrite, walk

_ONE = as_node(1)


def simplified(root: Node) -> Node:
    """Return the same function in fewer and cheaper steps, since NumPy makes a pass for each."""
    return rewrite([root], lambda node, args: _cheaper(rebuilt(node, args)))[0]


def _cheaper(node: Node) -> Node:
    match node.op, node.args:
        case "mul", (factor, Node(op="div", args=(top, divisor))) if top is _ONE:
            return factor / divisor
        case "pow", (base, Node(op="constant", payload=2)):
            return base * base
        case "pow", (base, Node(op="constant", payload=3)):
            return base * base * base
        case "where", (Node(op="not", args=(condition,)), chosen, otherwise):
            return rebuilt(node, (condition, otherwise, chosen))
    return node


def numpy_function(root: Node, names: Sequence[str], dtype: np.dtype[Any]) -> Callable[..., Any]:
    """Return `function(arrays, out)`, for arrays of `dtype` that broadcast. Its result is contiguous.

    If the last step is a ufunc, it fills `out`, unless that is None.
    """
    scope: dict[str, Any] = {"asarray": np.asarray, "dtype": dtype}
    nodes = walk([root])
    known = {node: f"value{position}" for position, node in enumerate(nodes)}
    last_reader = {arg: node for node in nodes for arg in node.args}
    lines = ["def function(arrays, out):", f"{', '.join(names)}, = arrays"]
    for node in nodes:
        name = known[node]
        if node.op == "variable":
            known[node] = node.payload
        elif node.op == "constant":
            scope[name] = np.array(node.payload).astype(dtype)
        else:
            function = scope[f"make_{name}"] = function_of(node)
            args = ", ".join(_arguments(node, known))
            if node is not root:
                lines.append(f"{name} = make_{name}({args})")
                lines += [
                    f"del {known[arg]}" for arg in {*node.args} if arg.args and last_reader[arg] is node
                ]
                continue
            # Keywords nearly double the time of a small ufunc call, so the usual call has none.
            if isinstance(function, np.ufunc):
                lines.append(f"if out is not None: return make_{name}({args}, out=out)")
            lines.append(f"return asarray(make_{name}({args}), None, 'C')")
    exec(compile("\n    ".join(lines), "<formula>", "exec"), scope)
    return scope["function"]


def _arguments(node: Node, known: dict[Node, str]) -> list[str]:
    """Masks become numbers, unless they are wanted as masks."""
    is_logic = node.op in LOGIC or (node.op == "where" and node.is_mask)
    masks = len(node.args) if is_logic else int(node.op == "where")
    return [
        f"{known[arg]}.astype(dtype)" if arg.is_mask and position >= masks else known[arg]
        for position, arg in enumerate(node.args)
    ]
