"""Calls of a custom op and of its backward, in the one form that lets every order be treated alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from specnn_runtime._torch_target.transforms import call


@dataclass(frozen=True)
class OpCall:
    """One call as a function of tensors alone: the arguments' own, then each order's upstream gradients.

    Args:
        operator: The `TorchOperator`.
        constants: The op's flat arguments, with None for those at `places`.
        wanted: For each order of backward, the tensors that it differentiates by. Empty for forward.
    """

    operator: Any
    constants: list[Any]
    places: list[int]
    wanted: list[list[int]]

    @classmethod
    def taking(cls, operator: Any, arguments: Sequence[Any]) -> tuple["OpCall", list[torch.Tensor]]:
        arguments = operator.flat(arguments)
        places = [place for place, value in enumerate(arguments) if isinstance(value, torch.Tensor)]
        constants = [None if place in places else value for place, value in enumerate(arguments)]
        return cls(operator, constants, places, []), [arguments[place] for place in places]

    def backward(self, wanted: list[int]) -> "OpCall":
        return OpCall(self.operator, self.constants, self.places, [*self.wanted, wanted])

    def run(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        arguments = list(self.constants)
        for place, tensor in zip(self.places, tensors, strict=False):
            arguments[place] = tensor
        arguments = self.operator.packed(arguments)
        if self.wanted:
            return self.operator.backward_op(list(tensors[len(self.places) :]), str(self.wanted), *arguments)
        outputs = self.operator.overload(*arguments)
        return outputs if self.operator.several else [outputs]


def needed_gradients(
    ctx: Any, upstream: list[torch.Tensor], of_arguments: Sequence[Any], of_gradients: Sequence[bool]
) -> tuple[Any, ...]:
    """Return the needed gradients: a list for the earlier upstream ones, then one for each argument."""
    step = ctx.step
    of_arguments = step.operator.flat(of_arguments)
    needed = [*(of_arguments[place] for place in step.places), *of_gradients]
    wanted = [number for number, is_needed in enumerate(needed) if is_needed]
    results = dict(zip(wanted, call(step.backward(wanted), *ctx.saved_tensors, *upstream), strict=True))
    found = [results.get(number) for number in range(len(needed))]
    by_place = dict(zip(step.places, found, strict=False))
    # torch expects the structure of the arguments, and takes a list of numbers for several.
    flat = [
        [None] * len(flags) if isinstance(flags, list) else by_place.get(place)
        for place, flags in enumerate(of_arguments)
    ]
    return found[len(step.places) :], *step.operator.packed(flat)
