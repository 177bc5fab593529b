"""`specnn warmup`."""

import runpy
import sys
import threading
from argparse import REMAINDER, ArgumentParser, Namespace
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

from tqdm import tqdm

from specnn_generator.problems import Position, invalid
from specnn_generator.trials.warming import Step, choose_steps, run_step
from specnn_runtime._native.cache import Tally, cache_folder, counting
from specnn_runtime._native.cpu import CHECK_BOUNDS, usable_cores
from specnn_runtime._native.launcher import compile_threading

# Each takes a few hundred MiB, and more of them would mostly compile the same shared kernels.
_MOST_PROCESSES = 8


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--only", action="append", default=[], metavar="NAME", help="a module or a pattern such as 'Conv*'"
    )
    parser.add_argument("--float64", action="store_true", help="compile for float64 as well as float32")
    parser.add_argument("script", nargs="?", metavar="SCRIPT", help="run this, and compile only what it uses")
    parser.add_argument("arguments", nargs=REMAINDER, metavar="...", help="the script's arguments")


def run(arguments: Namespace) -> int:
    if CHECK_BOUNDS:
        print("specnn: SPECNN_CHECK_BOUNDS is set, so these kernels serve only with it set", file=sys.stderr)
    with counting() as tally:
        if arguments.script is None:
            dtypes = ["float32", "float64"] if arguments.float64 else ["float32"]
            succeeded = _run_steps(choose_steps(arguments.only, dtypes), tally)
        elif arguments.only or arguments.float64:
            raise invalid(Position(arguments.script), "--only and --float64 do not apply to a script")
        else:
            succeeded = _run_script(arguments.script, arguments.arguments, tally)
        # The cache may be filled on one core and used on many.
        compile_threading()
    if tally.error:
        raise OSError(f"cannot keep kernels: {tally.error}; set SPECNN_CACHE_DIR to a writable folder")
    found = len(tally.loaded - tally.compiled)
    print(f"Compiled {len(tally.compiled)} kernels into {cache_folder()}; {found} were there already.")
    return 0 if succeeded else 1


def _run_steps(steps: list[Step], tally: Tally) -> bool:
    """A process compiles one kernel at a time, so several share the steps."""
    failures = []
    pool = ProcessPoolExecutor(min(usable_cores(), _MOST_PROCESSES), get_context("spawn"))
    try:
        futures = as_completed([pool.submit(run_step, step) for step in steps])
        for future in tqdm(futures, "Compiling", len(steps), unit="step", smoothing=0):
            part, failure = future.result()
            tally.add(part)
            failures += [failure] if failure else []
            if tally.error:
                break
    finally:
        pool.shutdown(cancel_futures=True)
    for failure in failures:
        print(failure, file=sys.stderr)
    return not failures


def _run_script(script: str, arguments: list[str], tally: Tally) -> bool:
    if not Path(script).is_file():
        raise invalid(Position(script), "no such script; to compile one module, use --only NAME")
    sys.argv = [script, *arguments]
    sys.path.insert(0, str(Path(script).resolve().parent))
    tqdm.set_lock(threading.RLock())  # Its own lock would fix the start method of multiprocessing.
    with tqdm(desc="Compiling", unit=" kernels", mininterval=0) as bar:
        tally.on_compiled = bar.update
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit as ending:
            if ending.code not in (0, None):
                bar.write(f"specnn: {script} exited with {ending.code!r}", sys.stderr)
                return False
        except Exception:
            sys.excepthook(*sys.exc_info())
            return False
    return True
