"""All that the templates are told about a library."""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple

from specnn_runtime._export.image import Relocation, Section, Space, Weights
from specnn_runtime._export.interface import Port, identifiers
from specnn_runtime._export.objects import ObjectFile
from specnn_runtime._export.targets import Target


class LibraryPlan(NamedTuple):
    number: int
    inputs: list[Port]
    outputs: list[Port]
    section: Section
    start: int  # the section's offset in a workspace
    # For each input, a C expression for its element `i` in example.c.
    fillings: list[str]

    @property
    def relocations(self) -> list[Relocation]:
        """Those of the caller's tensors, which change with every call, come last."""
        return sorted(self.section.relocations, key=lambda relocation: relocation.space >= Space.TENSOR)

    @property
    def fixed_relocations(self) -> int:
        return sum(relocation.space < Space.TENSOR for relocation in self.section.relocations)


@dataclass(frozen=True)
class Library:
    name: str
    model: str  # the name of its class
    cpu: str
    target: Target
    plans: list[LibraryPlan]
    weights: Weights
    objects: list[ObjectFile]
    take_part: int  # the work queue's place among the objects

    @property
    def weights_name(self) -> str:
        return f"{self.name}.weights"

    @property
    def heading(self) -> bytes:
        """How the weights file starts. No library with other weights, plans or kernels takes it."""
        plans = [
            (plan.inputs, plan.outputs, plan.section.words.tobytes(), *plan.section[1:])
            for plan in self.plans
        ]
        facts = self.weights.digest, plans, [file.origin for file in self.objects]
        return b"specnn weights 1" + hashlib.sha256(repr(facts).encode()).digest()

    @property
    def workspace_bytes(self) -> int:
        return self.plans[-1].start + self.plans[-1].section.nbytes

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(port.name for port in self.plans[0].inputs)

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(port.name for port in self.plans[0].outputs)

    @property
    def is_lone(self) -> bool:
        """Whether the model returns a tensor, and not a container."""
        return self.outputs == ("output",)

    @property
    def parameters(self) -> list[str]:
        return identifiers(self.inputs, "input")

    @property
    def fields(self) -> list[str]:
        return identifiers(self.outputs, "output")

    @property
    def most_axes(self) -> int:
        return max(8, *(len(port.shape) for plan in self.plans for port in plan.inputs + plan.outputs))
