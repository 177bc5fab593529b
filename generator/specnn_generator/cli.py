"""The `specnn` command. It exits with 0 if all is well, 1 for drift or a failed case, 2 for invalid input."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence

from specnn_generator.problems import InvalidInput

# Each is a module in `commands`, imported only when it runs, since some import the runtime.
COMMANDS = {
    "generate": "write the package and its reference pages from the specs",
    "check": "report generated files that do not match the specs, and change nothing",
    "init": "start a project of your own modules",
    "test": "check the specs' examples: shapes, gradients, dtypes, strides, sizes, threads, references",
    "bench": "time the specs' benchmark cases, beside torch and a plain copy",
    "warmup": "compile kernels ahead of time: all of them, or those that a script uses",
    "export": "write a model as a library for C and Python that needs neither specnn nor Numba",
    "run": "run an unmodified program, with specnn standing in for torch",
    "torch-wheel": "write a small wheel called torch, which makes specnn stand in once installed",
    "schema": "print the JSON Schema of the spec format, for editors",
}


def _version() -> str:
    from importlib import metadata  # Slow to import, and no command needs it.

    return f"specnn {metadata.version('specnn')}"


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):  # A spec may hold text that the terminal cannot show.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="specnn", description="Neural network modules from YAML specs.")
    parser.add_argument("--version", action="version", version=_version() if "--version" in argv else "")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            command = importlib.import_module(f"specnn_generator.commands.{name.replace('-', '_')}")
            subparser.set_defaults(run=command.run)
            if hasattr(command, "add_arguments"):
                command.add_arguments(subparser)
    arguments = parser.parse_args(argv)
    try:
        return arguments.run(arguments)
    except InvalidInput as error:
        print(error, file=sys.stderr)
    except OSError as error:
        print(f"specnn: {error}", file=sys.stderr)
    return 2
