"""`torch.multiprocessing.spawn`: one function in several processes, all ended if one of them fails."""

import multiprocessing
import multiprocessing.connection
import traceback
from collections.abc import Callable
from typing import Any


class ProcessRaisedException(Exception):
    """The function raised in one of the processes."""


class ProcessExitedException(Exception):
    """One of the processes exited with an error code, or was killed."""


def _run(function: Callable[..., Any], rank: int, args: tuple[Any, ...], errors: Any) -> None:
    try:
        function(rank, *args)
    except Exception:
        errors.send(traceback.format_exc(limit=-20)[-8000:])  # It must fit the pipe, which is read later.
        raise SystemExit(1) from None


class ProcessContext:
    def __init__(self, processes: list[Any], errors: list[Any]) -> None:
        self.processes, self._errors = processes, errors

    def pids(self) -> list[int]:
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None) -> bool:
        """Wait for a process to end, and return whether all have."""
        running = [process.sentinel for process in self.processes if process.exitcode is None]
        if running and not any(process.exitcode for process in self.processes):
            multiprocessing.connection.wait(running, timeout)
        codes = [process.exitcode for process in self.processes]
        failed = next((rank for rank, code in enumerate(codes) if code), None)
        if failed is None:
            return None not in codes
        for process in self.processes:
            process.kill()
            process.join()
        if self._errors[failed][0].poll():
            raise ProcessRaisedException(f"process {failed} raised:\n{self._errors[failed][0].recv()}")
        raise ProcessExitedException(f"process {failed} ended with exit code {codes[failed]}")


def start_processes(
    fn: Callable[..., Any],
    args: tuple[Any, ...] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Call `fn(rank, *args)` in each of `nprocs` processes. Without `join`, return them as they run."""
    starter: Any = multiprocessing.get_context(start_method)
    errors = [starter.Pipe(duplex=False) for _ in range(nprocs)]
    processes = [
        starter.Process(target=_run, args=(fn, rank, args, sender), daemon=daemon)
        for rank, (_, sender) in enumerate(errors)
    ]
    for process in processes:
        process.start()
    context = ProcessContext(processes, errors)
    while join and not context.join():
        pass
    return None if join else context


spawn = start_processes
