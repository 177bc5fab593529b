"""Trading time for memory: what backward needs from part of a model is dropped, and computed again."""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from specnn_runtime._tensor import Tensor, enable_grad, is_grad_enabled
from specnn_runtime._tensor.generator import get_rng_state, set_rng_state
from specnn_runtime._tensor.graph import Node, next_order


def _tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors_in(item)


def _run(call: Callable[[], Any]) -> tuple[Any, list[Node]]:
    """Return the call's result, and in order those of its nodes that save something."""
    start, result = next_order(), call()
    pending, nodes = [tensor.grad_fn for tensor in _tensors_in(result)], set()
    while pending:
        node = pending.pop()
        if isinstance(node, Node) and node.order > start and node not in nodes:
            nodes.add(node)
            pending += [edge[0] for edge in node.edges if edge]
    return result, sorted((node for node in nodes if node.saved), key=lambda node: node.order)


class _Dropped:
    """Stands for a node's saved values, and has them recomputed when backward first reads them."""

    def __init__(self, region: "_Region") -> None:
        self.region = region
        self.values: Any = None

    def __iter__(self) -> Iterator[Any]:
        if self.values is None:
            self.region.recompute()
        return iter(self.values)


class _Region:
    def __init__(self, call: Callable[[], Any], inputs: Any, preserve_rng_state: bool) -> None:
        self.call = call
        self.versions = [(tensor, tensor._version) for tensor in _tensors_in(inputs)]
        self.rng_state = get_rng_state() if preserve_rng_state else None
        # Weak, so that each node's values are freed as soon as backward has passed it.
        self.dropped: list[tuple[str, weakref.ref[_Dropped]]] = []

    def run(self) -> Any:
        result, nodes = _run(self.call)
        for node in nodes:
            node.saved = stand_in = _Dropped(self)
            self.dropped.append((node.label, weakref.ref(stand_in)))
        return result

    def recompute(self) -> None:
        if any(tensor._version != version for tensor, version in self.versions):
            raise RuntimeError("checkpoint: an input has been modified by an inplace operation")
        present = get_rng_state()
        set_rng_state(present if self.rng_state is None else self.rng_state)
        try:
            with enable_grad():
                _, nodes = _run(self.call)
        finally:
            set_rng_state(present)
        if [node.label for node in nodes] != [label for label, _ in self.dropped]:
            raise RuntimeError("checkpoint: the function ran other operations the second time")
        for node, (_, reference) in zip(nodes, self.dropped, strict=True):
            if stand_in := reference():
                stand_in.values = node.saved


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Return `function(*args, **kwargs)`, which backward calls again in place of keeping its intermediates.

    Both values of `use_reentrant` behave as torch's False. `preserve_rng_state` repeats the random numbers.
    """

    def call() -> Any:
        return function(*args, **kwargs)

    return _Region(call, (args, kwargs), preserve_rng_state).run() if is_grad_enabled() else call()


def checkpoint_sequential(
    functions: Sequence[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Apply the functions in turn, with a checkpoint around each of `segments` runs but the last."""
    layers = list(functions)
    if not 1 <= segments <= len(layers):
        raise ValueError(f"checkpoint_sequential: segments must be from 1 to {len(layers)}, got {segments}")
    size = len(layers) // segments

    def apply(start: int, stop: int, value: Any) -> Any:
        for layer in layers[start:stop]:
            value = layer(value)
        return value

    for start in range(0, last := size * (segments - 1), size):
        input = checkpoint(apply, start, start + size, input, preserve_rng_state=preserve_rng_state)
    return apply(last, len(layers), input)
