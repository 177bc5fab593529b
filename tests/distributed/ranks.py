"""What each rank runs. The arguments name the functions to call."""

import copy
import os
import pickle
import signal
import sys
import time
from datetime import timedelta

import numpy as np
import pytest

import specnn
import specnn.distributed as dist
from specnn import nn
from specnn.nn.parallel import DistributedDataParallel
from specnn.utils.data import DataLoader, TensorDataset
from specnn.utils.data.distributed import DistributedSampler


def assert_close(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(actual.detach().numpy(), expected.detach().numpy(), tolerance, tolerance)


def assert_same_gradients(model, alone):
    for ours, expected in zip(model.parameters(), alone.parameters(), strict=True):
        if expected.grad is None:
            assert ours.grad is None
        else:
            assert_close(ours.grad, expected.grad)


def everyones(value):
    values = [None] * SIZE
    dist.all_gather_object(values, value)
    return values


def convolutional(seed):
    specnn.manual_seed(seed)
    return nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(64, 3))


def training_equals_one_process():
    alone = convolutional(0)
    # The ranks start from different weights, and the limit makes several buckets.
    model = nn.SyncBatchNorm.convert_sync_batchnorm(convolutional(RANK))
    model = DistributedDataParallel(model, bucket_cap_mb=400 / 2**20)
    assert list(model.state_dict()) == [f"module.{key}" for key in alone.state_dict()]
    specnn.manual_seed(5)
    data = TensorDataset(specnn.randn(12 * SIZE, 2, 6, 6), specnn.randint(3, (12 * SIZE,)))
    sampler, method = DistributedSampler(data, shuffle=False), "spawn" if RANK == 2 else None
    shares = DataLoader(data, 4, sampler=sampler, num_workers=1, multiprocessing_context=method)
    for network, batches in ((alone, DataLoader(data, 4 * SIZE)), (model, shares)):
        optimizer = specnn.optim.SGD(network.parameters(), lr=0.1, momentum=0.9)
        for images, labels in batches:
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images), labels).backward()
            optimizer.step()
    for key, expected in alone.state_dict().items():
        assert_close(model.module.state_dict()[key], expected)
    assert len(set(everyones(b"".join(t.numpy().tobytes() for t in model.state_dict().values())))) == 1


def uneven_batches_normalise_as_one():
    cases = [((5, 2, 3), (3, 4, 4)), ((1, 3, 1), (3,)), ((0, 4, 2), (3, 5)), ((9, 1, 4), (3, 50, 50))]
    for (sizes, shape), dtype in zip(cases, ["float64", "float32", "float32", "float32"], strict=True):
        random, sizes = np.random.default_rng(0), sizes[:SIZE]
        whole, upstream = random.normal(3, 2, (2, sum(sizes), *shape)).astype(dtype)
        mine = slice(sum(sizes[:RANK]), sum(sizes[: RANK + 1]))
        norm = nn.SyncBatchNorm(3, momentum=0.3, dtype=getattr(specnn, dtype))
        norm.weight.data, norm.bias.data = specnn.from_numpy(
            random.normal(size=(2, 3)).astype(dtype)
        ).unbind()
        alone, joined = copy.deepcopy(norm), specnn.tensor(whole, requires_grad=True)
        statistics = alone.running_mean, alone.running_var
        expected = nn.functional.batch_norm(joined, *statistics, alone.weight, alone.bias, True, 0.3)
        expected.backward(specnn.tensor(upstream))

        input = specnn.tensor(whole[mine], requires_grad=True)
        output = norm(input)
        output.backward(specnn.tensor(upstream[mine]))
        tolerance = 1e-12 if dtype == "float64" else 1e-5
        assert_close(output, expected[mine], tolerance)
        assert_close(input.grad, joined.grad[mine], tolerance)
        assert_close(norm.running_mean, alone.running_mean, tolerance)
        assert_close(norm.running_var, alone.running_var, tolerance)
        for ours, theirs in zip(norm.parameters(), alone.parameters(), strict=True):
            dist.all_reduce(ours.grad)
            assert_close(ours.grad / whole[:, 0].size, theirs.grad / whole[:, 0].size, tolerance)
    with pytest.raises(ValueError, match="more than 1 value"):
        nn.SyncBatchNorm(3)(specnn.ones(int(RANK == 0), 3))


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        specnn.manual_seed(1)
        self.branches = nn.ModuleList(nn.Linear(3, 2) for _ in range(SIZE + 1))
        self.scale = nn.Parameter(specnn.tensor(2.0, dtype=specnn.float64))
        self.register_buffer("calls", specnn.tensor(0))

    def forward(self, rank, step):
        self.calls += 1 + rank
        return {"loss": (self.scale * self.branches[rank](specnn.arange(3.0) + rank + step)).square().mean()}


def backward_as_one(alone, *steps):
    (sum(alone(rank, step)["loss"] for rank in range(SIZE) for step in steps) / SIZE).backward()


def unused_parameters_and_accumulation():
    alone, model = Branches(), DistributedDataParallel(Branches())
    with model.no_sync():
        model(RANK, 0)["loss"].backward()
    assert [branch.weight.grad is not None for branch in model.module.branches].count(True) == 1
    model(RANK, 1)["loss"].backward()
    backward_as_one(alone, 0, 1)
    assert_same_gradients(model, alone)
    assert model.module.branches[SIZE].weight.grad is None

    first, second = model(RANK, 2)["loss"], model(RANK, 3)["loss"]
    first.backward(retain_graph=True)
    first.backward()
    second.backward()
    backward_as_one(alone, 2, 2, 3)
    assert_same_gradients(model, alone)
    if RANK == 0:  # Nobody else takes part.
        model.module(0, 0)["loss"].backward()


def copies_and_buffers():
    original = DistributedDataParallel(Branches())
    original(RANK, 0)["loss"].backward()
    assert original.module.calls == 1 + RANK
    alone = Branches()
    backward_as_one(alone, 1)
    for model in (copy.deepcopy(original), pickle.loads(pickle.dumps(original))):
        model.zero_grad()
        model(RANK, 1)["loss"].backward()
        assert model.module.calls == 2 + RANK
        assert_same_gradients(model, alone)
    apart = DistributedDataParallel(Branches(), broadcast_buffers=False)
    apart(RANK, 0), apart(RANK, 0)
    assert apart.module.calls == 2 + 2 * RANK
    local = Branches()
    local.calls += RANK
    local._ddp_params_and_buffers_to_ignore = ["scale"]
    DistributedDataParallel(local, forward_sync_buffers=False)(RANK, 0)["loss"].backward()
    assert local.calls == 1 + RANK and len(set(everyones(local.scale.grad.item()))) == SIZE
    with pytest.raises(RuntimeError, match=r"rank 0 has weight of \S+ \[2, 1\] where rank 1 has .* \[2, 2\]"):
        DistributedDataParallel(nn.Linear(1 + RANK, 2))


def collectives():
    values = np.array([[[rank + 1.0, -rank], [2, 3]] for rank in range(SIZE)], np.float32)
    for op, combine in {
        "SUM": np.sum,
        "AVG": np.mean,
        "PRODUCT": np.prod,
        "MIN": np.min,
        "MAX": np.max,
    }.items():
        tensor = specnn.tensor(values[RANK]).T
        assert dist.all_reduce(tensor, dist.ReduceOp[op], async_op=True).wait()
        assert tensor.T.tolist() == combine(values, 0).tolist()
    count, flag = specnn.tensor(RANK + 1), specnn.tensor(RANK == 0)
    dist.reduce(count, dst=1)
    dist.all_reduce(flag, dist.ReduceOp.MAX, dist.group.WORLD)
    assert flag and count == (SIZE * (SIZE + 1) // 2 if RANK == 1 else RANK + 1)

    weight = nn.Parameter(specnn.tensor(values[RANK]))
    parts, joined = [specnn.empty(2, 2) for _ in range(SIZE)], specnn.empty(2 * SIZE, 2)
    dist.all_gather(parts, weight)
    dist.all_gather_into_tensor(joined, weight)
    assert specnn.stack(parts).tolist() == joined.view(SIZE, 2, 2).tolist() == values.tolist()
    dist.broadcast(weight, src=1)
    assert weight.tolist() == values[1].tolist()
    objects = [{"rank": RANK}]
    dist.broadcast_object_list(objects, src=1)
    assert objects == [{"rank": 1}]

    with pytest.raises(
        RuntimeError, match=f"rank {RANK} is in all_reduce by SUM with {RANK + 1} x float32, but"
    ):
        dist.all_reduce(specnn.ones(RANK + 1))
    with pytest.raises(ValueError, match="expected a rank from 0"):
        dist.broadcast(weight, SIZE)
    with pytest.raises(ValueError, match="expected an output of 4 x float32"):
        dist.all_gather([specnn.empty(3)] * SIZE, weight)
    dist.barrier()


def extremes_are_the_same_everywhere():
    nan, inf = np.nan, np.inf
    rows = [
        [nan, 1, -nan, 0.0, -0.0, -inf, -2],
        [1, nan, inf, -0.0, 0.0, -1, -3],
        [2, 2, 2, 0.0, 0.0, -1, -3],
    ]
    for dtype in (specnn.float16, specnn.float32, specnn.float64):
        for op, expected in {"MAX": [0.0, 0.0, -1.0, -2.0], "MIN": [-0.0, -0.0, -inf, -3.0]}.items():
            tensor = specnn.tensor(rows[RANK], dtype=dtype)
            dist.all_reduce(tensor, dist.ReduceOp[op])
            assert repr(tensor.tolist()) == repr([nan, nan, nan, *expected])


def long_messages_go_in_parts():
    from specnn_runtime._distributed import job

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(job, "_MESSAGE_BYTES", 8)
        collectives()
        assert everyones("x" * 20 * RANK) == ["x" * 20 * rank for rank in range(SIZE)]


def more_than_two_gibibytes():
    count = 2**31 + 5
    values = np.full(count, RANK + 1, np.uint8)
    tensor = specnn.from_numpy(values)
    dist.broadcast(tensor, 1)
    assert values.min() == values.max() == 2
    dist.all_reduce(tensor)
    assert values.min() == values.max() == 2 * SIZE
    objects = [values if RANK == 0 else None]
    del tensor, values
    dist.broadcast_object_list(objects)
    assert objects[0].size == count and objects[0].min() == 2 * SIZE
    own, joined = objects.pop()[: count // 2] + RANK, np.empty((SIZE, count // 2), np.uint8)
    dist.all_gather_into_tensor(specnn.from_numpy(joined), specnn.from_numpy(own))
    assert joined.min(1).tolist() == joined.max(1).tolist() == [2 * SIZE + rank for rank in range(SIZE)]


def cores_are_shared():
    from specnn_runtime._native.cpu import usable_cores

    assert everyones(os.environ["LOCAL_RANK"]) == [str(rank) for rank in range(SIZE)]
    assert specnn.get_num_threads() == max(1, usable_cores() // SIZE)
    dist.destroy_process_group()
    specnn.set_num_threads(5)
    dist.init_process_group()
    assert specnn.get_num_threads() == 5


def raises():
    try:
        if RANK == 1:
            raise KeyError("no such sample")
        dist.barrier()
    finally:
        dist.destroy_process_group()


def exits():
    if RANK == 1:
        sys.exit("the data is missing")
    dist.barrier()


def is_killed():
    if RANK == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    dist.barrier()


def stalls():
    dist.destroy_process_group()
    dist.init_process_group(timeout=timedelta(seconds=0.2))
    if RANK == 1:
        time.sleep(3600)
    dist.barrier()


# A spawned loader worker imports this file too.
if __name__ == "__main__":
    if sys.argv[1] == "raises_before_joining" and os.environ["PMI_RANK"] == "1":
        raise FileNotFoundError("no data on this host")
    dist.init_process_group("gloo")
    RANK, SIZE = dist.get_rank(), dist.get_world_size()
    for name in sys.argv[1:]:
        globals()[name]()
        os.write(1, f"{name}\n".encode())
