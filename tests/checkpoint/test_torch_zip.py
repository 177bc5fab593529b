"""Files that we write in torch's format, read by torch."""

import argparse
import gzip
import io
import pickle
import zipfile

import numpy as np
import pytest
import torch

import specnn
from specnn_runtime._checkpoint.files import save_torch_zip
from support.checkpoints import loaded, written

DTYPES = ["bool", "uint8", "uint16", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]


def read_by_torch(value):
    return torch.load(io.BytesIO(written(save_torch_zip, value)), weights_only=True)


@pytest.mark.parametrize("mmap", [False, True])
def test_every_dtype_and_layout(mmap, tmp_path):
    grid = np.arange(24).reshape(4, 6)
    arrays = [grid.astype(name) for name in DTYPES]
    arrays += [grid.T, grid[::-1], grid[1:, ::2], grid[:0], grid[0, 1, ...], np.broadcast_to(grid[0], (3, 6))]
    arrays.append(np.ones(3, "i1, f4")["f1"])
    save_torch_zip([specnn.Tensor._wrap(array) for array in arrays], tmp_path / "file")
    for tensor, array in zip(
        torch.load(tmp_path / "file", weights_only=True, mmap=mmap), arrays, strict=True
    ):
        np.testing.assert_array_equal(tensor.numpy(), array, strict=True)
        assert tensor.untyped_storage().data_ptr() % 64 == 0


def test_views_share_their_storage_as_torchs_do():
    def views(lib):
        base = lib.arange(24.0).view(4, 6)
        return [base[2:], base[0, 1:], lib.nn.Parameter(base.t()), base[1].expand(2, 6), lib.ones(2)]

    ours, theirs = read_by_torch(views(specnn)), views(torch)
    for tensor, expected in zip(ours, theirs, strict=True):
        assert (type(tensor), tensor.tolist()) == (type(expected), expected.tolist())
        assert (tensor.stride(), tensor.storage_offset()) == (expected.stride(), expected.storage_offset())
    assert len({tensor.untyped_storage().data_ptr() for tensor in ours}) == 2


def test_tied_weights_are_written_once():
    weight = specnn.nn.Parameter(specnn.ones(100_000))
    content = written(save_torch_zip, specnn.nn.ParameterList([weight, weight]).state_dict())
    assert len(content) < 402_000 and zipfile.ZipFile(io.BytesIO(content)).testzip() is None


def test_the_values_that_torch_has_its_own_classes_for():
    tensor, parameter = specnn.ones(1, requires_grad=True), specnn.nn.Parameter(specnn.ones(1), False)
    tensor.note, parameter.note = "first", "second"
    tensor, parameter, same, *rest = read_by_torch(
        [tensor, parameter, tensor, specnn.Size([2]), specnn.float64, specnn.device("cpu")]
    )
    assert (tensor.note, tensor.requires_grad, same is tensor) == ("first", True, True)
    assert (type(parameter), parameter.note, parameter.requires_grad) == (torch.nn.Parameter, "second", False)
    assert repr(rest) == repr([torch.Size([2]), torch.float64, torch.device("cpu")])


@pytest.mark.parametrize("protocol", [2, 5])
def test_training_state_comes_back_in_both_libraries(protocol):
    state = argparse.Namespace(random=np.arange(3), weights={"w": specnn.arange(2)})
    content = written(lambda value, file: save_torch_zip(value, file, pickle_protocol=protocol), state)
    for again in (loaded(content), torch.load(io.BytesIO(content), weights_only=False)):
        assert (again.random.tolist(), again.weights["w"].tolist()) == ([0, 1, 2], [0, 1])


@pytest.mark.parametrize("save", [specnn.save, save_torch_zip])
def test_a_compressed_stream(save, tmp_path):
    with gzip.open(tmp_path / "file", "wb") as stream:
        save(specnn.arange(3), stream)
    with gzip.open(tmp_path / "file") as stream:
        assert specnn.load(stream).tolist() == [0, 1, 2]


def test_what_cannot_be_pickled_writes_nothing():
    stream = io.BytesIO()
    with pytest.raises(pickle.PicklingError):
        save_torch_zip([specnn.ones(1), lambda: 0], stream)
    assert not stream.getvalue()
