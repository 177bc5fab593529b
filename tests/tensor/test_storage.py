"""Storages, strides of the caller's choosing, and shared memory."""

import multiprocessing

import numpy as np
import pytest
import torch

import specnn
from support.side_by_side import assert_both_refuse, assert_same, normal


@pytest.mark.parametrize(
    "call",
    [
        "x.as_strided((4, 3), (2, 1))",
        "x.as_strided((2, 2), (0, 5), 3)",
        "x[1:].as_strided((3,), (4,))",
        "x.T.as_strided((), (), 7)",
        "x[0].expand(3, 6).as_strided((2, 2), (1, 1))",
        "(x * 1).as_strided_((2, 3), (1, 2))",
        "lib.as_strided_scatter(x.detach(), x.detach()[:2, :2] * 2, (2, 2), (1, 7), 2)",
        "x.detach().clone().resize_(2, 5)",
        "x.detach().clone().resize_(5, 9).flatten()[:24]",
        "x.detach().clone()[1:2].resize_as_(x[:2])",
        "lib.empty(0).set_(x.detach().clone().untyped_storage(), 2, (2, 3), (1, 4))",
        "lib.asarray(x.detach().clone().untyped_storage()[8:24], dtype=lib.uint8).view(dtype=lib.float32)",
        "lib.frombuffer(bytearray(range(16)), dtype=lib.int16, count=3, offset=2)",
    ],
)
def test_as_in_torch(call):
    assert_same(lambda lib, x: eval(call, {"lib": lib, "x": x.contiguous()}), normal(4, 6))


@pytest.mark.parametrize(
    "layout", [((5, 6), (6, 1)), ((2,), (1,), 23), ((2,), (-1,)), ((2,), (1, 1)), ((1,), (1,), -1)]
)
def test_strides_stay_inside_the_storage(layout):
    assert_both_refuse(lambda lib, x: x.as_strided(*layout), normal(4, 6))


@pytest.mark.parametrize("length", [6, 5000, 70001])
@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_views_share_a_storage_of_the_exact_size(length, device):
    def facts(lib):
        whole = lib.zeros(3, length, device=device)
        part = whole[1:, 2:].unfold(1, 2, 1).detach()
        mine, theirs = part.untyped_storage(), whole.untyped_storage()
        shared = mine.data_ptr() == theirs.data_ptr() == whole.data_ptr()
        return (
            shared,
            mine.nbytes(),
            part.storage_offset(),
            whole.is_set_to(whole[:]) if device == "cpu" else 0,
        )

    assert facts(specnn) == facts(torch)


def test_gradients_of_a_strided_scatter():
    """torch's own are wrong here, so differences are the judge."""

    def scatter(x):
        return specnn.as_strided_scatter(x, x[:2, :2] ** 2, (2, 2), (1, 5), 2)

    x = specnn.tensor(normal(3, 4, dtype=np.float64), requires_grad=True)
    assert specnn.autograd.gradcheck(scatter, (x,))
    assert specnn.autograd.gradgradcheck(scatter, (x,))


def test_an_empty_slice_grows_away_from_its_neighbours():
    x = specnn.ones(5)
    x[2:2].resize_(3).zero_()
    assert x.tolist() == [1] * 5


def test_a_mapped_file_changes_only_if_it_is_shared(tmp_path):
    path = tmp_path / "values"
    np.arange(4, dtype=np.float32).tofile(path)
    for shared, first in ((False, 0), (True, 10)):
        assert specnn.from_file(path, shared, 4).add_(10).tolist() == [10, 11, 12, 13]
        assert np.fromfile(path, np.float32)[0] == first
    piece = specnn.asarray(specnn.UntypedStorage.from_file(path, nbytes=16)[4:12])
    assert (piece.untyped_storage().nbytes(), piece.storage_offset()) == (8, 0)
    with pytest.raises(RuntimeError, match="has 16 bytes"):
        specnn.UntypedStorage.from_file(path, nbytes=17)


def test_backward_notices_a_write_through_a_storage():
    x = specnn.ones(2, requires_grad=True)
    y = x * x
    x.untyped_storage().fill_(0)
    with pytest.raises(RuntimeError, match="modified"):
        y.sum().backward()


def test_a_spawned_process_writes_to_shared_memory():
    model = specnn.nn.Linear(2, 2).share_memory()
    child = multiprocessing.get_context("spawn").Process(target=specnn.nn.init.ones_, args=(model.weight,))
    child.start()
    child.join()
    assert model.weight.is_shared()
    assert model.weight.tolist() == [[1, 1], [1, 1]]


class Windows(specnn.nn.Module):
    def __init__(self, take):
        super().__init__()
        self.take = take

    def forward(self, x):
        return self.take(x * 2) + 1


def test_freeze_replays_strides_within_a_tensor_and_refuses_the_rest():
    model, x = Windows(lambda x: x.as_strided((3, 4), (2, 1))).eval(), specnn.arange(8.0)
    assert specnn.equal(specnn.freeze(model, x)(x + 5), model(x + 5))
    for take in (
        lambda x: x[:2].as_strided((4,), (1,)),
        lambda x: specnn.empty(0).set_(x),
        lambda x: x.resize_(2),
    ):
        with pytest.raises(RuntimeError, match="depend"):
            specnn.freeze(Windows(take).eval(), x)
