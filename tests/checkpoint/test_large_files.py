"""Checkpoints that are too large to hold twice, or to keep in one file."""

import json
import tracemalloc

import numpy as np
import pytest
import safetensors.torch
import torch

import specnn
from specnn_runtime._checkpoint.files import save_torch_zip
from support.checkpoints import WRITERS

SIDE = 2048
NBYTES = 4 * SIDE**2


def with_peak(function, *arguments):
    tracemalloc.start()
    try:
        return function(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("save", [specnn.save, save_torch_zip])
@pytest.mark.parametrize("view", [np.asarray, np.transpose, np.flip])
def test_saving_and_loading_hold_no_second_copy(save, view, tmp_path):
    values = view(np.arange(SIDE**2, dtype=np.float32).reshape(SIDE, SIDE))
    assert with_peak(save, specnn.Tensor._wrap(values), tmp_path / "file")[1] < 0.1 * NBYTES
    with (tmp_path / "file").open("rb") as stream:
        again, peak = with_peak(specnn.load, stream)
    assert peak < 1.1 * NBYTES and np.array_equal(again.numpy(), values)


@pytest.mark.parametrize("write", [*WRITERS.values(), safetensors.torch.save_file])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_loading_torchs_files_holds_no_second_copy(write, dtype, tmp_path):
    values = torch.arange(SIDE**2).to(dtype)
    write({"values": values}, tmp_path / "file")
    state, peak = with_peak(specnn.load, tmp_path / "file")
    assert peak < 1.1 * NBYTES and np.array_equal(state["values"].numpy(), values.float().numpy())


def test_a_tensor_that_changes_during_a_save_is_noticed():
    values = specnn.zeros(2)

    class Stream:
        def write(self, content):
            values.add_(1)

    with pytest.raises(RuntimeError, match="'w' was changed while"):
        specnn.save({"w": values}, Stream())


@pytest.fixture
def index(tmp_path):
    safetensors.torch.save_file({"weight": torch.ones(1, 2)}, tmp_path / "first.safetensors")
    torch.save({"bias": torch.tensor([3.0])}, tmp_path / "second.bin")
    return tmp_path / "model.safetensors.index.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_shards_load_by_their_index(index, encoding):
    places = {"weight": "first.safetensors", "bias": "second.bin"}
    index.write_text(json.dumps({"metadata": {}, "weight_map": places}, indent=2), encoding)
    layer = specnn.nn.Linear(2, 1)
    layer.load(index)
    assert (layer.weight.tolist(), layer.bias.tolist()) == ([[1, 1]], [3])


@pytest.mark.parametrize(
    ("places", "cause"),
    [
        (None, "no weight_map"),
        ({"bias": "third.bin"}, "'third.bin' is missing"),
        ({"bias": "first.safetensors"}, "'first.safetensors' lacks 'bias'"),
        ({"bias": "../second.bin"}, "outside its folder"),
        ({"bias": "model.safetensors.index.json"}, "it is JSON"),
    ],
)
def test_an_index_that_does_not_fit_its_shards(index, places, cause):
    index.write_text(json.dumps({"weight_map": places}))
    with pytest.raises(RuntimeError, match=rf"index\.json.*{cause}"):
        specnn.load(index)
