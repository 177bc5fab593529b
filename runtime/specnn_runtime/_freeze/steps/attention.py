"""The launches of attention."""

import math

from specnn_runtime._freeze.graph import Call
from specnn_runtime._freeze.rules import attention as attending
from specnn_runtime._freeze.steps.memory import Launches, Memory
from specnn_runtime._kernels.attention.passes import Weighting, prepare_attention


def attention(call: Call, memory: Memory) -> Launches:
    if not attending.is_native(call):
        return None
    settings, (query, key, value, mask, _) = call.settings, map(memory.locate, call.inputs)
    scale = 1 / math.sqrt(query.shape[-1]) if settings["scale"] is None else settings["scale"]
    out = memory.locate(call.outputs[0])
    out = out.swapaxes(-2, -3) if settings["heads_last"] else out
    weighting = Weighting(scale, bool(settings["is_causal"]), skips_hidden=True)
    return [prepare_attention(query, key, value, mask, out, weighting)]
