"""Registers a generated module's passes with `torch.library`."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from specnn_runtime._native import Array
from specnn_runtime._operators.large.copying import contiguous, copied
from specnn_runtime._torch_target.passes import Passes
from specnn_runtime._torch_target.transforms import call, is_transforming, refuse_tangents

_ALIGNMENT = 16  # Bytes. Inductor asserts it of every result.


class TorchOperator:
    """A custom op that runs the generated class `original`, and a second one for gradients of any order.

    Args:
        name: The op's name, as `namespace::name`.
        outputs: From an Options object and the inputs, gives each output's shape and its dtype or None.
        inputs: The arguments of `forward`, each with its type in torch's schema language.
        state: The parameters and buffers, which the op takes after the inputs.
        in_place: Options that would make the module overwrite its input.
        several: Whether there may be more than one output. The op then returns a list, which costs
            more per call.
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
        schema = f"(Tensor[] _gradients, str _wanted, {arguments}) -> Tensor[]"
        self._backward_op = define(f"{name}_backward", self._backward, schema=schema)
        forward.register_fake(self._fake_forward)
        self._backward_op.register_fake(self._fake_backward)
        forward.register_autograd(self._differentiate, setup_context=self._save)
        self._backward_op.register_autograd(self._differentiate_backward, setup_context=self._save_backward)
        forward.register_autocast("cpu", torch.float32)
        namespace, _, own_name = name.partition("::")
        self.overload = getattr(getattr(torch.ops, namespace), own_name).default

    def __call__(self, *arguments: Any) -> list[torch.Tensor]:
        if is_transforming():
            step, tensors = _Pass.taking(self, arguments)
            return call(step, *tensors)
        outputs = self.overload(*arguments)
        return outputs if self.several else [outputs]

    def _forward(self, *arguments: Any) -> Any:
        refuse_tangents(self.passes.original.__name__)
        arrays = self._arrays(arguments[:-1])
        outputs = _handed_over(self.passes.forward(arrays, arguments[-1]), arrays)
        return outputs if self.several else outputs[0]

    def _backward(self, gradients: list[torch.Tensor], wanted: str, *arguments: Any) -> list[torch.Tensor]:
        upstream, arrays = self._arrays(gradients), self._arrays(arguments[:-1])
        results = self.passes.backward(upstream, json.loads(wanted), arrays, arguments[-1])
        return _handed_over(results, upstream + arrays)

    def _arrays(self, values: Sequence[Any]) -> list[Any]:
        try:
            return [value.numpy(force=True) if isinstance(value, torch.Tensor) else value for value in values]
        except TypeError as error:
            name = self.passes.original.__name__
            raise TypeError(f"{name}: expected dense tensors, in float32 or float64: {error}") from None

    def _fake_forward(self, *arguments: Any) -> Any:
        refuse_tangents(self.passes.original.__name__)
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
    def _fake_backward(gradients: list[torch.Tensor], wanted: str, *arguments: Any) -> list[torch.Tensor]:
        tensors = [*(value for value in arguments if isinstance(value, torch.Tensor)), *gradients]
        return [tensors[place].new_empty(tensors[place].shape) for place in json.loads(wanted)[-1]]

    def _save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.step, tensors = _Pass.taking(self, inputs)
        ctx.save_for_backward(*tensors)
        ctx.floating = [tensor.is_floating_point() for tensor in (output if self.several else [output])]

    def _save_backward(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        gradients, wanted, *arguments = inputs
        step, tensors = _Pass.taking(self, arguments)
        ctx.step = replace(step, wanted=json.loads(wanted))
        ctx.save_for_backward(*tensors, *gradients)

    def _differentiate(self, ctx: Any, incoming: Any) -> tuple[Any, ...]:
        gradients = incoming if self.several else [incoming]
        upstream = [gradient for gradient, kept in zip(gradients, ctx.floating, strict=True) if kept]
        return _gradients(ctx, upstream, ctx.needs_input_grad, [])[1:]

    def _differentiate_backward(self, ctx: Any, upstream: list[torch.Tensor]) -> tuple[Any, ...]:
        of_gradients, _, *of_arguments = ctx.needs_input_grad
        first, *others = _gradients(ctx, upstream, of_arguments, of_gradients)
        return first, None, *others


@dataclass(frozen=True)
class _Pass:
    """One call as a function of tensors alone: the arguments' own, then each order's upstream gradients.

    Args:
        constants: The op's arguments, with None for those at `places`.
        wanted: For each order of backward, the tensors that it differentiates by. Empty for forward.
    """

    operator: TorchOperator
    constants: list[Any]
    places: list[int]
    wanted: list[list[int]]

    @classmethod
    def taking(cls, operator: TorchOperator, arguments: Sequence[Any]) -> tuple["_Pass", list[torch.Tensor]]:
        places = [place for place, value in enumerate(arguments) if isinstance(value, torch.Tensor)]
        constants = [None if place in places else value for place, value in enumerate(arguments)]
        return cls(operator, constants, places, []), [arguments[place] for place in places]

    def backward(self, wanted: list[int]) -> "_Pass":
        return _Pass(self.operator, self.constants, self.places, [*self.wanted, wanted])

    def run(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        arguments = list(self.constants)
        for place, tensor in zip(self.places, tensors, strict=False):
            arguments[place] = tensor
        if self.wanted:
            return self.operator._backward_op(list(tensors[len(self.places) :]), str(self.wanted), *arguments)
        outputs = self.operator.overload(*arguments)
        return outputs if self.operator.several else [outputs]


def _gradients(
    ctx: Any, upstream: list[torch.Tensor], of_arguments: Sequence[Any], of_gradients: Sequence[bool]
) -> tuple[Any, ...]:
    """Return the needed gradients: a list for the earlier upstream ones, then one for each argument."""
    step = ctx.step
    needed = [*(of_arguments[place] for place in step.places), *of_gradients]
    wanted = [number for number, is_needed in enumerate(needed) if is_needed]
    results = dict(zip(wanted, call(step.backward(wanted), *ctx.saved_tensors, *upstream), strict=True))
    found = [results.get(number) for number in range(len(needed))]
    by_place = dict(zip(step.places, found, strict=False))
    # torch expects the structure of the arguments, and takes a list of numbers for several.
    return found[len(step.places) :], *(
        [None] * len(flags) if isinstance(flags, list) else by_place.get(place)
        for place, flags in enumerate(of_arguments)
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
