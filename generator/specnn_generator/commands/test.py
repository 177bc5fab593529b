"""`specnn test`."""

import os
from argparse import ArgumentParser, Namespace

from specnn_generator.trials.selection import NAMES_HELP, open_project


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help=NAMES_HELP)


def run(arguments: Namespace) -> int:
    project, specs = open_project(arguments.names)
    # The runtime reads this when it is imported.
    os.environ["SPECNN_CHECK_BOUNDS"] = "1"
    from specnn_generator.trials.checks import check_spec

    failed = 0
    for spec in specs:
        report = check_spec(project, spec)
        failed += bool(report.failures)
        skipped = "".join(f"; no {check} check: {reason}" for check, reason in report.skipped.items())
        outcome = (
            f"FAIL {spec.name}" if report.failures else f"ok   {spec.name} ({report.passed} checks{skipped})"
        )
        print(outcome, *report.failures, sep="\n", flush=True)
    print(f"{len(specs) - failed} passed, {failed} failed.")
    return 1 if failed else 0
