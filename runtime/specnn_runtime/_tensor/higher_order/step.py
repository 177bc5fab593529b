"""One operator's step of a recorded backward pass: what forward saved, as tensors with their history."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from specnn_runtime._operators.contract import Operator
from specnn_runtime._tensor.graph import Node
from specnn_runtime._tensor.history import carries_gradient, refusal, with_history
from specnn_runtime._tensor.tensor import Tensor, wrap


class Step:
    """`needs` may be narrower than the node's own, when only some gradients were asked for."""

    def __init__(self, op: Operator, node: Node, saved: Sequence[Any], needs: tuple[bool, ...]) -> None:
        self.op, self.node, self.needs = op, node, needs
        self.saved = dict(zip(op.saves, saved, strict=True))
        defaults = op.forward.__kwdefaults__ or {}
        self.supplied = {**defaults, **node.settings}
        self.settings = {name: self.supplied[name] for name in op.settings if name in self.supplied}
        self._clocks = {name: clock for clock, _, name in node.watched}

    def input_name(self, position: int) -> str:
        return self.op.inputs[min(position, len(self.op.inputs) - 1)]

    def saved_input(self, position: int) -> Any:
        """Return the array that an input held, or None if it was absent or was not saved."""
        value = self.saved.get(self.input_name(position))
        return value[position - len(self.op.inputs) + 1] if isinstance(value, tuple) else value

    @property
    def shapes(self) -> tuple[tuple[int, ...] | None, ...]:
        """Unless backward asks for them, the shapes of unsaved inputs without a gradient are None."""
        if "shapes" in self.node.keywords:
            return self.node.keywords["shapes"]
        return tuple(
            edge[2] if edge else getattr(self.saved_input(position), "shape", None)
            for position, edge in enumerate(self.node.edges)
        )

    def keywords(self, names: Sequence[str]) -> dict[str, Any]:
        return {
            name: getattr(self, name) if name in ("needs", "shapes") else self.supplied[name]
            for name in names
        }

    def input(self, position: int) -> Tensor | None:
        array, name = self.saved_input(position), self.input_name(position)
        if array is None:
            return None
        if isinstance(self.saved[name], tuple):
            name = f"{name}[{position - len(self.op.inputs) + 1}]"
        return with_history(array, self.node.edges[position], self._clocks.get(name))

    def value(self, name: str) -> Any:
        """Return a saved input, output or extra."""
        op, node, value = self.op, self.node, self.saved[name]
        if name in op.inputs:
            first = op.inputs.index(name)
            if isinstance(value, tuple):
                return tuple(self.input(first + offset) for offset in range(len(value)))
            return self.input(first)
        if not isinstance(value, np.ndarray | np.generic):
            return value
        array = np.asarray(value)
        if not carries_gradient(array.dtype):
            return with_history(array, None, self._clocks.get(name))
        if name in op.outputs:
            edge = node, op.outputs.index(name), array.shape, array.dtype
            return with_history(array, edge, self._clocks.get(name))
        # How an extra depends on the inputs is unknown, and taking it for a constant would be wrong.
        extra = wrap(array)
        extra._set_node(refusal(node, f"its derivative uses the extra {name!r}, which has no gradient"))
        return extra
