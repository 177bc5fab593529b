"""`specnn export`."""

import runpy
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import specnn
from specnn_generator.problems import Position, invalid


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("script", type=Path, metavar="SCRIPT", help="it sets `model` and `examples`")
    parser.add_argument("folder", type=Path, metavar="DIR", help="its name is the library's")
    parser.add_argument("--weights", metavar="FORMAT", help="int8, bfloat16 or float16")
    parser.add_argument("--cpu", default="native", help="the instruction set, such as x86-64-v3")


def run(arguments: Namespace) -> int:
    script: Path = arguments.script
    where = Position(str(script))
    if not script.is_file():
        raise invalid(where, "no such script")
    specnn.as_torch()
    sys.argv = [str(script)]
    sys.path.insert(0, str(script.resolve().parent))
    names = runpy.run_path(str(script), run_name="__export__")
    if missing := [name for name in ("model", "examples") if name not in names]:
        raise invalid(where, f"expected the script to set {' and '.join(map(repr, missing))}")
    try:
        specnn.export_library(
            names["model"], arguments.folder, names["examples"], arguments.weights, arguments.cpu
        )
    except (RuntimeError, TypeError, ValueError) as error:
        raise invalid(where, str(error)) from error
    print(arguments.folder)
    return 0
