"""The meta device: torch's shapes and dtypes, no memory, and no made-up values."""

import copy
import io
import pickle
import threading
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy
import torch

import specnn
from specnn import nn
from specnn_runtime._checkpoint.files import save_torch_zip

CALLS = [
    "lib.arange(0, 64, 2).float() / 64",
    "1.0 / 10000 ** (lib.arange(0, 64, 2, dtype=lib.int64).to(dtype=lib.float) / 64)",
    "lib.arange(512).expand((1, -1))",
    "lib.tril(lib.ones((40, 40), dtype=lib.bool)).view(1, 1, 40, 40)",
    "lib.outer(lib.arange(20.0), lib.ones(7)).cos().to(lib.bfloat16)",
    "lib.cat((x, x), -1)",
    "lib.stack(lib.meshgrid(lib.arange(3), lib.arange(12), indexing='ij')).flatten(1)",
    "lib.tensor([[1, 2]])",
    "lib.eye(3) + lib.linspace(0, 1, 3)",
    "lib.tril_indices(4, 4)",
    "lib.randperm(5)",
    "lib.empty_strided((2, 3), (1, 2))",
    "lib.zeros_like(x.half())",
    "x.new_ones(3)",
    "x @ x.T",
    "x.half() * 2",
    "x.bfloat16() @ x.bfloat16().T",
    "x.sum(0)",
    "x.T.reshape(-1)",
    "x[2:5, None, ::3]",
    "x[lib.arange(3)]",
    "x.topk(11).indices",
    "(x > 0).long().cumsum(1)",
    "x.normal_().mul_(2).clamp_(-1, 1)",
    "x.requires_grad_() * 2",
    "lib.linalg.inv(x[:, :20])",
    "lib.multinomial(x, 2)",
    "lib.nn.functional.avg_pool1d(x, 16)",
    "lib.nn.functional.embedding(lib.arange(4), x)",
    "lib.nn.utils.parametrizations.weight_norm(lib.nn.Conv1d(20, 4, 3))(x)",
    "lib.nn.BatchNorm1d(30)(x)",
]


@pytest.mark.parametrize("call", CALLS)
def test_results_have_the_layout_of_torch(call):
    def layout(lib):
        with lib.device("meta"):
            result = eval(call, {"lib": lib, "x": lib.empty(20, 30)})
        return result.is_meta, tuple(result.shape), str(result.dtype).split(".")[1], result.requires_grad

    assert layout(specnn) == layout(torch)


@pytest.mark.parametrize(
    "call",
    [
        "x.sum().item()",
        "bool(x.any())",
        "x.tolist()",
        "np.asarray(x)",
        "x.cpu()",
        "x.to('cpu', specnn.half)",
        "specnn.ones(4, 30).copy_(x)",
        "specnn.ones(4, 30).add_(x)",
        "x.nonzero()",
        "x[x > 0]",
        "x.unique()",
        "x.requires_grad_().sum().backward()",
        "x.untyped_storage().tolist()",
        "specnn.save(x, io.BytesIO())",
        "save_torch_zip(x, io.BytesIO())",
        "nn.Linear(30, 4).load_state_dict({'weight': x}, strict=False)",
    ],
)
def test_values_are_refused(call):
    with pytest.raises(RuntimeError, match="meta"):
        eval(call, globals() | {"np": np, "x": specnn.ones(4, 30, device="meta")})


def test_wrong_shapes_are_refused():
    x = specnn.empty(20, 30, device="meta")
    for call in (lambda: x @ x, lambda: x + x.T, lambda: x.view(7), lambda: x[0].add_(x)):
        with pytest.raises(RuntimeError):
            call()


def test_a_huge_model_takes_no_memory_and_no_random_numbers():
    def build(width):
        with specnn.device("meta"):
            model = nn.Sequential(nn.Embedding(width, width, padding_idx=0), nn.Linear(width, width))
            model.append(nn.LSTM(width, width)).append(nn.TransformerEncoderLayer(width, 4))
            for fill in (nn.init.trunc_normal_, nn.init.orthogonal_, nn.init.eye_, nn.init.xavier_normal_):
                fill(model[1].weight)
            model.scaled = nn.Parameter(specnn.randn(width, width) * 0.02)
        return copy.deepcopy(model.half())

    build(16)
    before = specnn.get_rng_state()
    tracemalloc.start()
    model = build(2**17)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**21
    assert specnn.equal(before, specnn.get_rng_state())
    assert all(p.is_meta and p.dtype is specnn.half for p in pickle.loads(pickle.dumps(model)).parameters())


def test_a_meta_model_gets_values():
    source, x = nn.Linear(3, 2), specnn.ones(3)
    assigned, emptied = nn.Linear(3, 2, device="meta"), nn.Linear(3, 2).to("meta")
    with pytest.warns(UserWarning, match="assign=True"):
        assigned.load_state_dict(source.state_dict())
    assigned.load_state_dict(source.state_dict(), assign=True)
    skipped = nn.utils.skip_init(nn.Linear, 3, 2)
    for model in (emptied.to_empty(device="cpu"), skipped):
        model.load_state_dict(source.state_dict())
    assert all(specnn.equal(model(x), source(x)) for model in (assigned, emptied, skipped))


@pytest.mark.parametrize(
    "save",
    [
        specnn.save,
        save_torch_zip,
        lambda state, f: f.write(safetensors.numpy.save({"w": state["w"].numpy()})),
    ],
)
def test_loading_to_meta(save):
    stream = io.BytesIO()
    save({"w": specnn.ones(2, 3).half()}, stream)
    loaded = specnn.load(io.BytesIO(stream.getvalue()), map_location="meta")["w"]
    assert repr(loaded) == "tensor(..., device='meta', size=(2, 3))"


def test_the_default_device_belongs_to_its_thread():
    real, seen = specnn.ones(2), []
    specnn.set_default_device("meta")
    try:
        thread = threading.Thread(target=lambda: seen.append(specnn.ones(1).device))
        thread.start()
        thread.join()
        with specnn.device("cpu"):
            seen.append(nn.Linear(1, 1).weight.device)
        seen += [specnn.zeros_like(real).device, real.normal_().device, specnn.ones(1).device]
    finally:
        specnn.set_default_device(None)
    assert [*map(str, seen)] == ["cpu", "cpu", "cpu", "cpu", "meta"]


@pytest.mark.parametrize("name", ["cuda", "cuda:1", "mps"])
def test_other_devices_can_only_be_named(name):
    device = specnn.device(name)
    assert (repr(device), str(device)) == (repr(torch.device(name)), name)
    assert device == specnn.device(device) != specnn.device("cpu")
    for use in (specnn.ones(1).to, nn.ReLU().to, lambda where: nn.Linear(1, 1, device=where)):
        with pytest.raises(RuntimeError, match="only on the CPU"):
            use(device)
