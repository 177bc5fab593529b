"""A table of a model's layers."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TextIO

from specnn_runtime._nn.module import Module
from specnn_runtime._nn.tree import walk
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor import Tensor, no_grad


@dataclass
class _Row:
    module: Module
    depth: int
    output: str = ""


def summary(model: Module, *inputs: Any, file: TextIO | None = None, **keywords: Any) -> None:
    """Call `model` once and print each layer's output shape and parameter count, in the order they ran.

    The call is in eval mode and records nothing, so the model is left as it was. A layer's count
    includes its children's. `file` defaults to standard output; other keywords go to the model.
    """
    if not isinstance(model, Module):
        raise TypeError(f"summary: model must be a Module, got {type_name(model)}")
    paths = {id(module): path for path, module in walk(model, "", set())}
    table = [("Layer", "Output shape", "Parameters")]
    for row in _observe(model, inputs, keywords):
        path, kind = paths[id(row.module)], type(row.module).__name__
        label = "  " * row.depth + (f"{path} ({kind})" if path else kind)
        table.append((label, row.output, f"{sum(p._array.size for p in row.module.parameters()):,}"))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        f"{name:<{widths[0]}}  {shape:<{widths[1]}}  {count:>{widths[2]}}" for name, shape, count in table
    ]
    rule = "-" * len(lines[0])
    total = sum(p._array.size for p in model.parameters())
    trainable = sum(p._array.size for p in model.parameters() if p.requires_grad)
    print(
        lines[0],
        rule,
        *lines[1:],
        rule,
        f"{total:,} parameters, {trainable:,} trainable",
        sep="\n",
        file=file,
    )


def _observe(model: Module, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> list[_Row]:
    rows: list[_Row] = []
    running: list[_Row] = []

    def enter(module: Module, args: Any) -> None:
        running.append(_Row(module, len(running)))
        rows.append(running[-1])

    def leave(module: Module, args: Any, output: Any) -> None:
        running.pop().output = _shapes(output)

    with ExitStack() as undo, no_grad():
        for _, module in walk(model, "", set()):
            undo.callback(setattr, module, "training", module.training)
            module.training = False
            if not module._hooked:  # Put it back on the quick path for calls without hooks.
                undo.callback(_forget_hooks, module)
            undo.enter_context(module.register_forward_pre_hook(enter, prepend=True))
            undo.enter_context(module.register_forward_hook(leave, always_call=True))
        model(*inputs, **keywords)
    return rows


def _forget_hooks(module: Module) -> None:
    for name in ("_hooked", "_forward_pre_hooks", "_forward_hooks"):
        vars(module).pop(name, None)


def _shapes(output: Any) -> str:
    if isinstance(output, Tensor):
        return str(list(output.shape))
    if isinstance(output, Mapping):
        return "{" + ", ".join(f"{key}: {_shapes(value)}" for key, value in output.items()) + "}"
    if isinstance(output, tuple | list):
        return "(" + ", ".join(map(_shapes, output)) + ")"
    return "None" if output is None else type(output).__name__
