"""Forward-mode differentiation and `torch.func`, which pass a custom op by unless a Function wraps it."""

from typing import Any, Protocol

import torch
from torch.autograd import forward_ad


class Pass(Protocol):
    """A function from tensors to a list of tensors, whose backward is another one."""

    def run(self, *tensors: torch.Tensor) -> list[torch.Tensor]: ...

    def backward(self, wanted: list[int]) -> "Pass":
        """Takes this pass's tensors, then a gradient for each of its floating-point results."""


def call(step: Pass, *tensors: torch.Tensor) -> list[torch.Tensor]:
    return list(_Transformable.apply(step, *tensors)) if is_transforming() else step.run(*tensors)


def is_transforming() -> bool:
    return forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active()


def refuse_tangents(owner: str) -> None:
    """For the custom op itself: torch would drop the tangents, and so report them as zero."""
    if forward_ad._current_level >= 0 and forward_ad._is_fwd_grad_enabled():
        raise RuntimeError(
            f"{owner}: forward-mode differentiation needs the module itself, not its custom op or an export"
        )


class _Transformable(torch.autograd.Function):
    @staticmethod
    def forward(step: Pass, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(step.run(*tensors))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, ...]) -> None:
        ctx.step, *tensors = inputs
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.set_materialize_grads(False)
        ctx.results = [(result.shape, result.dtype) for result in output]

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        tensors = ctx.saved_tensors
        wanted = [place for place, needed in enumerate(ctx.needs_input_grad[1:]) if needed]
        results = call(ctx.step.backward(wanted), *tensors, *_upstream(ctx, gradients))
        return None, *map(dict(zip(wanted, results, strict=True)).get, range(len(tensors)))

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        # Backward is linear in the upstream gradient, so differentiating it by that gives forward mode.
        tensors, upstream = ctx.saved_tensors, _upstream(ctx, (None,) * len(ctx.results))
        given = {place: tangent for place, tangent in enumerate(tangents) if tangent is not None}
        step = ctx.step.backward(list(given)).backward([len(tensors) + n for n in range(len(upstream))])
        results = iter(call(step, *tensors, *upstream, *given.values()))
        return tuple(next(results) if dtype.is_floating_point else None for _, dtype in ctx.results)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], step: Pass, *tensors: torch.Tensor) -> tuple[Any, Any]:
        columns = [
            [tensor] * info.batch_size if dim is None else tensor.unbind(dim)
            for tensor, dim in zip(tensors, in_dims[1:], strict=True)
        ]
        if not info.batch_size:
            raise RuntimeError("the torch target cannot vmap over an empty axis")
        rows = [call(step, *row) for row in zip(*columns, strict=True)]
        results = tuple(map(torch.stack, zip(*rows, strict=True)))
        return results, (0,) * len(results)


def _upstream(ctx: Any, gradients: tuple[torch.Tensor | None, ...]) -> list[torch.Tensor]:
    return [
        torch.zeros(shape, dtype=dtype) if gradient is None else gradient
        for gradient, (shape, dtype) in zip(gradients, ctx.results, strict=True)
        if dtype.is_floating_point
    ]
