"""The launches of a product with fixed weights, and of the other steps that compact weights bring."""

import numpy as np

from specnn_runtime._freeze.graph import Call
from specnn_runtime._freeze.steps.copies import copies
from specnn_runtime._freeze.steps.memory import Launches, Memory
from specnn_runtime._kernels.formula.epilogue import epilogue_routine, epilogue_table
from specnn_runtime._kernels.matrix.compact.product import rounding_launch
from specnn_runtime._kernels.matrix.compact.rows import rows_launch
from specnn_runtime._kernels.matrix.epilogue import Epilogue


def product(call: Call, memory: Memory) -> Launches:
    (source, addend, *operands), [output] = call.inputs, call.outputs
    form, packed = call.settings["product"], call.settings["packed"]
    table = epilogue_table(call.settings["filters"], [*map(memory.flat, operands)])
    routine = epilogue_routine(form.epilogue, form.varies, output.dtype) if operands else 0
    epilogue = Epilogue(int(addend is not None), routine, table.view(output.dtype), packed.scales)
    arrays = memory.flat(source), packed.weights, packed.bias, memory.flat(output)
    launches = packed.method.launches(*arrays, epilogue, memory.doubt)
    for launch in launches:
        launch.addresses = table
    return [*((addend and copies([(addend, output)], memory)) or ()), *launches]


def rounding(call: Call, memory: Memory) -> Launches:
    [source], [output] = call.inputs, call.outputs
    return [rounding_launch(memory.flat(source), memory.flat(output), source.shape[-1])]


def embedding(call: Call, memory: Memory) -> Launches:
    [picks], [output] = call.inputs, call.outputs
    if picks.dtype != np.int64 or not picks.size:
        return None
    return [rows_launch(call.settings["table"], memory.flat(picks), memory.flat(output), memory.doubt)]
