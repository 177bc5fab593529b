import numpy as np
import pytest

from specnn_formula import interpreter
from specnn_runtime._freeze.graph import Op
from specnn_runtime._freeze.rules.formulas import axis_names, named_inputs
from specnn_runtime._freeze.steps import table as steps


@pytest.fixture
def formulas_on_numpy(monkeypatch):
    """Nearly every program has formulas of its own, and compiling them would take minutes."""

    def bind(call, memory):
        def run():
            leaves = {name: memory.locate(value) for name, value in named_inputs(call).items()}
            shape = call.inputs[0].shape
            sizes = dict(zip(axis_names(len(shape)), shape, strict=True))
            [result] = interpreter.run([call.settings["tree"]], leaves, np.float64, sizes)
            out = memory.locate(call.outputs[0])
            out[...] = np.broadcast_to(result, shape)[tuple(map(slice, out.shape))]

        return [run]

    monkeypatch.setitem(steps._BINDERS, Op.FORMULA, bind)
