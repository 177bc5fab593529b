"""Running a call that has no launches of its own: any operator can be a step, at the price of some Python."""

from typing import Any

import numpy as np

from specnn_runtime._freeze.graph import Call, Op
from specnn_runtime._freeze.rules import formulas
from specnn_runtime._freeze.steps.memory import Memory
from specnn_runtime._native import Array, dense
from specnn_runtime._native.memory import offer
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.large.copying import contiguous, copy_to
from specnn_runtime._tensor import default_generator


class Interpreted:
    def __init__(self, call: Call, memory: Memory) -> None:
        self._call = call
        self._given, self._outputs = [*map(memory.locate, call.inputs)], [*map(memory.locate, call.outputs)]

    def __call__(self) -> None:
        op, results = self._call.op, self._given
        if isinstance(op, Operator):
            results = self._forward(op)
        elif op is Op.FORMULA:
            operands = [
                array[(*(slice(None) if step else 0 for step in array.strides), ...)] for array in results
            ]
            [result] = formulas.plan_of(self._call).run(operands, {})
            results = [result.reshape(self._outputs[0].shape)]
        for target, result in zip(self._outputs, results, strict=False):
            if target is not None and result is not target:
                self._store(target, np.asarray(result))

    def _forward(self, op: Operator) -> Any:
        call, given, out = self._call, self._given, self._outputs[0]
        arrays = [a if op.strided or a is None or a.flags.carray else dense(contiguous(a)) for a in given]
        settings = dict(call.settings)
        if op.takes_recording:
            settings["recording"] = False
        if op.random:
            settings["seed"] = default_generator._next_seed()
        is_in_place = call.outputs[0].buffer in call.reads
        if op.takes_out:
            # As in dispatch, `out` is either new or the first input, with no other in its way.
            is_first = call.inputs[:1] == call.outputs[:1] and call.reads.count(call.outputs[0].buffer) == 1
            is_alike = all(array is None or array.dtype == out.dtype for array in given)
            settings["out"] = out if is_first and is_alike and out.flags.c_contiguous else None
        offer(out if len(self._outputs) == 1 and out.flags.c_contiguous and not is_in_place else None)
        try:
            results = op.forward(*arrays, **settings)
        finally:
            offer(None)
        for name, array, own in zip(op.inputs, arrays, given, strict=False):
            if name in op.mutates and array is not own:
                own[...] = array
        return (results,) if len(op.outputs) + len(op.extras) == 1 else results

    def _store(self, target: Array, result: Array) -> None:
        if result.shape != target.shape:
            raise ShapeChangedError(
                f"freeze: {self._call.op.name} gave shape {list(result.shape)} where the plan has "
                f"{list(target.shape)}; a plan cannot follow shapes that depend on values"
            )
        # The copy is skipped when the result already lies there.
        copy_to(target, result)


class ShapeChangedError(RuntimeError):
    """An operator's result has another shape than it had in the trace."""
