"""The code for processors other than this one."""

import pickle
import runpy

import numpy as np
import pytest
import torch

from specnn_runtime._kernels.matrix import tile
from specnn_runtime._native import cpu
from support.processes import output_of, start_python

BUILD = """
def build(nn):
    return nn.Sequential(
        *(nn.Conv2d(3, 50, 5, 2), nn.BatchNorm2d(50), nn.GELU(), nn.Conv2d(50, 50, 3, padding=1)),
        *(nn.Conv2d(50, 50, 3, padding=1, groups=50), nn.MaxPool2d(3, 2), nn.Flatten(2)),
        *(nn.TransformerEncoderLayer(221, 13, 37, activation="gelu", batch_first=True), nn.LSTM(221, 21)),
    ).eval()
"""
RUN = """
import pickle, sys, specnn
from specnn_runtime._native.cpu import VECTOR_BYTES

state, input = pickle.load(open("given", "rb"))
model = build(specnn.nn)
model.load_state_dict(state)
frozen = specnn.freeze(model, input)
pickle.dump((VECTOR_BYTES, repr(frozen), frozen(input)[0].numpy()), open("found", "wb"))
"""


@pytest.mark.skipif(not cpu.IS_X86 or cpu.VECTOR_BYTES < 32, reason="needs AVX2")
@pytest.mark.parametrize(("name", "vector_bytes"), [("haswell", 32), ("x86-64", 16)])
def test_narrower_vectors_give_torchs_results(tmp_path, name, vector_bytes):
    torch.manual_seed(0)
    exec(BUILD, scope := {})
    model, input = scope["build"](torch.nn), torch.randn(2, 3, 57, 73)
    state = {key: tensor.numpy() for key, tensor in model.state_dict().items()}
    (tmp_path / "given").write_bytes(pickle.dumps((state, input.numpy())))
    output_of(start_python("-c", BUILD + RUN, cwd=tmp_path, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=""))
    width, plan, output = pickle.loads((tmp_path / "found").read_bytes())
    assert width == vector_bytes and "Winograd" in plan and "depthwise" in plan
    np.testing.assert_allclose(output, model(input)[0].detach(), atol=2e-5)


@pytest.mark.parametrize(
    ("is_x86", "vector_bytes", "registers", "temporaries"),
    [(True, 64, 32, 1), (True, 32, 16, 1), (True, 16, 16, 2), (False, 16, 32, 1)],
    ids=["AVX-512", "AVX2", "SSE", "NEON"],
)
def test_tiles_fit_the_registers_and_fill_them(monkeypatch, is_x86, vector_bytes, registers, temporaries):
    for name, value in {
        "IS_X86": is_x86,
        "VECTOR_BYTES": vector_bytes,
        "VECTOR_REGISTERS": registers,
    }.items():
        monkeypatch.setattr(cpu, name, value)
    heights = runpy.run_path(tile.__file__)["HEIGHTS"]
    used = [height * width + width + temporaries for width, height in heights.items()]
    assert 0.75 * registers <= max(used) <= registers
    assert all(tile.ROW_MULTIPLE % height == 0 for height in heights.values())
