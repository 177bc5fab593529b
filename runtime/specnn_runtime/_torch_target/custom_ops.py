"""Registers a generated module's passes with `torch.library`."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from specnn_runtime._native import Array
from specnn_runtime._operators.large.copying import contiguous, copied
from specnn_runtime._torch_target.passes import Passes

_ALIGNMENT = 16  # Bytes. Inductor asserts it of every result.


class TorchOperator:
    """A custom op that runs the generated class `original`, and a second one for its gradients.

    Args:
        name: The op's name, as `namespace::name`.
        outputs: From an Options object and the inputs, gives each output's shape and its dtype or None.
        inputs: The arguments of `forward`, each with its type in torch's schema language.
        state: The parameters and buffers, which the op takes after the inputs.
        in_place: Options that would make the module overwrite its input.
        several: Whether there may be more than one output. The op then returns a list, which costs
            more per call and which `vmap` cannot take.
    """

    def __init__(
        self,
        name: str,
        original: type[Any],
        outputs: Callable[..., list[tuple[Sequence[Any], str | None]]],
        inputs: Mapping[str, str],
        state: tuple[str, ...] = (),
        in_place: tuple[str, ...] = (),
        several: bool = False,
    ) -> None:
        self.passes, self.state, self.in_place = Passes(original, state), state, in_place
        self._outputs, self._input_count, self.several = outputs, len(inputs), several
        declared = [f"{kind} {key}" for key, kind in inputs.items()] + [f"Tensor? {key}" for key in state]
        arguments = ", ".join([*declared, "str _settings"])
        define = functools.partial(torch.library.custom_op, mutates_args=(), device_types="cpu")
        forward = define(name, self._forward, schema=f"({arguments}) -> Tensor{'[]' * several}")
        schema = f"(Tensor[] _gradients, int[] _wanted, {arguments}) -> Tensor[]"
        self._backward_op = define(f"{name}_backward", self._backward, schema=schema)
        forward.register_fake(self._fake_forward)
        self._backward_op.register_fake(self._fake_backward)
        forward.register_autograd(self._differentiate, setup_context=self._save)
        forward.register_autocast("cpu", torch.float32)
        namespace, _, own_name = name.partition("::")
        self.overload = getattr(getattr(torch.ops, namespace), own_name).default

    def _forward(self, *arguments: Any) -> Any:
        arrays = self._arrays(arguments[:-1])
        outputs = _handed_over(self.passes.forward(arrays, arguments[-1]), arrays)
        return outputs if self.several else outputs[0]

    def _backward(
        self, gradients: list[torch.Tensor], wanted: list[int], *arguments: Any
    ) -> list[torch.Tensor]:
        upstream, arrays = self._arrays(gradients), self._arrays(arguments[:-1])
        return _handed_over(self.passes.backward(upstream, wanted, arrays, arguments[-1]), upstream + arrays)

    def _arrays(self, values: Sequence[Any]) -> list[Any]:
        try:
            return [value.numpy(force=True) if isinstance(value, torch.Tensor) else value for value in values]
        except TypeError as error:
            name = self.passes.original.__name__
            raise TypeError(f"{name}: expected dense tensors, in float32 or float64: {error}") from None

    def _fake_forward(self, *arguments: Any) -> Any:
        inputs, state = arguments[: self._input_count], arguments[self._input_count : -1]
        tensors = [value for value in arguments if isinstance(value, torch.Tensor)]
        floats = [tensor for tensor in tensors if tensor.is_floating_point()]
        deciding = [tensor for tensor in floats if tensor.ndim] or floats or tensors
        common = functools.reduce(torch.promote_types, [tensor.dtype for tensor in deciding])
        declared = self._outputs(self.passes.module(arguments[-1], state).options, *inputs)
        outputs = [
            tensors[0].new_empty(shape, dtype=getattr(torch, dtype) if dtype else common)
            for shape, dtype in declared
        ]
        return outputs if self.several else outputs[0]

    @staticmethod
    def _fake_backward(
        gradients: list[torch.Tensor], wanted: list[int], *arguments: Any
    ) -> list[torch.Tensor]:
        return [arguments[place].new_empty(arguments[place].shape) for place in wanted]

    def _save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.save_for_backward(*[value if isinstance(value, torch.Tensor) else None for value in inputs])
        ctx.constants = [None if isinstance(value, torch.Tensor) else value for value in inputs]
        ctx.floating = [tensor.is_floating_point() for tensor in (output if self.several else [output])]

    def _differentiate(self, ctx: Any, incoming: Any) -> tuple[Any, ...]:
        gradients = incoming if self.several else [incoming]
        arguments = [c if t is None else t for t, c in zip(ctx.saved_tensors, ctx.constants, strict=True)]
        wanted = [place for place, needed in enumerate(ctx.needs_input_grad) if needed is True]
        upstream = [gradient for gradient, kept in zip(gradients, ctx.floating, strict=True) if kept]
        found = dict(zip(wanted, self._backward_op(upstream, wanted, *arguments), strict=True))
        # torch expects the structure of the arguments, and takes a list of numbers for several.
        return tuple(
            [None] * len(needed) if isinstance(needed, list) else found.get(place)
            for place, needed in enumerate(ctx.needs_input_grad)
        )


def _handed_over(results: list[Array], arguments: list[Any]) -> list[torch.Tensor]:
    """Give torch the results' own memory. A custom op's results may overlap nothing, so some are copied."""
    taken, tensors = [value for value in arguments if isinstance(value, np.ndarray)], []
    for result in results:
        overlaps = any(np.may_share_memory(result, other) for other in taken)
        tensor = torch.from_numpy(copied(result) if overlaps else contiguous(result))
        tensors.append(tensor.clone() if tensor.data_ptr() % _ALIGNMENT else tensor)
        taken.append(result)
    return tensors
