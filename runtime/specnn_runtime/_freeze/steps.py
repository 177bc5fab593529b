"""A plan's steps. Each is bound once to the arrays of an arena, and then runs without arguments."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from specnn_runtime._freeze.graph import Call, Constant, Operand, Value, is_same
from specnn_runtime._kernels.attention.passes import (
    Weighting,
    additive_mask,
    prepare_attention,
    with_contiguous_rows,
)
from specnn_runtime._kernels.layer_norm import normalize_rows
from specnn_runtime._kernels.residual_norm import normalize_sums
from specnn_runtime._native import Array, dense
from specnn_runtime._native.memory import offer
from specnn_runtime._native.replay import Launch
from specnn_runtime._operators.arguments import integers
from specnn_runtime._operators.large.copying import contiguous, copy_to
from specnn_runtime._tensor import default_generator

Locate: TypeAlias = Callable[[Operand], Any]
Run: TypeAlias = Callable[[], None]


class Step(NamedTuple):
    """`bind(locate, nonfinite)` returns what to run. `nonfinite` is as in `Method`."""

    description: str
    bind: Callable[[Locate, Array], Sequence[Run]]


def operator_step(call: Call) -> Step:
    """Run any operator as it is."""
    op = call.op
    settings = call.settings | ({"recording": False} if op.takes_recording else {})
    returns_one = len(op.outputs) + len(op.extras) == 1

    def bind(locate: Locate, nonfinite: Array) -> Sequence[Run]:
        given, outputs = [*map(locate, call.inputs)], [*map(locate, call.outputs)]
        to_copy = [
            n
            for n, array in enumerate(given)
            if not op.strided and array is not None and not array.flags.carray
        ]
        out = outputs[0]
        # As in dispatch, `out` is either new or the first input, with no other in its way.
        overlapping = [array is not None and np.may_share_memory(array, out) for array in given]
        is_first = bool(given) and is_same(call.inputs[0], call.outputs[0]) and not any(overlapping[1:])
        keywords = (
            {**settings, "out": out if is_first and _keeps_layout(out, given) else None}
            if op.takes_out
            else settings
        )
        offered = out if len(outputs) == 1 and out.flags.c_contiguous and not call.in_place else None

        def run() -> None:
            arrays = given.copy()
            for n in to_copy:
                arrays[n] = dense(contiguous(given[n]))
            offer(offered)
            try:
                seed = {"seed": default_generator._next_seed()} if op.random else {}
                results = op.forward(*arrays, **keywords, **seed)
            finally:
                offer(None)
            for n in to_copy:
                if op.mutates and op.inputs[n] in op.mutates:
                    given[n][...] = arrays[n]
            for target, result in zip(outputs, (results,) if returns_one else results, strict=False):
                if target is not None and result is not target:
                    _store(op.name, target, np.asarray(result))

        return [run]

    return Step(str(call), bind)


def _keeps_layout(out: Array, given: list[Any]) -> bool:
    return out.flags.c_contiguous and all(array is None or array.dtype == out.dtype for array in given)


def _store(name: str, target: Array, result: Array) -> None:
    if result.shape != target.shape:
        raise RuntimeError(
            f"freeze: {name} gave shape {list(result.shape)} where the plan has {list(target.shape)}; "
            "a plan cannot follow shapes that depend on values"
        )
    # The copy is skipped when the result already lies there.
    copy_to(target, result)


def layer_norm_step(call: Call) -> Step:
    """A LayerNorm of a contiguous input. A sum is normalised row by row as it is added up."""
    source, output = call.inputs[0], call.outputs[0]
    assert isinstance(source, Value)
    width = math.prod(integers("layer_norm", "normalized_shape", call.settings["normalized_shape"]))
    rows, eps = math.prod(source.shape) // width, float(call.settings["eps"])
    weight, bias = (
        dense(operand.array).ravel()
        if isinstance(operand, Constant)
        else np.full(width, neutral, source.dtype)
        for operand, neutral in zip(call.inputs[1:], (1, 0), strict=True)
    )

    def bind(locate: Locate, nonfinite: Array) -> Sequence[Run]:
        x, out = locate(source).reshape(rows, width), locate(output).ravel()
        if call.summand is None:
            return [
                Launch(normalize_rows, rows, x, weight, bias, out, np.empty((0, 2)), eps, True, work=out.size)
            ]
        other = locate(call.summand).ravel()
        return [Launch(normalize_sums, rows, x, other, weight, bias, out, eps, work=2 * out.size)]

    return Step(str(call), bind)


def attention_step(call: Call) -> Step:
    """Attention without dropout. It is set up once, unless an input has to be converted at every call."""
    settings, general = call.settings, operator_step(call)

    def bind(locate: Locate, nonfinite: Array) -> Sequence[Run]:
        query, key, value, mask, _ = map(locate, call.inputs)
        out = locate(call.outputs[0])
        if not (out.size and query.size and key.size) or any(
            with_contiguous_rows(a) is not a for a in (query, key, value)
        ):
            return general.bind(locate, nonfinite)
        added = None if mask is None else additive_mask(mask, key.shape[-2], query.dtype)
        if added is not None and isinstance(call.inputs[3], Value) and not np.may_share_memory(added, mask):
            return general.bind(locate, nonfinite)
        scale = 1 / math.sqrt(query.shape[-1]) if settings["scale"] is None else settings["scale"]
        out = out.swapaxes(-2, -3) if settings["heads_last"] else out
        weighting = Weighting(scale, bool(settings["is_causal"]))
        return [prepare_attention(query, key, value, added, out, weighting)]

    return Step(str(call), bind)
