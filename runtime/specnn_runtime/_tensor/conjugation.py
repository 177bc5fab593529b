"""Real operators on complex numbers. As in torch, the gradient of `z` is `grad * conj(f'(z))`."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from specnn_runtime._operators.contract import Operator
from specnn_runtime._tensor.tensor import as_operand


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


def is_complex(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "c"


def run_by_parts(dispatch: Callable[..., Any], op: Operator, inputs: tuple[Any, ...], settings: Any) -> Any:
    """Run an operator of `(input,)` or of `(input, weight, bias)` on the real and imaginary parts."""
    input, *others = (None if value is None else as_operand(value) for value in inputs)
    assert input is not None
    if any(other is not None and other.dtype is not input.dtype for other in others):
        raise RuntimeError(f"{op.name}: expected the weight and the bias in the input's {input.dtype}")

    def run(*parts: Any, **changed: float) -> Any:
        return dispatch(op, *parts, **settings | changed)

    if not others:
        # A setting that makes the operator affine, such as a value to pad with, is complex too.
        offsets = {name: complex(settings[name] or 0) for name in op.linear or ()}
        real = run(input.real, **{name: offset.real for name, offset in offsets.items()})
        imaginary = run(input.imag, **{name: offset.imag for name, offset in offsets.items()})
    else:
        weight: Any = others[0]
        real_bias, imaginary_bias = (None, None) if others[1] is None else (others[1].real, others[1].imag)
        real = run(input.real, weight.real, real_bias) - run(input.imag, weight.imag, None)
        imaginary = run(input.real, weight.imag, imaginary_bias) + run(input.imag, weight.real, None)
    result = real.to(input.dtype)
    result.imag = imaginary
    return result
