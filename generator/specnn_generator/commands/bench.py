"""`specnn bench`."""

import statistics
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress

import specnn
from specnn_generator.trials.case import Case, tensors_in
from specnn_generator.trials.checks import explained
from specnn_generator.trials.references import Unavailable, torch_library
from specnn_generator.trials.selection import NAMES_HELP, open_project
from specnn_generator.trials.timing import time_case
from specnn_runtime._native.cpu import CHECK_BOUNDS

_ROW = "{:<31} {:<24} {:<9} {:>9} {:>8} {:>7}"
_LONGEST = 3600


def _seconds(text: str) -> float:
    if not 0 <= float(text) <= _LONGEST:
        raise ArgumentTypeError(f"expected from 0 to {_LONGEST} seconds, got {text}")
    return float(text)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help=NAMES_HELP)
    parser.add_argument("--seconds", type=_seconds, default=0.3, help="spent on each row (default: 0.3)")


def run(arguments: Namespace) -> int:
    project, specs = open_project(arguments.names)
    if CHECK_BOUNDS:
        print("specnn: SPECNN_CHECK_BOUNDS is set, which slows kernels down", file=sys.stderr)
    with suppress(Unavailable):
        if any(spec.reference for spec in specs):
            torch_library().set_num_threads(specnn.get_num_threads())
    print(f"float32, {specnn.get_num_threads()} thread(s). 'vs torch' is torch's time over ours;", end=" ")
    print("'copies' is our time over that of a plain copy of the same bytes.")
    print(_ROW.format("module", "input", "pass", "ms", "vs torch", "copies"))
    speedups, failed = [], False
    for spec in specs:
        if not spec.bench:
            print(f"{spec.name:<31} has no 'bench' case")
        for example in spec.bench:
            case = Case(project, spec, example, fixed=("target",))  # As in training.
            try:
                shape = next((str(list(a.shape)) for a in tensors_in(list(case.inputs.values()))), "")
                for direction, seconds, copies, speedup in time_case(case, arguments.seconds):
                    speedups += [speedup] if speedup else []
                    figures = f"{seconds * 1e3:.3f}", f"{speedup:.2f}x" if speedup else "-", f"{copies:.2f}"
                    print(_ROW.format(spec.name, shape, direction, *figures), flush=True)
            except Exception as error:
                failed = True
                print(f"{example.at}: {spec.name}: {explained(project, error)}")
    if speedups:
        mean = statistics.geometric_mean(speedups)
        print(f"Against torch: geometric mean {mean:.2f}x, least {min(speedups):.2f}x.")
    return 1 if failed else 0
