import os
from pathlib import Path

import pytest

import specnn
from support.processes import finish, output_of, start_python, start_ranks
from support.projects import REPOSITORY

RANKS = Path(__file__).with_name("ranks.py")
CHECKS = [
    "training_equals_one_process",
    "uneven_batches_normalise_as_one",
    "unused_parameters_and_accumulation",
    "copies_and_buffers",
    "collectives",
    "extremes_are_the_same_everywhere",
    "long_messages_go_in_parts",
    "cores_are_shared",
]


@pytest.mark.parametrize("count", [2, 3])
def test_ranks_agree_with_one_process(count):
    assert sorted(output_of(start_ranks(count, RANKS, *CHECKS)).split()) == sorted(CHECKS * count)


@pytest.mark.skipif(not os.environ.get("SPECNN_TEST_LARGE"), reason="needs 13 GiB; set SPECNN_TEST_LARGE=1")
def test_messages_of_more_than_two_gibibytes():
    assert len(output_of(start_ranks(2, RANKS, "more_than_two_gibibytes")).split()) == 2


@pytest.mark.parametrize(
    ("fault", "messages"),
    [
        ("raises", ["KeyError: 'no such sample'", "on rank 1 of 2"]),
        ("raises_before_joining", ["no data on this host"]),
        ("exits", ["the data is missing", "rank 0 is in barrier, but rank 1 has exited"]),
        ("is_killed", ["signal 9"]),
        ("stalls", ["has waited 0.2 s for the others"]),
    ],
)
def test_a_failing_rank_ends_the_job(fault, messages):
    result = finish(start_ranks(2, RANKS, fault))
    assert result.returncode != 0
    for message in messages:
        assert message in result.stdout + result.stderr


def test_the_example_trains(tmp_path):
    example = REPOSITORY / "examples/train_distributed.py"
    output = output_of(start_ranks(2, example, "--epochs", "4", "--save", tmp_path / "shapes"))
    assert "2 ranks" in output and float(output.split()[-1]) > 0.95
    assert specnn.load(tmp_path / "shapes")["1.num_batches_tracked"] > 0


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ("", "rank 0 of 1"),
        (
            "sys.modules['mpi4py'] = None",
            "ImportError: specnn.distributed needs MPI: pip install mpi4py mpich",
        ),
        ("os.environ['WORLD_SIZE'] = '4'", "WORLD_SIZE is 4, but MPI made this process rank 0 of 1"),
        ("os.environ['SLURM_STEP_NUM_TASKS'] = '4'", "SLURM_STEP_NUM_TASKS is 4, but MPI made this process"),
    ],
)
def test_without_mpiexec(setup, expected):
    script = f"""
import os, sys
{setup}
import specnn, specnn.distributed as dist
dist.init_process_group()
model = specnn.nn.parallel.DistributedDataParallel(specnn.nn.BatchNorm1d(1))
model(specnn.randn(3, 1)).sum().backward()
assert model.module.bias.grad == 3
print("rank", dist.get_rank(), "of", dist.get_world_size())
"""
    result = finish(start_python("-c", script))
    assert expected in result.stdout + result.stderr
