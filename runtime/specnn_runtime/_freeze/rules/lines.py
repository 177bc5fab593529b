"""Rules for what walks along axes and is no formula.

The call's input has those axes side by side, from the first of `settings["axes"]` up to the second. Its
kernel takes `settings["argument"]` last.
"""

from collections.abc import Sequence
from typing import Any

from specnn_runtime._freeze.graph import Call, Graph, Op
from specnn_runtime._kernels import lines
from specnn_runtime._native import Kernel

_READABLE = "?bBhiqlfd"
# Keeping more than this in order by insertion is slower than NumPy's partition.
_MOST_INSERTED = 512
_REDUCTIONS = {"sum": lines.SUM, "amax": lines.MAXIMUM, "amin": lines.MINIMUM}


def _along(call: Call, axes: Sequence[int], kernel: Kernel, argument: Any) -> list[Call] | None:
    [source], [output] = call.inputs, call.outputs
    if not (source.size and output.is_dense()) or source.dtype.char not in _READABLE:
        return None
    walked = sorted(axis % len(source.shape) for axis in axes) if source.shape else []
    kept = [axis for axis in range(len(source.shape)) if axis not in walked]
    first = walked[0] if walked else 0
    source = source.permuted([*kept[:first], *walked, *kept[first:]])
    settings = {"axes": (first, first + len(walked)), "kernel": kernel, "argument": argument}
    return [Call(Op.LINES, (source,), call.outputs, settings, call.names)]


def running_sum(call: Call, graph: Graph) -> list[Call] | None:
    zero = 0.0 if call.inputs[0].dtype.kind == "f" else 0
    return _along(call, [call.settings["axis"]], lines.running_sums, zero)


def extreme_position(call: Call, graph: Graph) -> list[Call] | None:
    axis = call.settings["axis"]
    axes = range(len(call.inputs[0].shape)) if axis is None else [axis]
    return _along(call, axes, lines.extreme_positions, bool(call.settings["largest"]))


def top_positions(call: Call, graph: Graph) -> list[Call] | None:
    if not 0 < call.settings["k"] <= _MOST_INSERTED:
        return None
    return _along(call, [call.settings["axis"]], lines.top_positions, bool(call.settings["largest"]))


def integer_reduction(call: Call, graph: Graph) -> list[Call] | None:
    if call.inputs[0].dtype.kind not in "biu":
        return None
    return _along(call, call.settings["axes"], lines.reduce_integers, _REDUCTIONS[call.op.name])


def truth(call: Call, graph: Graph) -> list[Call] | None:
    return _along(call, call.settings["axes"], lines.find_truths, call.op.name == "any")
