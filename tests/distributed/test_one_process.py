import inspect
import os
from contextlib import nullcontext
from itertools import product
from types import SimpleNamespace

import pytest
import torch

import specnn
from specnn import nn
from specnn.utils.data import DistributedSampler
from specnn_runtime._distributed.process_group import _require_one_job


@pytest.mark.parametrize("drop_last", [False, True])
def test_the_sampler_deals_as_torch_does(drop_last):
    for count, replicas in product([0, 1, 2, 7, 12], [1, 3, 5]):
        for rank in range(replicas):
            arguments = range(count), replicas, rank, False, 0, drop_last
            ours, theirs = DistributedSampler(*arguments), torch.utils.data.DistributedSampler(*arguments)
            assert (list(ours), len(ours)) == (list(theirs), len(theirs))


def test_ranks_share_one_order_that_changes_with_the_epoch():
    samplers, orders = [DistributedSampler(range(30), 3, rank) for rank in range(3)], []
    for epoch in (0, 1, 0):
        for sampler in samplers:
            sampler.set_epoch(epoch)
        orders.append([index for sampler in samplers for index in sampler])
        assert sorted(orders[-1]) == list(range(30))
    assert orders[0] == orders[2] != orders[1]


def test_conversion_keeps_tensors_options_and_mode():
    def build(nn):
        inner = nn.Sequential(nn.BatchNorm1d(3, 0.5, None, affine=False).eval(), nn.InstanceNorm1d(3))
        return nn.Sequential(
            nn.BatchNorm2d(2, bias=False), inner, nn.BatchNorm3d(4, track_running_stats=False)
        )

    model = build(nn)
    tensors = model.state_dict(keep_vars=True)
    converted = nn.SyncBatchNorm.convert_sync_batchnorm(model)
    expected = torch.nn.SyncBatchNorm.convert_sync_batchnorm(build(torch.nn))
    assert repr(converted) == repr(expected)
    assert [m.training for m in converted.modules()] == [m.training for m in expected.modules()]
    assert list(converted.state_dict()) == list(expected.state_dict())
    assert all(tensor is tensors[key] for key, tensor in converted.state_dict(keep_vars=True).items())


def test_the_wrapper_takes_torchs_arguments():
    ours, theirs = (
        [
            (p.name, p.default)
            for p in inspect.signature(lib.nn.parallel.DistributedDataParallel).parameters.values()
        ]
        for lib in (specnn, torch)
    )
    assert ours == theirs
    with pytest.raises(NotImplementedError, match="mixed_precision"):
        nn.parallel.DistributedDataParallel(nn.Linear(1, 1), mixed_precision=object())


@pytest.mark.parametrize(
    ("variables", "world_size", "blamed"),
    [
        ("SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=4", -1, "SLURM_STEP_NUM_TASKS"),
        ("SLURM_NTASKS=4 SLURM_PROCID=0", -1, "SLURM_NTASKS"),
        ("PMIX_RANK=1", -1, "PMIX_RANK"),
        ("OMPI_COMM_WORLD_SIZE=2", 1, "OMPI_COMM_WORLD_SIZE"),
        # A batch script, a step of one task, and tasks that are meant to work alone.
        ("SLURM_JOB_ID=7 SLURM_NTASKS=4 SLURM_PROCID=0", -1, None),
        ("SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1", -1, None),
        ("SLURM_STEP_NUM_TASKS=4 PMI_SIZE=1", -1, None),
        ("SLURM_STEP_NUM_TASKS=4", 1, None),
    ],
)
def test_one_of_several_tasks_may_not_train_alone(variables, world_size, blamed, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(pair.split("=") for pair in variables.split()))
    with pytest.raises(RuntimeError, match=f"{blamed} is") if blamed else nullcontext():
        _require_one_job(SimpleNamespace(rank=0, size=1), world_size, -1)


def test_misuse_is_explained():
    for call in (
        specnn.distributed.barrier,
        lambda: DistributedSampler([1]),
        lambda: nn.parallel.DistributedDataParallel(nn.Linear(1, 1)),
    ):
        with pytest.raises(ValueError, match=r"call specnn\.distributed\.init_process_group"):
            call()
    with pytest.raises(ValueError, match="rank must be from 0 to 1, got 2"):
        DistributedSampler([1], 2, 2)
    with pytest.raises(ValueError, match="got 'nccl'"):
        specnn.distributed.init_process_group("nccl")
