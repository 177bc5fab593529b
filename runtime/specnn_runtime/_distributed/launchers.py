"""What the program that started this process says about the job, to be held against what MPI says."""

import os

# Where torchrun, MPICH, Open MPI and MVAPICH say how many processes they started.
_SIZES = ("WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")


def claims(size: int) -> dict[str, tuple[int, int]]:
    """Return, by variable, what it says and what it would say if it agreed with MPI."""
    return _set_among(dict.fromkeys(_SIZES, size))


def scheduler_claims() -> dict[str, tuple[int, int]]:
    """The same for a job of one rank, by variables that may also describe the tasks that run an mpiexec."""
    expected = {"SLURM_STEP_NUM_TASKS": 1, "SLURM_PROCID": 0, "FLUX_JOB_SIZE": 1, "PMIX_RANK": 0}
    # A batch script is told how many tasks it may start, but is one process.
    is_batch_script = "SLURM_JOB_ID" in os.environ and "SLURM_STEP_ID" not in os.environ
    if not is_batch_script and "SLURM_STEP_NUM_TASKS" not in os.environ:
        expected["SLURM_NTASKS"] = 1
    return _set_among(expected)


def _set_among(expected: dict[str, int]) -> dict[str, tuple[int, int]]:
    return {name: (int(os.environ[name]), value) for name, value in expected.items() if os.environ.get(name)}
