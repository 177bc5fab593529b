"""Gradients through complex numbers. As in torch, that of `z` is `grad * conj(f'(z))`."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from specnn_runtime._operators.contract import Operator


class _WithBackward(Operator):
    """An operator with another backward function. All else is looked up in the original."""

    def __init__(self, original: Operator, backward: Callable[..., Any]) -> None:
        self._original, self.backward, self.complex = original, backward, "conjugates"

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def backward_operator(self, *args: Any) -> Operator | None:
        return self._original.backward_operator(*args)


@cache
def for_complex(op: Operator) -> Operator:
    """Return `op` with a backward that is right for complex inputs, or else refuses them.

    A derivative rule, which is written in Tensor operations, conjugates by itself.
    """
    is_rule = op.derivative is not None and op.derivative.function is op.backward
    if op.backward is None or not op.saves or is_rule or op.complex == "conjugates":
        return op
    return _WithBackward(op, (_conjugating if op.complex == "holomorphic" else _refusing)(op, op.backward))


def _conjugate(value: Any) -> Any:
    return value.conj() if isinstance(value, np.ndarray | np.generic) else value


def _conjugating(op: Operator, backward: Callable[..., Any]) -> Callable[..., Any]:
    count = len(op.outputs)

    def conjugated(*values: Any, **keywords: Any) -> Any:
        results = backward(*map(_conjugate, values[:count]), *values[count:], **keywords)
        return tuple(map(_conjugate, results)) if isinstance(results, tuple | list) else _conjugate(results)

    return conjugated


def _refusing(op: Operator, backward: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*values: Any, **keywords: Any) -> Any:
        for saved in values[len(op.outputs) :]:
            if isinstance(saved, np.ndarray) and saved.dtype.kind == "c":
                raise NotImplementedError(f"{op.name}: there is no gradient for complex tensors")
        return backward(*values, **keywords)

    return checked
