"""`specnn run`."""

import os
import sys
from argparse import REMAINDER, ArgumentParser, Namespace

from specnn_generator.problems import Position, invalid
from specnn_runtime._standin.activation import offer_to_children


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s SCRIPT [ARGS...]\n       %(prog)s -m MODULE [ARGS...]"
    parser.add_argument("-m", dest="module", nargs=REMAINDER, help="a module to run, and its arguments")
    parser.add_argument("script", nargs=REMAINDER, metavar="SCRIPT", help="a script, and its arguments")


def run(arguments: Namespace) -> int:
    if not (arguments.module or arguments.script):
        raise invalid(Position("specnn run"), "expected a script, or -m and a module")
    program = ["-m", *arguments.module, *arguments.script] if arguments.module else arguments.script
    offer_to_children()
    # Python itself takes over, so that arguments, signals, tracebacks and exit codes are the program's own.
    os.execv(sys.executable, [sys.executable, *program])
