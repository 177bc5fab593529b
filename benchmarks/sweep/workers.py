"""A long-lived process on one library, which is replaced if an architecture kills it."""

import gc
import importlib
import multiprocessing
import os
import signal
import traceback
import warnings
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

# Of processor time, so that a busy machine fails nothing. Ours includes compiling kernels.
SECONDS = {"torch": 20, "specnn": 300}
QUIET = {"TRANSFORMERS_VERBOSITY": "critical", "TQDM_DISABLE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}


class OutOfTime(BaseException):
    """Not an Exception, which the search for inputs would catch."""


class Worker:
    def __init__(self, library: str) -> None:
        self.library = library
        self._start()

    def _start(self) -> None:
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _become, (self.library,))

    def ask(self, trial: str, *arguments: Any) -> Any:
        return self.pool.submit(_run, trial, *arguments).result()

    def verdict(self, trial: str, package: str, name: str, folder: Path) -> tuple[str, str]:
        try:
            return self.pool.submit(_judge, SECONDS[self.library], trial, package, name, folder).result()
        except BrokenExecutor:
            self._start()
            return "failed", "the process died"


def _become(library: str) -> None:
    warnings.simplefilter("ignore")
    # Some default configurations name a model to download.
    os.environ.update(QUIET, HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1", SPECNN_NUM_THREADS="1")
    if library == "specnn":
        importlib.import_module("specnn").as_torch()
    signal.signal(signal.SIGVTALRM, _give_up)


def _give_up(*_: object) -> NoReturn:
    raise OutOfTime("it takes too long")


def _run(trial: str, *arguments: Any) -> Any:
    return getattr(importlib.import_module("sweep.trials"), trial)(*arguments)


def _judge(seconds: int, trial: str, package: str, name: str, folder: Path) -> tuple[str, str]:
    _run("names", package)
    # Or each collection would walk all the classes that the earlier architectures imported.
    gc.collect()
    gc.freeze()
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        return _run(trial, package, name, folder)
    except (Exception, OutOfTime) as error:
        (folder / f"{trial}.log").write_text(traceback.format_exc())
        return "failed", f"{type(error).__name__}: {' '.join(str(error).split()):.200}"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
