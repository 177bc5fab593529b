"""Registers a generated module's passes with `torch.library`."""

import functools
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from specnn_runtime._native import Array
from specnn_runtime._operators.large.copying import contiguous, copied
from specnn_runtime._torch_target.calls import OpCall, needed_gradients
from specnn_runtime._torch_target.passes import Passes
from specnn_runtime._torch_target.transforms import call, is_transforming, refuse_tangents

_ALIGNMENT = 16  # Bytes. Inductor asserts it of every result.


class TorchOperator:
    """A custom op that runs the generated class `original`, and a second one for gradients of any order.

    Args:
        name: The op's name, as `namespace::name`.
        outputs: From an Options object and the inputs, gives each output's shape and its dtype or None.
            Its keyword-only arguments are members of the module.
        inputs: The arguments of `forward`, each with its type in torch's schema language.
        state: The parameters and buffers, which the op takes after the inputs.
        in_place: Options that would make the module overwrite its input.
        several: Whether there may be more than one output. The op then returns a list, which costs
            more per call.
        composed: Whether the module may have submodules, update buffers or draw random numbers. In place
            of `state`, the op then takes all its tensors as one list, and a seed.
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
        composed: bool = False,
    ) -> None:
        self.passes = Passes(original, len(inputs), state, composed)
        self.state, self.in_place, self.composed = state, in_place, composed
        self._outputs, self.single, self.several = outputs, not several, several or composed
        declared = [f"{kind} {key}" for key, kind in inputs.items()] + [f"Tensor? {key}" for key in state]
        arguments = ", ".join([*declared, *["Tensor[] _held", "Tensor? _seed"] * composed, "str _settings"])
        define = functools.partial(torch.library.custom_op, mutates_args=(), device_types="cpu")
        forward = define(name, self._forward, schema=f"({arguments}) -> Tensor{'[]' * self.several}")
        schema = f"(Tensor[] _gradients, str _wanted, {arguments}) -> Tensor[]"
        self.backward_op = define(f"{name}_backward", self._backward, schema=schema)
        forward.register_fake(self._fake_forward)
        self.backward_op.register_fake(self._fake_backward)
        forward.register_autograd(self._differentiate, setup_context=self._save)
        self.backward_op.register_autograd(self._differentiate_backward, setup_context=self._save_backward)
        forward.register_autocast("cpu", torch.float32)
        namespace, _, own_name = name.partition("::")
        self.overload = getattr(getattr(torch.ops, namespace), own_name).default

    def __call__(self, *arguments: Any) -> list[torch.Tensor]:
        if is_transforming():
            step, tensors = OpCall.taking(self, arguments)
            return call(step, *tensors)
        outputs = self.overload(*arguments)
        return outputs if self.several else [outputs]

    def flat(self, arguments: Sequence[Any]) -> list[Any]:
        """The op's arguments with the list of held tensors spread out."""
        return [*arguments[:-3], *arguments[-3], *arguments[-2:]] if self.composed else list(arguments)

    def packed(self, arguments: list[Any]) -> list[Any]:
        """The inverse of `flat`."""
        start = self.passes.input_count
        return [*arguments[:start], arguments[start:-2], *arguments[-2:]] if self.composed else arguments

    def _forward(self, *arguments: Any) -> Any:
        refuse_tangents(self.passes.original.__name__)
        arrays = self._arrays(self.flat(arguments)[:-1])
        outputs = _handed_over(self.passes.forward(arrays, arguments[-1]), arrays)
        return outputs if self.several else outputs[0]

    def _backward(self, gradients: list[torch.Tensor], wanted: str, *arguments: Any) -> list[torch.Tensor]:
        upstream, arrays = self._arrays(gradients), self._arrays(self.flat(arguments)[:-1])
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
        flat, count = self.flat(arguments), self.passes.input_count
        modules = self.passes.rebuilt(flat[-1], flat[count:])
        tensors = [value for value in flat if isinstance(value, torch.Tensor)]
        floats = [tensor for tensor in tensors if tensor.is_floating_point()]
        deciding = [tensor for tensor in floats if tensor.ndim] or floats or tensors
        common = functools.reduce(torch.promote_types, [tensor.dtype for tensor in deciding])
        members = {
            name: getattr(modules.root, name) for name in inspect.getfullargspec(self._outputs).kwonlyargs
        }
        declared = self._outputs(modules.root._options(), *flat[:count], **members)
        outputs = [
            tensors[0].new_empty(shape, dtype=getattr(torch, dtype) if dtype else common)
            for shape, dtype in declared
        ]
        for module, name in modules.training_buffers():
            outputs.append(vars(module)[name].new_empty(vars(module)[name].shape))
        return outputs if self.several else outputs[0]

    def _fake_backward(
        self, gradients: list[torch.Tensor], wanted: str, *arguments: Any
    ) -> list[torch.Tensor]:
        tensors = [*(value for value in self.flat(arguments) if isinstance(value, torch.Tensor)), *gradients]
        return [tensors[place].new_empty(tensors[place].shape) for place in json.loads(wanted)[-1]]

    def _save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.step, tensors = OpCall.taking(self, inputs)
        ctx.save_for_backward(*tensors)
        ctx.floating = [tensor.is_floating_point() for tensor in (output if self.several else [output])]

    def _save_backward(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        gradients, wanted, *arguments = inputs
        step, tensors = OpCall.taking(self, arguments)
        ctx.step = replace(step, wanted=json.loads(wanted))
        ctx.save_for_backward(*tensors, *gradients)

    def _differentiate(self, ctx: Any, incoming: Any) -> tuple[Any, ...]:
        gradients = incoming if self.several else [incoming]
        upstream = [gradient for gradient, kept in zip(gradients, ctx.floating, strict=True) if kept]
        return needed_gradients(ctx, upstream, ctx.needs_input_grad, [])[1:]

    def _differentiate_backward(self, ctx: Any, upstream: list[torch.Tensor]) -> tuple[Any, ...]:
        of_gradients, _, *of_arguments = ctx.needs_input_grad
        first, *others = needed_gradients(ctx, upstream, of_arguments, of_gradients)
        return first, None, *others


def _handed_over(results: list[Array], arguments: list[Any]) -> list[torch.Tensor]:
    """Give torch the results' own memory. A custom op's results may overlap nothing, so some are copied."""
    taken, tensors = [value for value in arguments if isinstance(value, np.ndarray)], []
    for result in results:
        overlaps = any(np.may_share_memory(result, other) for other in taken)
        tensor = torch.from_numpy(copied(result) if overlaps else contiguous(result))
        tensors.append(tensor.clone() if tensor.data_ptr() % _ALIGNMENT else tensor)
        taken.append(result)
    return tensors
