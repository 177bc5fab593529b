"""Backward hooks: steps in the graph, on both sides of one module call, that show gradients to a function."""

import threading
from collections.abc import Callable
from typing import Any

from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.custom import Function

_Gradients = tuple[Any, ...]


class _Tap(Function):
    @staticmethod
    def forward(ctx: Any, listen: Callable[[_Gradients], _Gradients], *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.listen = listen
        ctx.set_materialize_grads(False)
        return tensors

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> _Gradients:
        return None, *ctx.listen(gradients)


class GradientTaps:
    """The backward hooks of one call. Each gets one gradient, or None, per argument or per output."""

    def __init__(
        self, module: object, before: list[Callable[..., Any]], after: list[Callable[..., Any]]
    ) -> None:
        self._module, self._before, self._after = module, before, after
        # By thread, since several may run backward through one call.
        self._grad_output: dict[int, _Gradients] = {}
        self._idle_inputs: _Gradients | None = None

    def around_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        tapped = _tapped(args, self._on_grad_input)
        if tapped is args:  # Backward will stop short of the inputs, so the outputs' tap stands in.
            self._idle_inputs = (None,) * len(args)
        return tapped

    def around_output(self, output: Any) -> Any:
        if not isinstance(output, tuple):
            return _tapped((output,), self._on_grad_output)[0]
        return getattr(output, "_make", tuple)(_tapped(output, self._on_grad_output))

    def _on_grad_output(self, gradients: _Gradients) -> _Gradients:
        self._grad_output[threading.get_ident()] = gradients = self._through(self._before, gradients)
        if self._idle_inputs is not None:
            self._on_grad_input(self._idle_inputs)
        return gradients

    def _on_grad_input(self, gradients: _Gradients) -> _Gradients:
        grad_output = self._grad_output.pop(threading.get_ident(), ())
        return self._through(self._after, gradients, grad_output)

    def _through(
        self, hooks: list[Callable[..., Any]], gradients: _Gradients, *rest: _Gradients
    ) -> _Gradients:
        for hook in hooks:
            result = hook(self._module, gradients, *rest)
            if result is not None:
                if not isinstance(result, tuple | list) or len(result) != len(gradients):
                    raise RuntimeError(
                        f"{type(self._module).__name__}: a backward hook must return None "
                        f"or a tuple of {len(gradients)} gradients"
                    )
                gradients = tuple(result)
        return gradients


def _tapped(values: tuple[Any, ...], listen: Callable[[_Gradients], _Gradients]) -> tuple[Any, ...]:
    """Return `values` with a tap on those that need a gradient, or the same tuple if none does."""
    places = [
        place for place, value in enumerate(values) if isinstance(value, Tensor) and value.requires_grad
    ]
    if not places:
        return values
    count = len(values)

    def relay(gradients: _Gradients) -> _Gradients:
        given = dict(zip(places, gradients, strict=True))
        replaced = listen(tuple(map(given.get, range(count))))
        return tuple(replaced[place] for place in places)

    tapped = dict(zip(places, _Tap.apply(relay, *(values[place] for place in places)), strict=True))
    return tuple(tapped.get(place, value) for place, value in enumerate(values))
