"""Starting and ending the one process group, which holds every rank."""

import os
from datetime import timedelta
from importlib.util import find_spec
from typing import Any, cast

from specnn_runtime._distributed import launchers
from specnn_runtime._distributed.job import Job, join_job
from specnn_runtime._native.cpu import allowed_cores
from specnn_runtime._native.launcher import share_cores
from specnn_runtime._operators import ranks
from specnn_runtime._tensor import require_cpu

_DEFAULT_TIMEOUT = timedelta(minutes=30)


class group:
    """`group.WORLD` stands for every rank, as None does. There are no smaller groups."""

    WORLD = None


def is_available() -> bool:
    """Return whether the extra `specnn[mpi]` is installed."""
    return find_spec("mpi4py") is not None


def is_initialized() -> bool:
    """Return whether `init_process_group` has been called, and the group not yet destroyed."""
    return ranks.joined is not None


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: Any = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """Join the processes that `mpiexec` started. Without `mpiexec`, this process is the only rank.

    Ranks on one host divide its cores, unless a thread count was set. From here on, an uncaught exception
    on any rank ends them all. `RANK`, `WORLD_SIZE`, `LOCAL_RANK` and `LOCAL_WORLD_SIZE` are set.

    Args:
        backend: None, "mpi" or "gloo". All of them mean MPI.
        init_method: Ignored, since `mpiexec` connects the ranks.
        timeout: How long a rank waits for the others to reach a call. Default: 30 minutes.
        world_size: If given, it must be the number that `mpiexec` started.
        rank: If given, it must be the one that `mpiexec` assigned.
        store: Ignored, as are `group_name` and `pg_options`.
        device_id: None, or the CPU.
    """
    name = "init_process_group"
    if ranks.joined is not None:
        raise ValueError(f"{name}: the process group is already initialised")
    if backend is not None and str(backend).lower() not in ("mpi", "gloo"):
        raise ValueError(f"{name}: backend must be None, 'mpi' or 'gloo' on the CPU, got {backend!r}")
    if not isinstance(timeout, timedelta | None):
        raise TypeError(f"{name}: timeout must be a datetime.timedelta, got {type(timeout).__name__}")
    require_cpu(device_id)
    job = join_job()
    _require_one_job(job, world_size, rank)
    job.timeout = (_DEFAULT_TIMEOUT if timeout is None else timeout).total_seconds()
    host, cores = job.meet(name).Split_type(job.mpi.COMM_TYPE_SHARED), allowed_cores()
    share_cores(sum(not cores.isdisjoint(theirs) for theirs in host.allgather(cores)))
    places = {
        "RANK": job.rank,
        "WORLD_SIZE": job.size,
        "LOCAL_RANK": host.rank,
        "LOCAL_WORLD_SIZE": host.size,
    }
    os.environ.update({variable: str(value) for variable, value in places.items()})
    host.Free()
    ranks.joined = job


def _require_one_job(job: Job, world_size: int, rank: int) -> None:
    """Under a launcher that MPI does not know, each process would train alone."""
    claims = {"world_size": (world_size, job.size), "rank": (rank, job.rank)} | launchers.claims(job.size)
    if job.size == 1 and world_size == -1 and not launchers.claims(1):
        claims |= launchers.scheduler_claims()
    for source, (claimed, actual) in claims.items():
        if claimed not in (-1, actual):
            raise RuntimeError(
                f"init_process_group: {source} is {claimed}, but MPI made this process rank {job.rank} of "
                f"{job.size}; start the ranks with the mpiexec that belongs to mpi4py's MPI library, or with "
                "srun and the --mpi option that suits that library"
            )


def destroy_process_group(group: Any = None) -> None:
    """Leave the group, without waiting for the other ranks. Calling this is optional."""
    job_of("destroy_process_group", group)
    ranks.joined = None
    share_cores(1)


def get_rank(group: Any = None) -> int:
    """Return this process's number, counted from 0."""
    return job_of("get_rank", group).rank


def get_world_size(group: Any = None) -> int:
    """Return the number of ranks."""
    return job_of("get_world_size", group).size


def get_backend(group: Any = None) -> str:
    """Return "mpi"."""
    job_of("get_backend", group)
    return "mpi"


def job_of(caller: str, group: Any = None) -> Job:
    return cast(Job, ranks.ranks_of(caller, group))
